// What every script needs: the project's folders, and running other programs.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

export const cache = path.resolve(
  process.env.PLATEAU_CACHE ||
    path.join(process.env.XDG_CACHE_HOME || path.join(homedir(), '.cache'), 'plateau'),
);

/** A failure that its message explains in full, so it is shown without a stack. */
export class ScriptError extends Error {}

/**
 * Progress goes to stderr, as stdout belongs to the command: `npm pack --json`, say.
 * @param {string} message
 */
export function say(message) {
  console.error(`plateau: ${message}`);
}

/**
 * @param {string} name
 * @returns {string | undefined}
 */
export function findOnPath(name) {
  return (process.env.PATH ?? '')
    .split(path.delimiter)
    .filter(Boolean)
    .map((folder) => path.resolve(folder, name))
    .find((file) => {
      try {
        return statSync(file).isFile();
      } catch {
        return false;
      }
    });
}

/**
 * Runs a program in the project's root with its output on stderr, and throws if it fails.
 * @param {string} command
 * @param {string[]} args
 * @param {import('node:child_process').SpawnSyncOptions} [options]
 */
export function run(command, args, options = {}) {
  const { error, status, signal } = spawnSync(command, args, { cwd: root, stdio: [0, 2, 2], ...options });
  if (error) throw new ScriptError(`could not run ${command}: ${error.message}`);
  if (status !== 0)
    throw new ScriptError(`${path.basename(command)} failed (${signal ?? `exit code ${status}`})`);
}

/**
 * What a program prints, or undefined if it fails.
 * @param {string} command
 * @param {string[]} args
 * @param {NodeJS.ProcessEnv} [env]
 */
export function outputOf(command, args, env) {
  const { status, stdout } = spawnSync(command, args, { cwd: root, env, encoding: 'utf8' });
  return status === 0 ? stdout : undefined;
}

/**
 * Runs a script's body, turning a ScriptError into a message and an exit code.
 * @param {() => void | Promise<void>} body
 */
export async function main(body) {
  try {
    await body();
  } catch (error) {
    if (!(error instanceof ScriptError)) throw error;
    say(error.message);
    process.exitCode = 1;
  }
}
