// Makes dist/ from web/ and the linked binaries. All scripts and binaries lie in that one folder, so
// `new URL('./file', import.meta.url)` means the same in every chunk.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import * as esbuild from 'esbuild';
import { root, run, ScriptError } from './system.mjs';

const dist = path.join(root, 'dist');
const { version, peerDependencies } = JSON.parse(readFileSync(path.join(root, 'package.json'), 'utf8'));

/** Output name -> source. */
const ENTRIES = {
  index: 'web/index.ts',
  pipes: 'web/pipes/index.ts',
  ort: 'web/ort/index.ts',
  worker: 'web/worker/index.ts',
  image: 'web/image/index.ts',
  generate: 'web/generate/index.ts',
};

/**
 * The command line stands alone, with its libraries inside it. The package then has no dependencies,
 * and no code of theirs reaches a chunk that a browser loads.
 * @type {esbuild.BuildOptions}
 */
const COMMAND_LINE = {
  entryPoints: { cli: 'web/cli/index.ts' },
  platform: 'node',
  packages: 'bundle',
  external: Object.keys(peerDependencies),
  // The CommonJS libraries require Node's modules.
  banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
};

/**
 * Copies a binary with a custom section that says what it is; web/binary/compile.ts reads it.
 * @param {string} linked The linker's output, without extension.
 * @param {string} name The kernel set to file it under.
 */
function writeBinary(linked, name) {
  const sectionName = Buffer.from('plateau');
  const label = Buffer.from(`${version} ${path.basename(linked)}`);
  const header = Buffer.from([0, 1 + sectionName.length + label.length, sectionName.length]);
  const bytes = Buffer.concat([readFileSync(`${linked}.wasm`), header, sectionName, label]);
  writeFileSync(path.join(dist, `plateau-${name}.wasm`), bytes);
}

/**
 * Emscripten's glue, less its own search for the binary, which bundlers would follow.
 * @param {string} linked
 */
function readGlue(linked) {
  return readFileSync(`${linked}.mjs`, 'utf8')
    .replace(/new URL\(["']\w+\.wasm["'], ?import\.meta\.url\)\.href/g, '""')
    .replace(/["']\w+\.wasm["']/g, '""')
    .replaceAll('import.meta.url', '""');
}

/**
 * @param {string} glue
 * @returns {esbuild.BuildOptions}
 */
function sharedOptions(glue) {
  return {
    absWorkingDir: root,
    outdir: dist,
    bundle: true,
    format: 'esm',
    platform: 'neutral',
    target: 'es2022',
    packages: 'external',
    define: { PLATEAU_VERSION: JSON.stringify(version) },
    plugins: [
      {
        name: 'glue',
        setup(build) {
          build.onResolve({ filter: /^\.\/glue\.js$/ }, () => ({ path: 'glue.js', namespace: 'emscripten' }));
          build.onLoad({ filter: /./, namespace: 'emscripten' }, () => ({ contents: glue }));
        },
      },
    ],
  };
}

/**
 * Chunks have no side effects, and a user's esbuild warns of each import that takes nothing from one.
 * @param {string} file
 */
function dropBareImports(file) {
  writeFileSync(file, readFileSync(file, 'utf8').replace(/^import "\.\/chunk-\w+\.js";\n/gm, ''));
}

/**
 * esbuild cannot split CommonJS, so each ES chunk is converted by itself. The entries then share
 * their classes in both formats.
 * @param {string} file
 */
async function writeCommonJs(file) {
  const source = readFileSync(file, 'utf8').replace(/((?:from|import) ?\(?"\.\/[\w-]+)\.js"/g, '$1.cjs"');
  const usesUrl = source.includes('import.meta.url');
  const { code } = await esbuild.transform(source, {
    format: 'cjs',
    platform: 'node',
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'moduleUrl' },
    banner: `"use strict";${usesUrl ? `\nconst moduleUrl = ${COMMON_JS_URL};` : ''}`,
  });
  writeFileSync(file.replace(/\.js$/, '.cjs'), code);
}

const COMMON_JS_URL =
  'typeof __filename === "string" && globalThis.process?.getBuiltinModule' +
  ' ? process.getBuiltinModule("node:url").pathToFileURL(__filename).href : globalThis.location?.href';

/**
 * @param {{ simd: string, relaxed: string }} linked The linker's outputs, without extension.
 */
export async function bundle(linked) {
  const glue = readGlue(linked.simd);
  if (glue !== readGlue(linked.relaxed)) throw new ScriptError('the two binaries need different glue');
  rmSync(dist, { recursive: true, force: true });
  mkdirSync(dist);
  for (const [name, file] of Object.entries(linked)) writeBinary(file, name);

  const entryPoints = Object.entries(ENTRIES)
    .filter(([, source]) => existsSync(path.join(root, source)))
    .map(([out, source]) => ({ out, in: source }));
  // A worker's script stands alone, since some bundlers copy it without following its imports.
  const workers = readdirSync(path.join(root, 'web'), { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.worker.ts'))
    .map((file) => ({ out: path.basename(file, '.ts'), in: path.join('web', file) }));
  try {
    await esbuild.build({ ...sharedOptions(glue), entryPoints, splitting: true });
    const scripts = readdirSync(dist).filter((file) => file.endsWith('.js'));
    for (const file of scripts) dropBareImports(path.join(dist, file));
    await Promise.all(scripts.map((file) => writeCommonJs(path.join(dist, file))));
    await esbuild.build({ ...sharedOptions(glue), entryPoints: workers });
    await esbuild.build({ ...sharedOptions(glue), ...COMMAND_LINE });
  } catch (error) {
    throw new ScriptError('bundling web/ failed', { cause: error });
  }
}

/** Declarations, twice: TypeScript takes a file's module format from the nearest package.json. */
export function writeTypes() {
  const types = path.join(dist, 'types');
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  const emit = [
    '--noEmit',
    'false',
    '--declaration',
    '--emitDeclarationOnly',
    '--stripInternal',
    '--noCheck',
  ];
  run(process.execPath, [tsc, '-p', 'tsconfig.json', ...emit, '--outDir', path.join(types, 'esm')]);
  rmSync(path.join(types, 'esm', 'cli'), { recursive: true, force: true });
  // Handles have a [Symbol.dispose], which a consumer's target may predate.
  for (const source of Object.values(ENTRIES)) {
    const file = path.join(types, 'esm', path.relative('web', source).replace(/\.ts$/, '.d.ts'));
    writeFileSync(file, `/// <reference lib="esnext.disposable" />\n${readFileSync(file, 'utf8')}`);
  }
  cpSync(path.join(types, 'esm'), path.join(types, 'cjs'), { recursive: true });
  writeFileSync(path.join(types, 'cjs', 'package.json'), '{ "type": "commonjs" }\n');
}
