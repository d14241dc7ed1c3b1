// Counts a row's multiply-adds by the direct method, from the shapes in native onnxruntime's profile of one run.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { runReference } from '../tests/support/reference.js';
import { rowFiles } from './files.js';
import { feedsOf } from './rows.js';

const count = (dims) => dims.reduce((product, size) => product * size, 1);

const product = ([a], result) => count(result) * a.at(-1);
const convolution = ([, weights], result) => count(result) * count(weights.slice(1));
const recurrence = ([[steps, batch], w, r]) => steps * batch * (count(w) + count(r));

/** By operator, from its inputs' dims and its first output's. */
const MULTIPLY_ADDS = {
  MatMul: product,
  MatMulInteger: product,
  Gemm: ([a], [, columns]) => count(a) * columns,
  Conv: convolution,
  ConvInteger: convolution,
  ConvTranspose: ([image, weights]) => count(image) * count(weights.slice(1)),
  LSTM: recurrence,
  GRU: recurrence,
  RNN: recurrence,
};

async function profileOf(model, feeds) {
  const folder = mkdtempSync(path.join(tmpdir(), 'plateau-profile-'));
  try {
    await runReference(model, feeds, {
      enableProfiling: true,
      profileFilePrefix: path.join(folder, 'run'),
      // A profile leaves out the weights that have been packed.
      extra: { session: { disable_prepacking: '1' } },
    });
    return JSON.parse(readFileSync(path.join(folder, readdirSync(folder)[0]), 'utf8'));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export async function multiplyAddsOf(row) {
  const files = await rowFiles(row);
  const events = await profileOf(files.model, await feedsOf(row, (key) => readFileSync(files[key])));
  const dimsOf = (tensors) => tensors.map((byType) => Object.values(byType)[0]);
  return events
    .filter(({ args }) => MULTIPLY_ADDS[args?.op_name] && args.output_type_shape)
    .map(({ args }) =>
      MULTIPLY_ADDS[args.op_name](dimsOf(args.input_type_shape), dimsOf(args.output_type_shape)[0]),
    )
    .reduce((sum, part) => sum + part, 0);
}
