// Installs what is missing and builds dist/. docs/building.md describes the options.
import path from 'node:path';
import { parseArgs } from 'node:util';
import { buildTargets, objectTarget, wasmFolder } from './lib/cmake.mjs';
import { ensurePackages } from './lib/packages.mjs';
import { writeProtocol } from './lib/protocol.mjs';
import { main, run, ScriptError } from './lib/system.mjs';
import { ensureToolchain } from './lib/toolchain.mjs';

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    dev: { type: 'boolean' },
    kernels: { type: 'string' },
    objects: { type: 'boolean' },
    'cpp-tests': { type: 'boolean' },
    'web-only': { type: 'boolean' },
  },
});

function chosenKernelSets() {
  const partial = options.dev || options.objects || options['cpp-tests'];
  const choice = options.kernels ?? (partial ? 'simd' : 'all');
  if (choice === 'all') return ['simd', 'relaxed'];
  if (choice === 'simd' || choice === 'relaxed') return [choice];
  throw new ScriptError(`--kernels takes simd, relaxed or all, not ${choice}`);
}

/** @param {string[]} sets */
function compileObjects(sets) {
  const targets = sets.flatMap((set) =>
    positionals.length > 0
      ? positionals.map((file) => objectTarget(file, set))
      : ['plateau-engine', `plateau-kernels-${set}`],
  );
  buildTargets(ensureToolchain(), targets);
}

/** @param {string[]} sets */
function runCppTests(sets) {
  const toolchain = ensureToolchain();
  buildTargets(
    toolchain,
    sets.map((set) => `tests-${set}`),
  );
  // The toolchain's Node, unlike Node 20, has relaxed SIMD.
  for (const set of sets) {
    const node = set === 'simd' ? process.execPath : 'node';
    run(node, [path.join(wasmFolder, 'tests', `${set}.cjs`), ...positionals], { env: toolchain.env });
  }
}

/** @param {string[]} sets */
async function buildPackage(sets) {
  const mode = options.dev ? 'dev' : 'release';
  ensurePackages('.');
  if (!options['web-only'])
    buildTargets(
      ensureToolchain(),
      sets.map((set) => `${mode}-${set}`),
    );
  const { bundle, writeTypes } = await import('./lib/bundle.mjs');
  // With one kernel set built, it stands in for the other.
  await bundle({
    simd: path.join(wasmFolder, mode, sets[0]),
    relaxed: path.join(wasmFolder, mode, sets[sets.length - 1]),
  });
  if (!options.dev) writeTypes();
}

await main(async () => {
  // Before version 11, `npm pack --ignore-scripts` still runs `prepare`.
  if (process.env.npm_lifecycle_event === 'prepare' && process.env.npm_config_ignore_scripts === 'true')
    return;
  const sets = chosenKernelSets();
  writeProtocol();
  if (options.objects) compileObjects(sets);
  else if (options['cpp-tests']) runCppTests(sets);
  else await buildPackage(sets);
});
