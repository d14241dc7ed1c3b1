// The model files that the rows need.
import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { root } from '../scripts/lib/system.mjs';
import { modelPath } from '../tests/models/catalog.js';
import { model, node } from '../tests/support/builder.js';
import { random } from '../tests/support/random.js';
import { f32, mapValues } from '../tests/support/tensors.js';
import { PEAK } from './peak.js';
import { ATTENTION_DIMS } from './rows.js';

// Weights of this size keep the values near 1 from product to product.
const PEAK_WEIGHT = Math.sqrt(3 / PEAK.width);

const BUILT_MODELS = {
  attention: {
    inputs: mapValues(ATTENTION_DIMS, (dims) => ['float32', dims]),
    initializers: { root: f32(Math.sqrt(32)) },
    nodes: [
      node('MatMul', ['q', 'k'], 'scores'),
      node('Div', ['scores', 'root'], 'scaled'),
      node('Softmax', 'scaled', 'weights', { axis: -1 }),
      node('MatMul', ['weights', 'v'], 'y'),
    ],
    outputs: { y: 'float32' },
  },
  peak: {
    inputs: { x0: ['float32', [PEAK.rows, PEAK.width]] },
    initializers: {
      w: random(6).tensor('float32', [PEAK.width, PEAK.width], { min: -PEAK_WEIGHT, max: PEAK_WEIGHT }),
    },
    nodes: Array.from({ length: PEAK.products }, (_, index) =>
      node('MatMul', [`x${index}`, 'w'], `x${index + 1}`),
    ),
    outputs: { [`x${PEAK.products}`]: 'float32' },
  },
  relu: { inputs: { x: ['float32', [4]] }, nodes: [node('Relu', 'x', 'y')], outputs: { y: 'float32' } },
};

export async function modelFile(name) {
  if (!BUILT_MODELS[name]) return modelPath(name);
  const file = path.join(root, 'build/bench', `${name}.onnx`);
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, model(BUILT_MODELS[name]));
  return file;
}

/** The paths of a row's `model` and, if its feeds are made from a file, of that. */
export const rowFiles = async ({ model, feedsFile }) => ({
  model: await modelFile(model),
  ...(feedsFile && { feeds: await modelPath(feedsFile) }),
});
