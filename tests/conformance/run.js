// Runs the ONNX backend cases whose names match a pattern, and prints a summary.
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { kernelSets } from '../support/runtimes.js';
import { caseNames } from './cases.js';
import { listedRefusals, refusalsFile, runCases } from './runner.js';

const USAGE = `Usage: node tests/conformance/run.js [pattern] [options]
  --kernels <set>  simd or relaxed (default: the best that the engine runs)
  --verbose        name each case as it starts, and every refused case
  --update         rewrite refusals.json from a run of all the cases`;

const flag = { type: 'boolean' };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { kernels: { type: 'string' }, verbose: flag, update: flag, help: flag },
});
const pattern = new RegExp(positionals.join('|'), 'i');
const names = caseNames.filter((name) => pattern.test(name));
if (values.help || !names.length || (values.update && positionals.length)) {
  console.log(names.length ? USAGE : `No case matches ${pattern}`);
  process.exit(values.help ? 0 : 2);
}

const kernels = values.kernels ?? (await kernelSets()).at(-1);
const results = await runCases(names, kernels, values.verbose ? console.log : undefined);
const having = (status) => results.filter((result) => result.status === status);

function byReason(refused) {
  const groups = {};
  for (const { name, message } of refused) (groups[message] ??= []).push(name);
  return groups;
}

const listed = listedRefusals();
const news = having('refused').filter(({ name }) => values.verbose || !listed.has(name));
for (const [reason, group] of Object.entries(byReason(news))) {
  const shown = values.verbose ? group : group.slice(0, 3);
  console.log(
    `refused ${group.length}: ${reason} (${shown.join(', ')}${shown.length < group.length ? ', ...' : ''})`,
  );
}
for (const { name, message } of having('wrong')) console.log(`WRONG ${name}: ${message.slice(0, 300)}`);

const counts = ['pass', 'random', 'disputed', 'refused', 'wrong'].map(
  (status) => `${having(status).length} ${status}`,
);
const core = results.filter((result) => result.core);
const corePassed = core.filter(({ status }) => status === 'pass').length;
console.log(
  `${kernels}: ${counts.join(', ')}. Default domain, numeric tensors: ${corePassed} of ${core.length} pass.`,
);

if (values.update) writeFileSync(refusalsFile, `${JSON.stringify(byReason(having('refused')), null, 2)}\n`);
process.exitCode = having('wrong').length ? 1 : 0;
