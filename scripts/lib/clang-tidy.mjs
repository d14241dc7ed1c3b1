// Runs clang-tidy on every core. Most of its time would go to the standard library's headers, so those are
// precompiled, and it is version 22: the first that does not search them for faults which it would not report.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import { outputOf, root, run, ScriptError } from './system.mjs';
import { condaPrefix, ensureToolchain, findConda, pythonTools } from './toolchain.mjs';

const VERSION = 22;
const COMMON_HEADERS = [
  ...['algorithm', 'array', 'bit', 'cmath', 'cstdint', 'cstring', 'functional', 'memory', 'optional'],
  ...['span', 'string', 'string_view', 'unordered_map', 'utility', 'vector'],
];

/** PyPI's clang-tidy comes without the compiler that could precompile headers for it. */
function findPrograms() {
  if (!findConda()) {
    return { tidy: path.join(pythonTools('clang-tidy-pypi', [`clang-tidy==${VERSION}.*`]), 'clang-tidy') };
  }
  const bin = path.join(condaPrefix('clang-tidy', [`clang-tools=${VERSION}`, `clang-${VERSION}`]), 'bin');
  return { tidy: path.join(bin, 'clang-tidy'), compiler: path.join(bin, `clang-${VERSION}`) };
}

function compilerFlags() {
  const { env, eigen, doctest } = ensureToolchain();
  const target = outputOf('em++', ['--cflags', '-fwasm-exceptions', '-msimd128', '-msse4.2'], env);
  if (!target) throw new ScriptError('em++ did not give its flags');
  return [
    ...target
      .trim()
      .split(/ (?=-)/)
      .flatMap((flag) => (/^-(target|Xclang) /.test(flag) ? flag.split(' ') : flag)),
    ...['-std=c++23', '-Wall', '-Wextra', '-Wno-missing-field-initializers', '-Qunused-arguments'],
    ...['-matomics', '-Isrc', '-isystem', eigen, '-isystem', doctest],
  ];
}

/**
 * Returns the flags that use the result.
 * @param {string} compiler
 * @param {string[]} flags
 * @param {string} folder
 */
function precompileHeaders(compiler, flags, folder) {
  const [source, result] = ['common.h', 'common.pch'].map((name) => path.join(folder, name));
  writeFileSync(source, COMMON_HEADERS.map((name) => `#include <${name}>\n`).join(''));
  run(compiler, [...flags, '-x', 'c++-header', '-fpch-instantiate-templates', source, '-o', result]);
  return ['-include-pch', result];
}

/** @param {string[]} files */
export async function clangTidy(files) {
  const { tidy, compiler } = findPrograms();
  const flags = compilerFlags();
  const queue = [...files];
  let failures = 0;
  const work = async () => {
    for (let file; (file = queue.shift());) {
      const args = ['--quiet', file, '--', ...flags];
      await promisify(execFile)(tidy, args, { cwd: root, maxBuffer: 2 ** 26 }).catch((error) => {
        console.error(error.stdout || error.message);
        failures++;
      });
    }
  };
  const scratch = mkdtempSync(path.join(tmpdir(), 'plateau-tidy-'));
  try {
    if (compiler) flags.push(...precompileHeaders(compiler, flags, scratch));
    await Promise.all(Array.from({ length: availableParallelism() }, work));
  } finally {
    rmSync(scratch, { recursive: true });
  }
  if (failures > 0) throw new ScriptError(`clang-tidy found faults in ${failures} files`);
}
