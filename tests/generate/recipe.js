import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { root } from '../../scripts/lib/system.mjs';

/** What the chat example of docs/generate.md prints, for the model in `folder`. */
export function runRecipe(folder, changes = {}) {
  const page = readFileSync(new URL('../../docs/generate.md', import.meta.url), 'utf8');
  let [, code] = /## A chat\n.*?```js\n(.*?)```/s.exec(page);
  for (const [from, to] of Object.entries({ "'SmolLM2-135M-Instruct'": JSON.stringify(folder), ...changes }))
    code = code.replace(from, () => to);
  return execFileSync(process.execPath, ['--input-type=module', '--eval', code], {
    cwd: root,
    encoding: 'utf8',
  });
}
