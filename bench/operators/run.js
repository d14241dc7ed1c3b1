// `npm run bench -- --operators`: each operator alone, against onnxruntime-web.
import { parseArgs } from 'node:util';
import { model, oneNode, valuesOf } from '../../tests/support/index.js';
import { onnxruntime, plateau } from '../contenders.js';
import { formatRatio, formatTime, table, tableLine } from '../format.js';
import { describeMachine, versionOf } from '../machine.js';
import { median, sleep } from '../timing.js';
import { ROWS } from './rows.js';

const USAGE = `Usage: npm run bench -- --operators [word...] [options]
  words             only the rows whose family or title has one of these
  --kernels <set>   auto, simd or relaxed (default: auto)
  --best            best times instead of medians, for a busy machine
  --seconds <n>     how long each row is timed (default: 0.5)`;
const TARGET = 1.2;
const LEAST_ROUNDS = 5;

/** Whether every output is within a thousandth of the peer's largest value. */
function agrees(ours, theirs) {
  return Object.entries(theirs).every(([name, { data }]) => {
    const own = valuesOf(ours[name]);
    const largest = data.reduce((most, value) => Math.max(most, Math.abs(Number(value))), 0);
    const isClose = (value, at) => Math.abs(Number(value) - Number(own[at])) <= largest / 1000;
    return own.length === data.length && data.every(isClose);
  });
}

/** Runs the contenders call by call in turn, and gives each one's milliseconds for every call. */
async function time(contenders, seconds) {
  const samples = contenders.map(() => []);
  const end = performance.now() + 1000 * seconds;
  while (samples[0].length < LEAST_ROUNDS || performance.now() < end) {
    for (const [index, contender] of contenders.entries()) {
      const start = performance.now();
      await contender.run();
      samples[index].push(performance.now() - start);
    }
  }
  return samples;
}

async function measure(row, { kernels, seconds, best }) {
  const { description, feeds } = oneNode(row.op, row.makeInputs(), row.attributes, row.options);
  const bytes = model({ ...description, inputs: feeds });
  const ours = await plateau(bytes, feeds, { kernels, threads: 1 });
  const theirs = await onnxruntime(bytes, feeds, { threads: 1 });
  const isRight = agrees(ours.run(), await theirs.run());
  await time([ours, theirs], seconds / 4);
  // Lets the engine install optimised code.
  await sleep(50);
  const samples = await time([ours, theirs], seconds);
  const [own, peer] = samples.map(best ? (times) => times.reduce((a, b) => Math.min(a, b)) : median);
  ours.session.dispose();
  return { own, peer, isRight };
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    operators: { type: 'boolean' },
    best: { type: 'boolean' },
    help: { type: 'boolean' },
    kernels: { type: 'string', default: 'auto' },
    seconds: { type: 'string', default: '0.5' },
  },
});
const rows = ROWS.filter(
  ({ family, title }) =>
    positionals.length === 0 || positionals.some((word) => `${family} ${title}`.includes(word)),
);
if (values.help || rows.length === 0 || !(+values.seconds >= 0)) {
  console.log(USAGE);
  process.exit(values.help ? 0 : 2);
}

console.log(`${describeMachine('node')}, onnxruntime-web ${versionOf('onnxruntime-web')}, one thread\n`);
console.log(table(['operator', 'Plateau', 'onnxruntime-web', 'ratio']));
const ratios = [];
for (const row of rows) {
  const { own, peer, isRight } = await measure(row, { ...values, seconds: +values.seconds });
  ratios.push(peer / own);
  if (!isRight) process.exitCode = 1;
  const verdict = isRight ? formatRatio(peer / own) : 'RESULTS DIFFER';
  console.log(tableLine([row.title, formatTime(own), formatTime(peer), verdict]));
}
const mean = Math.exp(ratios.reduce((sum, ratio) => sum + Math.log(ratio), 0) / ratios.length);
const slow = ratios.filter((ratio) => ratio < TARGET).length;
console.log(`\nGeometric mean ${formatRatio(mean)}; ${slow} of ${ratios.length} rows under ${TARGET}x.`);
process.exit();
