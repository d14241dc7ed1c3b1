// Keeps the comparisons that pass on this machine, for engines that have no onnxruntime to replay them.
import { appendFileSync } from 'node:fs';
import path from 'node:path';
import { encodeCase } from './case-list.js';

const testsFolder = path.join(import.meta.dirname, '..');
/** The tests of kernels. Those of the API and of estimates have little that an engine could change. */
const RECORDED_TESTS = /^(ops|formats|passes)\//;

/** With PLATEAU_RECORD set to a folder, adds a case of the running test to its file's list there. */
export function recordCase(testCase) {
  const folder = process.env.PLATEAU_RECORD;
  const { testPath, currentTestName } = globalThis.expect?.getState() ?? {};
  if (!folder || !testPath) return;
  const file = path.relative(testsFolder, testPath);
  if (!RECORDED_TESTS.test(file)) return;
  const parts = encodeCase({ name: `${file}: ${currentTestName}`, ...testCase });
  appendFileSync(path.join(folder, file.replaceAll('/', '.')), Buffer.concat(parts));
}
