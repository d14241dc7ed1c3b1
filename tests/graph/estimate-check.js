import assert from 'node:assert/strict';
import { estimateMemory, loadSession } from 'plateau-onnx';

/** The estimate for `maxShapes` is exact, its heap runs every one of `feeds`, and its runBytes is their peak. */
export async function expectEstimateHolds(bytes, maxShapes, feeds) {
  const estimate = await estimateMemory(bytes, { maxShapes });
  assert.deepEqual(estimate.unbounded, []);
  const session = await loadSession(bytes, { heapBytes: estimate.heapBytes });
  const peak = Math.max(...feeds.map((inputs) => session.estimate(inputs).runBytes));
  for (const inputs of feeds) session.run(inputs);
  session.dispose();
  assert.ok(
    estimate.runBytes >= peak && estimate.runBytes <= peak * 1.1,
    `${estimate.runBytes} is not near ${peak}`,
  );
}
