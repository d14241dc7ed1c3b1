// `npm run docs` writes the built runtime's operators into docs/operators.md; --check only compares them.
import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { main, root } from './lib/system.mjs';

const PAGE = path.join(root, 'docs', 'operators.md');
const TABLE = /(?<=<!-- table: .* -->\n)[^]*(?=<!-- end of table -->)/;

/** @returns {Promise<string[]>} */
async function registeredOperators() {
  const { createRuntime } = await import(pathToFileURL(path.join(root, 'dist', 'index.js')).href);
  const runtime = await createRuntime({ heapBytes: 16 << 20 });
  const names = runtime[Symbol.for('plateau.operators')]();
  runtime.dispose();
  // The reader turns this one into a weight, so the registry never sees it.
  return [...names, 'Constant'].sort();
}

/** @param {string[]} operators */
function tableOf(operators) {
  /** @type {Map<string, string[]>} */
  const domains = new Map();
  for (const operator of operators) {
    const dot = operator.lastIndexOf('.');
    const domain = dot < 0 ? 'ai.onnx' : operator.slice(0, dot);
    domains.set(domain, [...(domains.get(domain) ?? []), operator.slice(dot + 1)]);
  }
  const rows = [...domains].map(
    ([domain, names]) => `| \`${domain}\` | ${names.length} | ${names.join(', ')} |`,
  );
  return ['| domain | count | operators |', '|---|---|---|', ...rows, ''].join('\n');
}

await main(async () => {
  const { values } = parseArgs({ options: { check: { type: 'boolean' } } });
  const page = readFileSync(PAGE, 'utf8');
  if (!TABLE.test(page)) throw new Error('docs/operators.md has lost the comments around its table');
  const current = page.replace(TABLE, tableOf(await registeredOperators()));
  if (!values.check) writeFileSync(PAGE, current);
  else if (current !== page) throw new Error('docs/operators.md is out of date: run `npm run docs`');
});
