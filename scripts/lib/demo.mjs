// Bundles the demo against the built package, as an app of a user's would be.
import { cpSync, readFileSync, rmSync } from 'node:fs';
import path from 'node:path';
import * as esbuild from 'esbuild';
import { root } from './system.mjs';

const { version } = JSON.parse(readFileSync(path.join(root, 'package.json'), 'utf8'));

const COPIED = [
  'demo/index.html',
  'models/digits.onnx',
  'dist/plateau-simd.wasm',
  'dist/plateau-relaxed.wasm',
];

/** @param {string} folder Emptied first. */
export async function buildDemo(folder) {
  const site = path.resolve(root, folder);
  rmSync(site, { recursive: true, force: true });
  await esbuild.build({
    absWorkingDir: root,
    entryPoints: ['demo/src/main.ts', 'demo/src/style.css'],
    alias: {
      'plateau-onnx': './dist/index.js',
      'plateau-onnx/generate': './dist/generate.js',
      'plateau-onnx/image': './dist/image.js',
    },
    // For the sources that the page shares with the command line.
    define: { PLATEAU_VERSION: JSON.stringify(version) },
    outdir: site,
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2022',
  });
  for (const file of COPIED) cpSync(path.join(root, file), path.join(site, path.basename(file)));
  return site;
}

/** @param {string} site */
export async function serveDemo(site) {
  const { port } = await (await esbuild.context({})).serve({ servedir: site, host: '127.0.0.1' });
  return `http://127.0.0.1:${port}/`;
}
