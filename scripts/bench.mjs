// `npm run bench`: sets up, builds, and runs the benchmark in the toolchain's Node, which has relaxed SIMD.
import { ensurePackages } from './lib/packages.mjs';
import { main, run } from './lib/system.mjs';
import { ensureToolchain } from './lib/toolchain.mjs';

await main(() => {
  run(process.execPath, ['scripts/build.mjs']);
  ensurePackages('tests');
  const entry = process.argv.includes('--operators') ? 'bench/operators/run.js' : 'bench/run.js';
  run('node', [entry, ...process.argv.slice(2)], { env: ensureToolchain().env, stdio: 'inherit' });
});
