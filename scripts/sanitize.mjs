// `npm run test:sanitized` and `npm run fuzz`: the engine, built natively under AddressSanitizer and UBSan.
import { mkdirSync, rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { ensurePackages } from './lib/packages.mjs';
import { findOnPath, main, root, run } from './lib/system.mjs';
import { ensureToolchain } from './lib/toolchain.mjs';

const MUTANTS = 30_000;
const build = path.join(root, 'build', 'native');
const { values: options } = parseArgs({
  options: {
    fuzz: { type: 'boolean' },
    minutes: { type: 'string', default: '15' },
    // The tests have just run with PLATEAU_SEEDS set to build/native/seeds, and need not run again.
    recorded: { type: 'boolean' },
  },
});

/** Keeps every small model that the operator and graph tests build. */
function recordSeeds() {
  const seeds = path.join(build, 'seeds');
  rmSync(seeds, { recursive: true, force: true });
  mkdirSync(seeds);
  run(process.execPath, ['scripts/test.mjs', 'tests/ops', 'tests/passes', 'tests/graph'], {
    env: { ...process.env, PLATEAU_SEEDS: seeds },
  });
}

await main(() => {
  const { env, eigen, doctest } = ensureToolchain();
  const native = (/** @type {string[]} */ [task, ...args]) =>
    run(process.execPath, ['tests/robustness/native.js', task, build, ...args], { env });
  const settings = [
    '-DCMAKE_CXX_COMPILER=clang++',
    `-DCMAKE_CXX_COMPILER_LAUNCHER=${findOnPath('ccache') ?? ''}`,
    `-DPLATEAU_EIGEN_DIR=${eigen}`,
    `-DPLATEAU_DOCTEST_DIR=${doctest}`,
  ];
  run('cmake', ['-S', root, '-B', build, '-G', 'Ninja', '--log-level=WARNING', ...settings], { env });
  run('ninja', ['-C', build, '-j', String(availableParallelism()), '-k', '10'], { env });
  ensurePackages('tests');
  run(path.join(build, 'plateau-tests'), [], { env });
  native(['conformance']);

  if (!options.recorded) recordSeeds();
  native(['seeds']);
  native(['mutants', options.fuzz ? String(Date.now() % 1e9) : '0', String(MUTANTS)]);
  if (!options.fuzz) return;
  const limits = [`-max_total_time=${Number(options.minutes) * 60}`, '-max_len=16384', '-timeout=20'];
  run(
    path.join(build, 'plateau-fuzz'),
    [...limits, `-artifact_prefix=${build}/`, path.join(build, 'corpus')],
    { env },
  );
});
