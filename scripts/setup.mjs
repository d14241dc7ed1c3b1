// Installs all that CI needs, so that commands which run side by side do not both install it.
import { ENGINE_PACKAGES, ensureDebianPackages } from './lib/debian.mjs';
import { ensurePackages } from './lib/packages.mjs';
import { main } from './lib/system.mjs';
import { ensureToolchain } from './lib/toolchain.mjs';

await main(() => {
  // ccache lets the test of an install from git reuse what the build compiled.
  ensureDebianPackages(['ccache', 'chromium', ...ENGINE_PACKAGES]);
  ensureToolchain();
  for (const folder of ['.', 'tests']) ensurePackages(folder);
});
