// What every large model must show.
import assert from 'node:assert/strict';
import { expectOutputsClose } from '../support/compare.js';
import { checkedRun, expectShapesPredicted } from '../support/differential.js';
import { referenceSession } from '../support/reference.js';
import { importPlateau, kernelSets } from '../support/runtimes.js';
import { modelPath } from './catalog.js';
import { runSmallerInputs } from './smaller-inputs.js';

/** A model is a name in the catalog, or bytes. */
const sourceOf = (model) => (typeof model === 'string' ? modelPath(model) : model);

export const argMax = (values) =>
  values.reduce((best, value, index) => (value > values[best] ? index : best), 0);

/** The likeliest token at the last position. */
export const lastToken = ({ data, dims }) => argMax(data.subarray(-dims.at(-1)));

/**
 * Calls `use` with a session on each kernel set, in a heap of exactly the estimated size. The estimate must
 * have that `bound`, and the heap must be given back.
 */
export async function withEstimatedHeap(model, { bound = 'exact', ...loadOptions }, use) {
  const { createRuntime, estimateMemory } = await importPlateau();
  const source = await sourceOf(model);
  for (const kernels of await kernelSets()) {
    const estimate = await estimateMemory(source, { ...loadOptions, kernels });
    assert.deepEqual([estimate.bound, estimate.unbounded], [bound, []]);
    const runtime = await createRuntime({ heapBytes: estimate.heapBytes, kernels });
    try {
      const baseline = runtime.memory().usedBytes;
      const session = await runtime.load(source, loadOptions);
      await use(session);
      session.dispose();
      assert.equal(runtime.memory().usedBytes, baseline);
    } finally {
      runtime.dispose();
    }
  }
}

export async function referenceOutputs(model, cases) {
  const reference = await referenceSession(await sourceOf(model));
  const outputs = [];
  for (const feeds of cases) outputs.push(await reference.run(feeds));
  await reference.release();
  return outputs;
}

/** Every case matches native onnxruntime, in the full heap and the least: by default, within 1e-3 of each output's range. */
export async function expectModelMatches(model, cases, { bound, maxShapes = cases, ofRange = 1e-3 } = {}) {
  const expected = await referenceOutputs(model, cases);
  await withEstimatedHeap(model, { bound, maxShapes }, (session) => {
    cases.forEach((feeds, index) => {
      const outputs = checkedRun(session, feeds);
      expectOutputsClose(outputs, expected[index], { ofRange });
      expectShapesPredicted(session, feeds, outputs);
    });
    runSmallerInputs(session, cases.at(-1), 3);
  });

  const { estimateMemory, loadSession } = await importPlateau();
  const source = await sourceOf(model);
  const { heapBytes, minHeapBytes } = await estimateMemory(source, { maxShapes });
  if (minHeapBytes === heapBytes) return;
  const inParts = await loadSession(source, { heapBytes: minHeapBytes });
  cases.forEach((feeds, index) =>
    expectOutputsClose(checkedRun(inParts, feeds), expected[index], { ofRange }),
  );
  runSmallerInputs(inParts, cases.at(-1), 3);
  inParts.dispose();
}
