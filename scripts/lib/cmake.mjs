// Drives CMake for the wasm build, in build/wasm.
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import path from 'node:path';
import { findOnPath, root, run } from './system.mjs';

export const wasmFolder = path.join(root, 'build', 'wasm');

/** Lets ccache see through em++, and share results between checkouts. */
const CCACHE_SETTINGS = { CCACHE_BASEDIR: root, CCACHE_COMPILERTYPE: 'clang', CCACHE_DEPEND: '1' };

/** @param {import('./toolchain.mjs').Toolchain} toolchain */
export function configure({ emscripten, env, eigen, doctest }) {
  const args = [
    ...['-S', root, '-B', wasmFolder, '-G', 'Ninja', '--log-level=WARNING', '-Wno-deprecated'],
    `-DCMAKE_TOOLCHAIN_FILE=${path.join(emscripten, 'cmake/Modules/Platform/Emscripten.cmake')}`,
    `-DCMAKE_CXX_COMPILER_LAUNCHER=${findOnPath('ccache') ?? ''}`,
    `-DPLATEAU_EIGEN_DIR=${eigen}`,
    `-DPLATEAU_DOCTEST_DIR=${doctest}`,
  ];
  const stamp = path.join(wasmFolder, 'configured-with.txt');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === args.join('\n')) return;
  rmSync(wasmFolder, { recursive: true, force: true });
  run('cmake', args, { env });
  writeFileSync(stamp, args.join('\n'));
}

/**
 * @param {import('./toolchain.mjs').Toolchain} toolchain
 * @param {string[]} targets
 */
export function buildTargets(toolchain, targets) {
  configure(toolchain);
  const jobs = process.env.CMAKE_BUILD_PARALLEL_LEVEL || String(availableParallelism());
  run('ninja', ['-C', wasmFolder, '-j', jobs, '-k', '3', ...targets], {
    env: { ...CCACHE_SETTINGS, ...toolchain.env },
  });
}

/**
 * The targets that compile one source file.
 * @param {string} file
 * @param {string} kernels
 */
export function objectTarget(file, kernels) {
  const source = path.relative(root, path.resolve(file));
  const libraries = [
    ['src/kernels/', `plateau-kernels-${kernels}`],
    ['bindings/', 'plateau-bindings'],
    ['tests/', 'plateau-test-cases'],
  ];
  const library = libraries.find(([folder]) => source.startsWith(folder))?.[1] ?? 'plateau-engine';
  return `CMakeFiles/${library}.dir/${source}.o`;
}
