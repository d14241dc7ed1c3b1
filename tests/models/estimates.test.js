import { readFileSync } from 'node:fs';
import { createRuntime, estimateMemory } from 'plateau-onnx';
import { checkedRun, expectShapesPredicted } from '../support/differential.js';
import { fitsIn, leaveFree } from '../support/least-heap.js';
import { CASES } from './cases.js';
import { DOWNLOAD_TIMEOUT, modelPath } from './catalog.js';
import { runSmallerInputs } from './smaller-inputs.js';

const MIB = 1 << 20;

describe.each(Object.keys(CASES))('the heap of %s', (name) => {
  const cases = CASES[name]();
  const [smallest, largest] = [cases[0], cases.at(-1)];
  let bytes;
  let estimate;
  const loadAndRunLargest = async (runtime) => (await runtime.load(bytes)).run(largest);

  beforeAll(async () => {
    bytes = readFileSync(await modelPath(name));
    estimate = await estimateMemory(bytes, { maxShapes: largest });
  }, DOWNLOAD_TIMEOUT);

  test('as estimated is enough for the load and every input up to maxShapes', async () => {
    expect(estimate).toMatchObject({ exact: true, unbounded: [] });
    const runtime = await createRuntime({ heapBytes: estimate.heapBytes });
    const baseline = runtime.memory().usedBytes;
    const session = await runtime.load(bytes, { maxShapes: largest });
    for (const feeds of cases) expectShapesPredicted(session, feeds, checkedRun(session, feeds));
    runSmallerInputs(session, largest, 6);
    session.dispose();
    expect(runtime.memory().usedBytes).toBe(baseline);
    runtime.dispose();
  });

  test('as estimated is within 10% and 1 MiB of what a whole run takes', async () => {
    const runtime = await createRuntime({ heapBytes: 2 * estimate.heapBytes });
    const session = await runtime.load(bytes);
    const { usedBytes } = runtime.memory();
    const ballast = leaveFree(runtime, estimate.runBytes);
    runtime.resetPeak();
    session.run(largest);
    const peak = runtime.memory().peakBytes - runtime.memory().usedBytes + usedBytes;
    ballast.dispose();
    runtime.dispose();
    expect(estimate.heapBytes).toBeLessThan(1.1 * peak + MIB);
  });

  test('at the least is enough, and within 10% and 1 MiB of the least that works', async () => {
    expect(await fitsIn(estimate.minHeapBytes, loadAndRunLargest)).toBe(true);
    expect(await fitsIn(Math.floor((estimate.minHeapBytes - MIB) / 1.1), loadAndRunLargest)).toBe(false);
  });

  test('too small for a run says what is needed, and still runs a smaller input', async () => {
    const { heapBytes } = await estimateMemory(bytes, { maxShapes: smallest });
    const runtime = await createRuntime({ heapBytes });
    const session = await runtime.load(bytes);
    const before = checkedRun(session, smallest);
    const error = await (async () => session.run(largest))().catch((thrown) => thrown);
    expect([error.code, error.exact]).toEqual(['OUT_OF_MEMORY', true]);
    expect(checkedRun(session, smallest)).toEqual(before);
    runtime.dispose();
    expect(await fitsIn(error.neededBytes, loadAndRunLargest)).toBe(true);
  });

  test('too small for a load says what is needed, and keeps nothing', async () => {
    // A tensor takes the room, since the smallest heap there is already holds the smallest model.
    const runtime = await createRuntime({ heapBytes: estimate.heapBytes });
    const ballast = [runtime.memory().largestFreeBytes - (estimate.weightBytes >> 1)];
    const held = runtime.tensor('uint8', ballast);
    const baseline = runtime.memory().usedBytes;
    const error = await runtime.load(bytes, { maxShapes: largest }).catch((thrown) => thrown);
    expect(error.code).toBe('OUT_OF_MEMORY');
    expect(runtime.memory().usedBytes).toBe(baseline);
    held.dispose();
    runtime.dispose();
    const retry = (larger) => {
      larger.tensor('uint8', ballast);
      return loadAndRunLargest(larger);
    };
    expect(await fitsIn(error.neededBytes, retry)).toBe(true);
  });
});
