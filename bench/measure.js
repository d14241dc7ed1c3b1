// Measures one row, in the engine that imports this file.
import { difference } from '../tests/support/compare.js';
import { litert, onnxruntime, plateau, stepFeeds } from './contenders.js';
import { rowById } from './rows.js';
import { timeInTurn } from './timing.js';

/** Throws unless every contender's outputs are those of onnxruntime-web. */
async function checkOutputs({ onnxruntime: peer, ...others }, { ofRange = 1e-3 }) {
  peer.restart();
  const expected = await peer.run(0);
  for (const [name, contender] of Object.entries(others)) {
    contender.restart();
    for (const [output, actual] of Object.entries(await contender.run(0))) {
      const found = difference(actual, expected[output], { ofRange });
      if (found) throw new Error(`${name} disagrees with onnxruntime-web: "${output}" ${found}`);
    }
  }
}

export default async function measure({ id, withLiteRt, seconds, ...settings }, read) {
  const row = rowById(id);
  const bytes = await read('model');
  const feeds = stepFeeds(row);
  const contenders = {
    plateau: await plateau(row, bytes, feeds, settings),
    ...(settings.threads > 1 && { oneThread: await plateau(row, bytes, feeds, { ...settings, threads: 1 }) }),
    onnxruntime: await onnxruntime(row, bytes, feeds, settings),
    ...(withLiteRt && { litert: await litert(await read('tflite'), feeds, settings) }),
  };
  await checkOutputs(contenders, row);
  return {
    times: await timeInTurn(contenders, { steps: row.steps, seconds, threads: settings.threads }),
    peerHeapBytes: contenders.onnxruntime.heapBytes(),
    kernels: contenders.plateau.session.runtime.kernels,
  };
}
