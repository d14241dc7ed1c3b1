// Runs the formatters' checks, the linters and the type checks, and reports all that fail.
//   npm run lint -- [--fix] [--only tool,...] [files or folders]
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { clangTidy } from './lib/clang-tidy.mjs';
import { ensurePackages } from './lib/packages.mjs';
import { writeProtocol } from './lib/protocol.mjs';
import { main, outputOf, root, run, say, ScriptError } from './lib/system.mjs';
import { ensureToolchain, pythonTools } from './lib/toolchain.mjs';

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { fix: { type: 'boolean' }, only: { type: 'string' } },
});

/**
 * @param {string} file A path within an npm package.
 * @param {string} owner The folder whose package.json lists that package.
 * @param {string[]} args
 */
function runNpmTool(file, owner, args) {
  ensurePackages(owner);
  const [name, ...rest] = file.split('/');
  const manifest = createRequire(path.join(root, owner, 'package.json')).resolve(`${name}/package.json`);
  run(process.execPath, [path.join(path.dirname(manifest), ...rest), ...args]);
}

/** @param {string} name */
const pythonLinter = (name) =>
  path.join(pythonTools('python-linters', ['ruff==0.17.8', 'mypy==2.5.0']), name);

/** The environment in which clang-format is version 21, as the compiler is. */
function clangFormatEnv() {
  const { env } = ensureToolchain();
  if (outputOf('clang-format', ['--version'], env)?.includes('version 21.')) return env;
  const bin = pythonTools('clang-format', ['clang-format==21.*']);
  return { ...env, PATH: [bin, env.PATH].join(path.delimiter) };
}

/** @type {Record<string, { files: RegExp, check: (files: string[]) => void | Promise<void> }>} */
const TOOLS = {
  'clang-format': {
    files: /\.(cpp|h)$/,
    check: (files) =>
      run('clang-format', [...(options.fix ? ['-i'] : ['--dry-run', '-Werror']), ...files], {
        env: clangFormatEnv(),
      }),
  },
  prettier: {
    files: /\.([cm]?[jt]sx?|css|html)$/,
    check: (files) =>
      runNpmTool('prettier/bin/prettier.cjs', '.', [
        options.fix ? '--write' : '--check',
        '--log-level=warn',
        ...files,
      ]),
  },
  eslint: {
    files: /\.[cm]?[jt]s$/,
    check: (files) =>
      runNpmTool('eslint/bin/eslint.js', 'scripts/linters', [
        '--max-warnings=0',
        ...(options.fix ? ['--fix'] : []),
        ...files,
      ]),
  },
  tsc: {
    files: /^(\w+\/)?tsconfig\.json$/,
    check(projects) {
      for (const project of projects) {
        if (existsSync(path.join(root, path.dirname(project), 'package.json')))
          ensurePackages(path.dirname(project));
        runNpmTool('typescript/bin/tsc', '.', ['-p', project]);
      }
    },
  },
  ruff: {
    files: /\.py$/,
    check(files) {
      run(pythonLinter('ruff'), ['format', '-q', ...(options.fix ? [] : ['--diff']), ...files]);
      run(pythonLinter('ruff'), ['check', '-q', ...(options.fix ? ['--fix'] : []), ...files]);
    },
  },
  mypy: {
    files: /^(?!tests\/).*\.py$/,
    // The scripts' libraries (PyTorch, above all) are too large to install for their types alone.
    check: (files) =>
      run(pythonLinter('mypy'), [
        ...['--strict', '--ignore-missing-imports', '--allow-subclassing-any', '--no-warn-return-any'],
        ...['--allow-untyped-decorators', '--no-error-summary', ...files],
      ]),
  },
  'clang-tidy': { files: /\.cpp$/, check: clangTidy },
};

await main(async () => {
  writeProtocol();
  const listed = outputOf('git', [
    'ls-files',
    '-z',
    '--cached',
    '--others',
    '--exclude-standard',
    '--',
    ...positionals,
  ]);
  if (listed === undefined) throw new ScriptError('linting needs a git checkout');
  const sources = listed.split('\0').filter((file) => file && existsSync(path.join(root, file)));
  const failed = [];
  for (const name of options.only?.split(',') ?? Object.keys(TOOLS)) {
    if (!Object.hasOwn(TOOLS, name)) throw new ScriptError(`--only takes ${Object.keys(TOOLS).join(', ')}`);
    const files = sources.filter((file) => TOOLS[name].files.test(file));
    if (files.length === 0) continue;
    say(name);
    try {
      await TOOLS[name].check(files);
    } catch (error) {
      if (!(error instanceof ScriptError)) throw error;
      say(error.message);
      failed.push(name);
    }
  }
  if (failed.length > 0) throw new ScriptError(`failed: ${failed.join(', ')}`);
});
