// `npm run test:engines`: the tests on arm64, on JavaScriptCore, and in Firefox and WebKit.
//   npm run test:engines -- [--recorded] [-t <pattern of test names>]
import { mkdirSync, rmSync } from 'node:fs';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { buildTargets } from './lib/cmake.mjs';
import { ENGINE_PACKAGES, ensureDebianPackages } from './lib/debian.mjs';
import { main, root, run, ScriptError } from './lib/system.mjs';
import { ensureToolchain } from './lib/toolchain.mjs';

const { values: options } = parseArgs({
  options: {
    // The tests have run with PLATEAU_RECORD set to build/engines/recorded, and need not run again.
    recorded: { type: 'boolean' },
    testNamePattern: { type: 'string', short: 't', default: '' },
  },
});

/** Keeps each comparison that the kernels' tests make, with its expected outputs. */
function recordCases() {
  const folder = path.join(root, 'build', 'engines', 'recorded');
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  run(process.execPath, ['scripts/test.mjs', 'tests/ops', 'tests/formats', 'tests/passes'], {
    env: { ...process.env, PLATEAU_RECORD: folder },
  });
}

await main(() => {
  if (process.platform !== 'linux' || process.arch !== 'x64')
    throw new ScriptError('the tests of other engines need Debian on x86-64');
  ensureDebianPackages(ENGINE_PACKAGES);
  if (options.recorded) run(process.execPath, ['scripts/build.mjs']);
  else recordCases();
  buildTargets(ensureToolchain(), ['tests-simd', 'tests-relaxed']);
  run(process.execPath, ['tests/engines/gather.js']);
  run(process.execPath, [
    ...['tests/jest.js', '--testMatch', '**/tests/engines/*.slow.js', '--verbose'],
    ...['--runInBand', '--maxConcurrency', '2', '-t', options.testNamePattern],
  ]);
});
