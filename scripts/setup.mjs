// Installs the toolchain and the npm packages, so that commands which run side by side do not both install them.
import { ensurePackages } from './lib/packages.mjs';
import { main } from './lib/system.mjs';
import { ensureToolchain } from './lib/toolchain.mjs';

await main(() => {
  ensureToolchain();
  for (const folder of ['.', 'tests']) ensurePackages(folder);
});
