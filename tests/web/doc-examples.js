// Reads the examples out of the docs, and runs one as it is written.
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { transformSync } from 'esbuild';
import { root } from '../../scripts/lib/system.mjs';

export const pages = readdirSync(path.join(root, 'docs')).filter((name) => name.endsWith('.md'));

/** A page's examples in one language, each with its place, such as "api.md: Stream". */
export function examplesOf(page, language = 'js') {
  const text = readFileSync(path.join(root, 'docs', page), 'utf8');
  const examples = [];
  let heading;
  for (const [, title, written, code] of text.matchAll(/^#+ (.*)|^```(\w*)\n([^]*?)^```/gm)) {
    heading = title ?? heading;
    if (written === language) examples.push({ place: `${page}: ${heading}`, code });
  }
  return examples;
}

/** The code of every example under one heading. */
export const examplesAt = (place, language) =>
  examplesOf(place.split(':')[0], language)
    .filter((example) => example.place === place)
    .map(({ code }) => code);

const AsyncFunction = (async () => {}).constructor;

/** Runs `code` with the variables of `scope`, and gives the value of the expression `result` afterwards. */
export function runExample(code, scope, result = 'undefined') {
  const body = code.replace(/^import (\{.*\}) from ('.*');$/gm, 'const $1 = await load($2);');
  // Older engines lack `using`.
  const lowered = transformSync(`async function main() {\n${body}\nreturn ${result};\n}`, {
    target: 'es2022',
  });
  const variables = { ...scope, load: (name) => import(name) };
  return new AsyncFunction(...Object.keys(variables), `${lowered.code}\nreturn main();`)(
    ...Object.values(variables),
  );
}
