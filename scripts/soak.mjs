// `npm run soak`: sets up, builds, and runs the long form of the test that nothing accumulates.
import { ensurePackages } from './lib/packages.mjs';
import { main, run } from './lib/system.mjs';

await main(() => {
  run(process.execPath, ['scripts/build.mjs']);
  ensurePackages('tests');
  run(process.execPath, ['--expose-gc', 'tests/api/soak.js', ...process.argv.slice(2)], { stdio: 'inherit' });
});
