// `npm test`: sets up, builds, and runs the C++ tests and then Jest, to which it passes its arguments.
import { ensurePackages } from './lib/packages.mjs';
import { main, run } from './lib/system.mjs';

await main(() => {
  const jestArgs = process.argv.slice(2);
  run(process.execPath, ['scripts/build.mjs']);
  if (jestArgs.length === 0) {
    run(process.execPath, ['scripts/build.mjs', '--cpp-tests', '--kernels', 'all']);
  }
  ensurePackages('tests');
  run(process.execPath, ['tests/jest.js', ...jestArgs], { stdio: 'inherit' });
});
