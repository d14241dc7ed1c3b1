import { readFileSync } from 'node:fs';
import { expectOutputsClose, layoutDifference } from '../support/compare.js';
import { checkedRun, expectShapesPredicted } from '../support/differential.js';
import { runReference } from '../support/reference.js';
import { dirtyRuntime } from '../support/runtimes.js';
import { readCase } from './cases.js';

const HEAP_BYTES = 128 << 20;
// Their expected values hold the rounding noise of another transform where the answer is zero.
const FOURIER_CASES = /^test_(dft|stft)/;
// These expect numpy's own random numbers, so only their types and dims can be compared.
export const RANDOM_CASES = /^test_(bernoulli|training_dropout(_default)?(_mask)?$)/;

// onnxruntime gives another answer than these cases, and Plateau must give onnxruntime's.
const DISPUTED_CASES = [
  // It counts as padding the positions that ceil_mode adds past the pads, which PyTorch leaves out too.
  /^test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True$/,
  // They cast floats that are out of range, for which the specification defines no result.
  /^test_cast(like)?_FLOAT(16)?_to_U?INT[24]_(expanded_)?widened$/,
];
export const isDisputed = (name) => DISPUTED_CASES.some((pattern) => pattern.test(name));

export const refusalsFile = new URL('refusals.json', import.meta.url);

/** The names of the cases that are expected to be refused. The file groups them by reason. */
export const listedRefusals = () =>
  new Set(Object.values(JSON.parse(readFileSync(refusalsFile, 'utf8'))).flat());

/** A case with the tolerance and the expected outputs that Plateau is held to. */
export async function readJudgedCase(name) {
  const testCase = readCase(name);
  if (FOURIER_CASES.test(name)) testCase.tolerance.atol = 1e-3;
  if (isDisputed(name)) {
    for (const dataSet of testCase.dataSets)
      dataSet.expected = await runReference(testCase.bytes, dataSet.feeds, { python: 'onnxruntime' });
  }
  return testCase;
}

function checkDataSet(session, { name, tolerance }, { feeds, expected }) {
  if (Object.values(feeds).includes(null)) throw new Error('Loaded, though the API cannot pass its inputs');
  const outputs = checkedRun(session, feeds);
  if (Object.values(expected).includes(null))
    throw new Error('Ran, though the API cannot return its outputs');
  if (RANDOM_CASES.test(name)) {
    const found = Object.keys(expected).map((output) => layoutDifference(outputs[output], expected[output]));
    if (found.some(Boolean)) throw new Error(`An output ${found.find(Boolean)}`);
  } else {
    expectOutputsClose(outputs, expected, tolerance);
  }
  expectShapesPredicted(session, feeds, outputs);
}

async function runCase(runtime, testCase) {
  const { name, bytes, dataSets } = testCase;
  const baseline = runtime.memory().usedBytes;
  let outcome = { status: RANDOM_CASES.test(name) ? 'random' : 'pass' };
  if (isDisputed(name)) outcome = { status: 'disputed' };
  let session;
  try {
    session = await runtime.load(bytes);
    for (const dataSet of dataSets) checkDataSet(session, testCase, dataSet);
  } catch (error) {
    if (error.name === 'RuntimeError')
      return { status: 'wrong', message: `Trap: ${error.message}`, spoiled: true };
    const message = error.message.split('\n')[0];
    outcome = {
      status: error.code === 'UNSUPPORTED' ? 'refused' : 'wrong',
      message,
      operators: error.operators,
    };
  }
  session?.dispose();
  const leaked = runtime.memory().usedBytes - baseline;
  return leaked
    ? { status: 'wrong', message: outcome.message ?? `Leaked ${leaked} bytes`, spoiled: true }
    : outcome;
}

/** Gives each case a status: 'pass', 'random' (ran, cannot be compared), 'disputed', 'refused' or 'wrong'. */
export async function runCases(names, kernels, onStart = () => {}) {
  const results = [];
  let runtime = await dirtyRuntime(kernels, HEAP_BYTES);
  for (const name of names) {
    onStart(name);
    const testCase = await readJudgedCase(name);
    const outcome = await runCase(runtime, testCase);
    if (outcome.spoiled) runtime = await dirtyRuntime(kernels, HEAP_BYTES);
    results.push({ name, core: testCase.core, ...outcome });
  }
  runtime.dispose();
  return results;
}
