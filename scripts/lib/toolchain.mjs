// Finds the C++ toolchain and libraries, and installs what is missing into the user's cache folder.
import { existsSync, mkdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { cache, findOnPath, outputOf, run, say, ScriptError } from './system.mjs';

const EMSCRIPTEN = '4.0.9';
const EIGEN = '5.0.1';
const DOCTEST = '2.5.2';

/** Written last, so that an interrupted install is done again. */
const COMPLETE = '.plateau-complete';

/**
 * @typedef {object} Toolchain
 * @property {string} emscripten The folder of emcc and its CMake files.
 * @property {NodeJS.ProcessEnv} env The environment in which to run emcc, cmake and the clang tools.
 * @property {string} eigen
 * @property {string} doctest
 */

export const findConda = () =>
  ['micromamba', 'mamba', 'conda'].map(findOnPath).find(Boolean) ??
  process.env.MAMBA_EXE ??
  process.env.CONDA_EXE;

/** @param {string} name */
const isInstalled = (name) => existsSync(path.join(cache, name, COMPLETE));

/**
 * @param {string} name
 * @param {string} description
 * @param {(folder: string) => void} fill
 */
function installOnce(name, description, fill) {
  const folder = path.join(cache, name);
  if (isInstalled(name)) return folder;
  say(`installing ${description} into ${folder}`);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(cache, { recursive: true });
  fill(folder);
  writeFileSync(path.join(folder, COMPLETE), `${description}\n`);
  return folder;
}

/**
 * Installs conda-forge packages into a cache folder of their own, once, and returns the folder.
 * @param {string} name
 * @param {string[]} packages
 */
export function condaPrefix(name, packages) {
  return installOnce(name, `${packages.join(', ')} from conda-forge`, (folder) => {
    const conda = findConda();
    if (!conda) throw new ScriptError(`installing ${packages.join(', ')} needs micromamba, mamba or conda`);
    run(conda, ['create', '-y', '-q', '-p', folder, '--override-channels', '-c', 'conda-forge', ...packages]);
  });
}

/**
 * Installs programs from PyPI into a cache folder of their own, once, and returns where they are.
 * @param {string} name
 * @param {string[]} packages
 */
export function pythonTools(name, packages) {
  const prefix = installOnce(name, `${packages.join(', ')} from PyPI`, (folder) => {
    run('python3', ['-m', 'venv', folder]);
    run(path.join(folder, 'bin', 'pip'), ['install', '-q', '--disable-pip-version-check', ...packages]);
  });
  return path.join(prefix, 'bin');
}

/**
 * @param {string} url
 * @param {string} tag
 * @param {string} folder
 */
function cloneTag(url, tag, folder) {
  run('git', [
    '-c',
    'advice.detachedHead=false',
    'clone',
    '-q',
    '--depth',
    '1',
    '--branch',
    tag,
    url,
    folder,
  ]);
}

/** @param {string[]} folders */
const pathWith = (...folders) => [...folders, process.env.PATH].join(path.delimiter);

function emscriptenFromPath() {
  const emcc = findOnPath('emcc');
  if (!emcc) return undefined;
  const version = outputOf(emcc, ['-dumpversion'])?.trim() ?? 'of unknown version';
  // Later releases drop link settings that the glue relies on, such as TEXTDECODER=0.
  if (version.replace(/-git$/, '') !== EMSCRIPTEN) {
    say(`passing over ${emcc} (${version}): the build needs Emscripten ${EMSCRIPTEN}`);
    return undefined;
  }
  const emscripten = path.dirname(realpathSync(emcc));
  const binaryen = outputOf(path.join(path.dirname(emcc), 'em-config'), ['BINARYEN_ROOT'])?.trim() ?? '';
  const optimiser = outputOf(path.join(binaryen, 'bin', 'wasm-opt'), ['--version']) ?? '';
  if (!(Number(/version (\d+)/.exec(optimiser)?.[1]) >= 121)) {
    say(`passing over ${emcc}: its binaryen is older than 121`);
    return undefined;
  }
  say(`using Emscripten ${version} from PATH`);
  return { emscripten, env: process.env };
}

function emscriptenFromConda() {
  if (!isInstalled('toolchain') && !findConda()) return undefined;
  const packages = [`emscripten=${EMSCRIPTEN}`, `eigen=${EIGEN}`, 'cmake', 'ninja', 'clang-tools=21'];
  const prefix = condaPrefix('toolchain', packages);
  // conda-forge's Emscripten brings binaryen 117, with which every optimised link fails.
  const binaryen = condaPrefix('binaryen', ['binaryen=121']);
  const bin = path.join(prefix, 'bin');
  return {
    emscripten: path.dirname(realpathSync(path.join(bin, 'emcc'))),
    env: {
      ...process.env,
      PATH: pathWith(bin),
      EM_LLVM_ROOT: bin,
      EM_NODE_JS: path.join(bin, 'node'),
      EM_BINARYEN_ROOT: binaryen,
    },
  };
}

function emscriptenFromEmsdk() {
  const emsdk = installOnce('emsdk', `Emscripten ${EMSCRIPTEN} with the official emsdk`, (folder) => {
    cloneTag('https://github.com/emscripten-core/emsdk.git', EMSCRIPTEN, folder);
    run(path.join(folder, 'emsdk'), ['install', EMSCRIPTEN]);
    run(path.join(folder, 'emsdk'), ['activate', EMSCRIPTEN]);
  });
  const emscripten = path.join(emsdk, 'upstream', 'emscripten');
  return {
    emscripten,
    env: { ...process.env, PATH: pathWith(emscripten), EM_CONFIG: path.join(emsdk, '.emscripten') },
  };
}

/**
 * Adds CMake and Ninja to an environment that lacks them.
 * @param {NodeJS.ProcessEnv} env
 */
function withBuildTools(env) {
  const cmake = /(\d+)\.(\d+)/.exec(outputOf('cmake', ['--version'], env) ?? '');
  if (cmake && Number(cmake[1]) * 100 + Number(cmake[2]) >= 325 && outputOf('ninja', ['--version'], env))
    return env;
  return { ...env, PATH: [pythonTools('build-tools', ['cmake', 'ninja']), env.PATH].join(path.delimiter) };
}

function findEigen() {
  if (isInstalled('toolchain')) return path.join(cache, 'toolchain', 'include', 'eigen3');
  if (findConda()) return path.join(condaPrefix('eigen', [`eigen=${EIGEN}`]), 'include', 'eigen3');
  return installOnce('eigen-source', `Eigen ${EIGEN}`, (folder) =>
    cloneTag('https://gitlab.com/libeigen/eigen.git', EIGEN, folder),
  );
}

function findDoctest() {
  if (isInstalled('doctest') || findConda()) {
    return path.join(condaPrefix('doctest', [`doctest=${DOCTEST}`]), 'include');
  }
  return installOnce('doctest-source', `doctest ${DOCTEST}`, (folder) =>
    cloneTag('https://github.com/doctest/doctest.git', `v${DOCTEST}`, folder),
  );
}

/** @returns {Toolchain} */
export function ensureToolchain() {
  if (process.platform === 'win32')
    throw new ScriptError('building needs Linux or macOS; on Windows, use WSL');
  const { emscripten, env } = emscriptenFromPath() ?? emscriptenFromConda() ?? emscriptenFromEmsdk();
  return { emscripten, env: withBuildTools(env), eigen: findEigen(), doctest: findDoctest() };
}
