// `npm run demo` builds the demo page and serves it; with --build it only writes the static site.
import { parseArgs } from 'node:util';
import { ensurePackages } from './lib/packages.mjs';
import { main, run, say } from './lib/system.mjs';

await main(async () => {
  const { values } = parseArgs({ options: { build: { type: 'boolean' } } });
  run(process.execPath, ['scripts/build.mjs']);
  ensurePackages('demo');
  // Only now, since the build installs esbuild.
  const { buildDemo, serveDemo } = await import('./lib/demo.mjs');
  const site = await buildDemo('demo/dist');
  say(values.build ? `the site is in ${site}` : `the demo is at ${await serveDemo(site)} (Ctrl+C stops it)`);
});
