import { execFileSync } from 'node:child_process';
import { root } from '../../scripts/lib/system.mjs';
import { examplesAt } from '../web/doc-examples.js';

/** What the chat example of docs/generate.md prints, for the model in `folder`. */
export function runRecipe(folder, changes = {}) {
  let [code] = examplesAt('generate.md: A chat');
  for (const [from, to] of Object.entries({ "'SmolLM2-135M-Instruct'": JSON.stringify(folder), ...changes }))
    code = code.replace(from, () => to);
  return execFileSync(process.execPath, ['--input-type=module', '--eval', code], {
    cwd: root,
    encoding: 'utf8',
  });
}
