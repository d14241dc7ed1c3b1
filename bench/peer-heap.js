// The size that onnxruntime-web's memory reaches on a row. It has one memory, so each row needs a new process.
import { onnxruntime } from './contenders.js';
import { feedsOf, rowById } from './rows.js';

// It plans its memory during the first run, and uses that plan from the second on.
const RUNS = 3;

export default async function peerHeap(id, read) {
  const peer = await onnxruntime(await read('model'), await feedsOf(rowById(id), read), { threads: 1 });
  for (let run = 0; run < RUNS; run++) await peer.run();
  return peer.heapBytes();
}
