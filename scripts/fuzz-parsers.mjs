// `npm run fuzz:parsers`: libFuzzer, through Jazzer.js, on the parsers that are written in TypeScript.
import { mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { ensurePackages } from './lib/packages.mjs';
import { main, root, run } from './lib/system.mjs';
import { condaPrefix } from './lib/toolchain.mjs';

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { minutes: { type: 'string', default: '15' } },
});

/** The command that starts Node. Jazzer's addon needs glibc 2.38, which an older Linux gets from conda-forge. */
function nodeForJazzer() {
  const { header } = /** @type {{ header: { glibcVersionRuntime?: string } }} */ (process.report.getReport());
  const isOld = Number(header.glibcVersionRuntime?.split('.')[1]) < 38;
  if (!isOld || process.arch !== 'x64') return [process.execPath];
  const prefix = condaPrefix('glibc', ['sysroot_linux-64=2.39', 'libstdcxx']);
  const libraries = path.join(prefix, 'x86_64-conda-linux-gnu/sysroot/lib64');
  const searched = [libraries, path.join(prefix, 'lib')].join(path.delimiter);
  return [path.join(libraries, 'ld-linux-x86-64.so.2'), '--library-path', searched, process.execPath];
}

await main(async () => {
  ensurePackages('.');
  ensurePackages('tests/parsers');
  const { buildSync } = await import('esbuild');
  const folder = path.join(root, 'build', 'parsers');
  const outfile = path.join(folder, 'targets.cjs');
  const entryPoints = [path.join(root, 'tests/parsers/targets.js')];
  const define = { PLATEAU_VERSION: '"fuzzing"' };
  buildSync({ entryPoints, outfile, define, bundle: true, platform: 'node', logLevel: 'error' });
  /** @type {Record<string, (string | Uint8Array)[]>} */
  const seeds = createRequire(outfile)(outfile).seeds();
  const [command, ...args] = nodeForJazzer();
  for (const parser of positionals.length > 0 ? positionals : Object.keys(seeds)) {
    const corpus = path.join(folder, parser);
    mkdirSync(corpus, { recursive: true });
    seeds[parser].forEach((seed, index) => writeFileSync(path.join(corpus, `seed-${index}`), seed));
    const limits = [`-max_total_time=${Number(options.minutes) * 60}`, `-artifact_prefix=${corpus}-`];
    const jazzer = path.join(root, 'tests/parsers/node_modules/.bin/jazzer');
    const target = [outfile, corpus, '--sync', '--fuzzEntryPoint', parser, '--timeout', '30000'];
    run(command, [...args, jazzer, ...target, '--', ...limits]);
  }
});
