import assert from 'node:assert/strict';
import { createRuntime, estimateMemory } from 'plateau-onnx';
import { leaveFree } from '../support/least-heap.js';

/**
 * The estimate for `maxShapes` has that bound, and every one of `feeds` runs in no more than its runBytes.
 * The allocator's own peak over those runs is within 10% of it.
 */
export async function expectEstimateHolds(bytes, maxShapes, feeds, bound = 'exact') {
  const estimate = await estimateMemory(bytes, { maxShapes });
  assert.deepEqual([estimate.bound, estimate.unbounded], [bound, []]);
  const runtime = await createRuntime({ heapBytes: estimate.heapBytes });
  const session = await runtime.load(bytes);
  const ballast = leaveFree(runtime, estimate.runBytes);
  runtime.resetPeak();
  for (const inputs of feeds) session.run(inputs);
  const { peakBytes, usedBytes } = runtime.memory();
  ballast.dispose();
  runtime.dispose();
  const peak = peakBytes - usedBytes;
  assert.ok(estimate.runBytes <= peak * 1.1, `${estimate.runBytes} is not near ${peak}`);
  return estimate;
}
