// Drives the sanitized native programs for scripts/sanitize.mjs.
//   node native.js conformance <build>       the ONNX backend cases
//   node native.js seeds <build>             the recorded seeds, and a corpus for libFuzzer from them
//   node native.js mutants <build> <first> <count>
import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { caseNames, readCase } from '../conformance/cases.js';
import { isDisputed, listedRefusals, RANDOM_CASES } from '../conformance/runner.js';
import { random } from '../support/random.js';
import { caseFile } from './case-file.js';
import { mutator } from './mutate.js';
import { conformanceSeeds, recordedSeeds } from './seeds.js';

const BATCH = 500;
const MOST_CRASHES = 40;
const [task, build, ...numbers] = process.argv.slice(2);
const seedFolder = path.join(build, 'seeds');

function writeCases(name, entries) {
  const folder = path.join(build, name);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  return entries.map(([file, bytes]) => {
    writeFileSync(path.join(folder, file), bytes);
    return path.join(folder, file);
  });
}

/** Plays case files, going on after one that ends the process. Gives `{ file, outcome, message }` for each. */
function replay(files, heapMiB) {
  const results = [];
  for (let crashes = 0; results.length < files.length && crashes < MOST_CRASHES;) {
    const batch = files.slice(results.length, results.length + BATCH);
    const { stdout, stderr, status } = spawnSync(path.join(build, 'plateau-replay'), [heapMiB, ...batch], {
      encoding: 'latin1',
      maxBuffer: 1 << 28,
    });
    const lines = stdout.split('\n').filter(Boolean);
    if (lines.length === 0) throw new Error(`plateau-replay did not start: ${stderr}`);
    const crash = stderr.split('\n').filter((line) => /error|ERROR|promise|#[0-4] /.test(line));
    for (const line of lines) {
      const [file, outcome, message] = line.split('\t');
      results.push(
        outcome
          ? { file, outcome, message }
          : { file, outcome: 'crashed', message: crash.slice(0, 6).join('\n  ') || 'no end in time' },
      );
    }
    if (status !== 0 && results.at(-1).outcome !== 'crashed') throw new Error(stderr);
    if (status !== 0) crashes++;
  }
  return results;
}

function report(results, isFine) {
  const failures = results.filter((result) => !isFine(result));
  for (const { file, outcome, message } of failures) console.log(`${file}: ${outcome} ${message}`);
  console.log(`${task}: ${results.length - failures.length} passed, ${failures.length} failed`);
  if (failures.length > 0) process.exitCode = 1;
}

const survived = ({ outcome }) => outcome !== 'crashed';

if (task === 'conformance') {
  const refused = listedRefusals();
  const entries = caseNames
    .map(readCase)
    .map(({ name, bytes, tolerance, dataSets: [{ feeds, expected }] }) => {
      const compared = RANDOM_CASES.test(name) || isDisputed(name) ? {} : expected;
      return [name, caseFile(bytes, feeds, compared, tolerance.rtol)];
    });
  report(
    replay(writeCases('cases', entries), 64),
    // Text is JavaScript's work, so the native build has none.
    ({ file, outcome, message }) =>
      outcome === (refused.has(path.basename(file)) || /text of strings/.test(message) ? 'refused' : 'ran'),
  );
} else if (task === 'seeds') {
  const corpus = path.join(build, 'corpus');
  mkdirSync(corpus, { recursive: true });
  recordedSeeds(seedFolder).forEach(({ bytes }, index) =>
    writeFileSync(path.join(corpus, `seed-${index}`), bytes),
  );
  report(
    replay(
      readdirSync(seedFolder).map((file) => path.join(seedFolder, file)),
      64,
    ),
    survived,
  );
} else {
  const [first, count] = numbers.map(Number);
  const mutant = mutator([...conformanceSeeds(), ...recordedSeeds(seedFolder)]);
  const entries = Array.from({ length: count }, (_, index) => {
    const { bytes, feeds } = mutant(random(first + index));
    return [String(first + index), caseFile(bytes, feeds)];
  });
  report(replay(writeCases('mutants', entries), 2), survived);
}
