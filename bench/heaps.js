// The heap that each row takes. These figures do not depend on the engine or on other load, so Node measures them.
import { readFileSync } from 'node:fs';
import { callIn } from '../tests/support/engines.js';
import { leastHeap } from '../tests/support/least-heap.js';
import { importPlateau } from '../tests/support/runtimes.js';
import { rowFiles } from './files.js';
import { mebibytes, table, tableLine } from './format.js';
import { feedsOf } from './rows.js';

export const HEAP_COLUMNS = [
  'work',
  'file',
  'least heap',
  '`loadSession` with `maxShapes`',
  '`loadSession` by default',
  'onnxruntime-web',
];

export const heapCells = (row, { file, least, sized, byDefault, peer }) => [
  row.title,
  ...[file, least, sized].map(mebibytes),
  mebibytes(byDefault) + (byDefault < least ? ' (too small)' : ''),
  mebibytes(peer),
];

async function heapOfSession(bytes, options) {
  const { loadSession } = await importPlateau();
  const session = await loadSession(bytes, options);
  const { heapBytes } = session.runtime.memory();
  session.dispose();
  return heapBytes;
}

async function measureRow(row) {
  const { estimateMemory } = await importPlateau();
  const files = await rowFiles(row);
  const bytes = readFileSync(files.model);
  const feeds = await feedsOf(row, (key) => readFileSync(files[key]));
  const options = { maxShapes: feeds };
  const { heapBytes } = await estimateMemory(bytes, options);
  return {
    file: bytes.length,
    least: await leastHeap(heapBytes, async (runtime) => (await runtime.load(bytes, options)).run(feeds)),
    sized: await heapOfSession(bytes, options),
    byDefault: await heapOfSession(bytes),
    peer: await callIn('node', 'bench/peer-heap.js', row.id, { files }),
  };
}

/** Prints each row as it is measured. Gives bytes, by row. */
export async function measureHeaps({ rows }) {
  console.log(table(HEAP_COLUMNS));
  const heaps = {};
  for (const row of rows) {
    heaps[row.id] = await measureRow(row);
    console.log(tableLine(heapCells(row, heaps[row.id])));
  }
  return heaps;
}
