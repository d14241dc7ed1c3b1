// Installs Debian's packages when some are missing.
import { findOnPath, outputOf, run, say, ScriptError } from './system.mjs';

/** Firefox, WebKit with a screen to draw on, and what runs programs for arm64. */
export const ENGINE_PACKAGES = [
  ...['firefox-esr', 'webkit2gtk-driver', 'xauth', 'xvfb'],
  ...['qemu-user', 'libatomic1-arm64-cross', 'libstdc++6-arm64-cross'],
];

/** @param {string[]} packages */
export function ensureDebianPackages(packages) {
  const missing = packages.filter(
    (name) => !outputOf('dpkg-query', ['-W', '-f', '${Status}', name])?.includes('ok installed'),
  );
  if (missing.length === 0) return;
  if (!findOnPath('apt-get')) throw new ScriptError(`this needs Debian's packages ${missing.join(', ')}`);
  say(`installing ${missing.join(', ')} with apt-get`);
  const [program, ...apt] = [
    ...(process.getuid?.() === 0 ? [] : ['sudo']),
    ...['env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get', '-qq'],
  ];
  run(program, [...apt, 'update']);
  run(program, [...apt, 'install', '-y', '--no-install-recommends', ...missing]);
}
