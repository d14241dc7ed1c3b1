// Writes the lists that the engines replay: the ONNX backend cases, some real models, and what tests recorded.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { caseNames } from '../conformance/cases.js';
import { listedRefusals, RANDOM_CASES, readJudgedCase } from '../conformance/runner.js';
import { CASES } from '../models/cases.js';
import { modelPath } from '../models/catalog.js';
import { runReference } from '../support/reference.js';
import { mapValues } from '../support/tensors.js';
import { decodeCases, encodeCase } from './case-list.js';
import { countsFile, listFile, recordedFolder } from './files.js';

const SMALL_MODELS = ['digits.onnx', 'silero-v5.onnx', 'ocr-detection.onnx', 'ocr-recognition.onnx'];
const LARGEST_EMULATED_BYTES = 128 << 10;
const refused = listedRefusals();
const bytesOf = (cases) => Buffer.concat(cases.flatMap(encodeCase));

async function backendCase(name) {
  const { bytes, dataSets, tolerance } = await readJudgedCase(name);
  const isRandom = RANDOM_CASES.test(name);
  return { name, model: bytes, runs: dataSets, tolerance, isRandom, isRefused: refused.has(name) };
}

async function modelCase(name) {
  const model = readFileSync(await modelPath(name));
  const feeds = CASES[name]()[1];
  const runs = [{ feeds, expected: await runReference(model, feeds) }];
  return { name, model, runs, tolerance: { ofRange: 1e-3 } };
}

/** Leaves out the few large cases that take most of the time, but keeps streams and the smallest of every test. */
function withoutLargeCases(cases) {
  const sizes = cases.map((testCase) => bytesOf([testCase]).length);
  const smallest = new Map();
  cases.forEach(({ name }, index) =>
    smallest.set(name, Math.min(sizes[index], smallest.get(name) ?? Infinity)),
  );
  return cases.filter(
    ({ name, stream }, index) =>
      stream || sizes[index] <= Math.max(LARGEST_EMULATED_BYTES, smallest.get(name)),
  );
}

async function casesOf(names, caseOf) {
  const cases = [];
  for (const name of names) cases.push(await caseOf(name));
  return cases;
}

const recorded = readdirSync(recordedFolder)
  .sort()
  .flatMap((file) => [...decodeCases(readFileSync(path.join(recordedFolder, file)))]);
if (recorded.length === 0) throw new Error(`No test has recorded a case in ${recordedFolder}`);

const lists = {
  conformance: await casesOf(caseNames, backendCase),
  models: await casesOf(SMALL_MODELS, modelCase),
  operators: recorded,
  'small-operators': withoutLargeCases(recorded),
};
for (const [name, cases] of Object.entries(lists)) writeFileSync(listFile(name), bytesOf(cases));
writeFileSync(countsFile, JSON.stringify(mapValues(lists, (cases) => cases.length)));
