// The model that every app runs. It travels as source text, since some places cannot fetch.
import { expectClose, f32, model, node, random, runReference } from '../support/index.js';

const rng = random(7);
const x = rng.f32([96, 32]);
const bytes = model({
  inputs: { x: ['float32', x.dims] },
  nodes: [node('MatMul', ['x', 'w'], 'product'), node('Relu', 'product', 'y')],
  initializers: { w: rng.f32([32, 64]) },
  outputs: { y: ['float32', [96, 64]] },
});

const block = ['float32', [128]];
export const runningSum = model({
  inputs: { noisy: block, state: block },
  nodes: [node('Add', ['noisy', 'state'], 'next'), node('Neg', 'next', 'clean')],
  outputs: { next: block, clean: block },
});

export const sampleModule = `
export const model = new Uint8Array([${bytes}]);
export const x = { type: 'float32', dims: [${x.dims}], data: new Float32Array([${x.data}]) };
export const runningSum = new Uint8Array([${runningSum}]);
`;

let expected;

/** Each value is `y` as an array, or the text of an error. */
export async function expectSampleOutputs(outputs) {
  expected ??= (await runReference(bytes, { x })).y;
  for (const [place, y] of Object.entries(outputs)) {
    if (!Array.isArray(y)) throw new Error(`${place}: ${y}`);
    expectClose(f32(y, expected.dims), expected);
  }
}
