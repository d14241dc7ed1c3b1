// Whatever the network, any heap from minHeapBytes up runs every input, and gives what a whole run gives.
import { createRuntime, estimateMemory } from 'plateau-onnx';
import { checkedRun, difference, random } from '../support/index.js';
import { leaveFree } from '../support/least-heap.js';
import { NETWORKS } from './random-networks.js';

const GRAPHS = Number(process.env.PLATEAU_NETWORKS ?? 20);
const FIRST = Number(process.env.PLATEAU_FIRST_NETWORK ?? 1);

/** Runs the largest input and some smaller ones. Gives what went wrong, and how much room parts save. */
async function tryNetwork({ bytes, largest, least }, rng) {
  const estimate = await estimateMemory(bytes, { maxShapes: { x: largest } });
  const { heapBytes, minHeapBytes } = estimate;
  const runtime = await createRuntime({ heapBytes });
  const session = await runtime.load(bytes);
  const free = runtime.memory().largestFreeBytes;
  const faults = estimate.bound === 'exact' ? [] : [`its bound is ${estimate.bound}`];
  const nearLargest = largest.map((dim, axis) => rng.int(Math.max(least[axis], dim - 9), dim));
  const anySize = largest.map((dim, axis) => rng.int(least[axis], dim));
  for (const dims of [largest, nearLargest, anySize]) {
    const feeds = { x: rng.f32(dims) };
    const whole = session.run(feeds);
    for (const share of dims === largest ? [0, rng.float(0, 0.2), rng.float(0.2, 1)] : [0]) {
      const ballast = leaveFree(runtime, free - Math.floor((heapBytes - minHeapBytes) * (1 - share)));
      try {
        const outputs = checkedRun(session, feeds);
        for (const [name, expected] of Object.entries(whole)) {
          const found = difference(outputs[name], expected, { ofRange: 1e-5 });
          if (found) faults.push(`${dims} at ${share}: ${name} ${found}`);
        }
      } catch (error) {
        faults.push(`${dims} at ${share}: ${error.message}`);
      }
      ballast.dispose();
    }
  }
  runtime.dispose();
  return { faults, saving: (heapBytes - minHeapBytes) / estimate.runBytes };
}

test.each(Object.keys(NETWORKS))('generated networks in any heap: %s', async (family) => {
  const faults = [];
  let halved = 0;
  for (let seed = FIRST; seed < FIRST + GRAPHS; seed++) {
    const result = await tryNetwork(NETWORKS[family](seed), random(seed));
    faults.push(...result.faults.map((fault) => `seed ${seed}, ${fault}`));
    if (result.saving > 0.5) halved++;
  }
  expect(faults).toEqual([]);
  // Otherwise the runs above were whole.
  expect(halved).toBeGreaterThanOrEqual(GRAPHS / 3);
});
