// A user's project: a folder outside the checkout with the packed tarball installed in it.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { cache, root } from '../../scripts/lib/system.mjs';
import { cached } from '../support/downloads.js';
import { sampleModule } from './sample.js';

const here = path.join(root, 'tests', 'packaging');
export const NPM_QUIET = ['--no-audit', '--no-fund', '--loglevel=error'];

/** What `npm test` and Jest put in the environment would change how the user's tools behave. */
export const userEnv = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(npm_(?!config_registry)|JEST_|NODE_ENV$|INIT_CWD$)/.test(name),
    ),
  ),
  NEXT_TELEMETRY_DISABLED: '1',
  NO_COLOR: '1',
};

export async function exec(cwd, command, args) {
  try {
    return await promisify(execFile)(command, args, { cwd, env: userEnv, maxBuffer: 2 ** 26 });
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`, { cause: error });
  }
}

function installTools(set) {
  const source = path.join(here, 'tools', set);
  const lock = createHash('sha256').update(fs.readFileSync(path.join(source, 'package-lock.json')));
  return cached(
    path.join(cache, 'packaging', `${set}-${lock.digest('hex').slice(0, 12)}`),
    async (scratch) => {
      const folder = path.join(scratch, 'tools');
      fs.cpSync(source, folder, { recursive: true });
      await exec(folder, 'npm', ['ci', '--ignore-scripts', ...NPM_QUIET]);
      return folder;
    },
  );
}

/**
 * Holds the files of `apps` and sample.js. It lies within the folder of a set of tools, so it finds
 * them as if it had installed them.
 */
export async function createProject(toolSet, ...apps) {
  const tools = await installTools(toolSet);
  const folder = fs.mkdtempSync(path.join(tools, 'a project '));
  const inProject = (...parts) => path.join(folder, ...parts);
  for (const app of apps) fs.cpSync(path.join(here, 'apps', app), folder, { recursive: true });
  fs.copyFileSync(path.join(here, 'apps', 'use.js'), inProject('use.js'));
  fs.writeFileSync(inProject('sample.js'), sampleModule);
  fs.writeFileSync(inProject('package.json'), '{ "private": true, "type": "module" }');

  const packed = await exec(root, 'npm', [
    'pack',
    '--ignore-scripts',
    '--json',
    '--pack-destination',
    folder,
  ]);
  const [{ filename, files }] = Object.values(JSON.parse(packed.stdout));
  await exec(folder, 'npm', ['install', `./${filename}`, ...NPM_QUIET]);
  const toolPath = (name) => path.join(tools, 'node_modules', '.bin', name);
  return {
    tarball: filename,
    packedFiles: files,
    path: inProject,
    toolPath,
    tool: (name, ...args) => exec(folder, toolPath(name), args),
    node: (...args) => exec(folder, process.execPath, args),
    remove: () => fs.rmSync(folder, { recursive: true, force: true }),
  };
}
