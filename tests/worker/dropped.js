// Run with --expose-gc: drops handles of workers, and prints what became of them.
import { setTimeout as sleep } from 'node:timers/promises';
import { loadSession } from '../../dist/worker.js';
import { history, HISTORY_STREAM } from '../api/models.js';

const warnings = [];
console.warn = (text) => warnings.push(/a (\w+) in a worker/.exec(text)[1]);
let exits = 0;
process.on('worker', (worker) => worker.on('exit', () => exits++));

async function collectUntil(condition) {
  while (!(await condition())) {
    globalThis.gc();
    await sleep(10);
  }
}

// Only methods are kept of this one.
const { memory, stream, dispose } = await loadSession(history, { heapBytes: 2 ** 21 });
const { usedBytes } = await memory();
await (async () => void (await stream(HISTORY_STREAM)))();
await collectUntil(async () => (await memory()).usedBytes === usedBytes);

await (async () => (await loadSession(history)).dispose())();
await (async () => void (await loadSession(history)))();
await collectUntil(() => exits === 2);

console.log(JSON.stringify({ warnings, keptWorks: (await memory()).usedBytes === usedBytes }));
await dispose();
