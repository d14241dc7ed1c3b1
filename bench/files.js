// The model files that the rows need.
import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { root } from '../scripts/lib/system.mjs';
import { modelPath } from '../tests/models/catalog.js';
import { model, node } from '../tests/support/builder.js';
import { f32, mapValues } from '../tests/support/tensors.js';
import { ATTENTION_DIMS } from './rows.js';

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
