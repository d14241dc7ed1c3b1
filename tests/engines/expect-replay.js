import { readFileSync } from 'node:fs';
import { callIn } from '../support/engines.js';
import { countsFile, listFile } from './files.js';

/** Only a hang takes this long. */
export const ENGINE_TIMEOUT = 900_000;

/** Every case of `lists` must pass in a browser, or in the engine that a command line starts. */
export async function expectReplayPasses(engine, { lists, kernels, threads = 1 }) {
  const files = Object.fromEntries(lists.map((name) => [name, listFile(name)]));
  const [place, node] = Array.isArray(engine) ? ['node', engine] : [engine];
  const options = { files, node, timeout: ENGINE_TIMEOUT - 10_000 };
  const { passed, failures } = await callIn(
    place,
    'tests/engines/replay.js',
    { lists, kernels, threads },
    options,
  );
  expect({ failures: failures.length, first: failures.slice(0, 20) }).toEqual({ failures: 0, first: [] });
  const counts = JSON.parse(readFileSync(countsFile, 'utf8'));
  expect(passed).toBe(lists.reduce((sum, name) => sum + counts[name], 0));
}
