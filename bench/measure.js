// Times one row, in the engine that imports this file.
import { difference } from '../tests/support/compare.js';
import { mapValues } from '../tests/support/tensors.js';
import { litert, onnxruntime, plateau } from './contenders.js';
import { peakFeeds } from './peak.js';
import { feedsOf, rowById } from './rows.js';
import { timeInTurn } from './timing.js';

const OTHER_BUILD = '../build/bench/other/index.js';

/** Throws unless every contender's outputs are those of onnxruntime-web, which it returns. */
async function checkOutputs({ onnxruntime: peer, ...others }, { ofRange = 1e-3 }) {
  const expected = await peer.run();
  for (const [name, contender] of Object.entries(others)) {
    for (const [output, actual] of Object.entries(await contender.run())) {
      const found = difference(actual, expected[output], { ofRange });
      if (found) throw new Error(`${name} disagrees with onnxruntime-web: "${output}" ${found}`);
    }
  }
  return expected;
}

export default async function measure(
  { id, withLiteRt, withOtherBuild, onlyChecks, seconds, ...settings },
  read,
) {
  const row = rowById(id);
  const bytes = await read('model');
  const feeds = await feedsOf(row, read);
  const onPlateau = (changes) => plateau(bytes, feeds, { ...settings, kept: row.kept, ...changes });
  const contenders = {
    plateau: await onPlateau(),
    ...(withOtherBuild && { otherBuild: await onPlateau({ entry: OTHER_BUILD }) }),
    ...(settings.threads > 1 && { oneThread: await onPlateau({ threads: 1 }) }),
    onnxruntime: await onnxruntime(bytes, feeds, settings),
    ...(withLiteRt && { litert: await litert(await read('tflite'), feeds, settings) }),
  };
  if (onlyChecks) return void (await checkOutputs(contenders, row));
  const outputs = row.checkedOn ? contenders.plateau.run() : await checkOutputs(contenders, row);
  if (settings.threads === 1) contenders.peak = await plateau(await read('peak'), peakFeeds(), settings);
  const { plateau: own, ...others } = await timeInTurn(contenders, {
    seconds,
    threads: settings.threads,
    leastRounds: row.leastRounds,
  });
  return {
    kernels: contenders.plateau.session.runtime.kernels,
    figures: {
      milliseconds: own.median,
      realTime: row.speechSeconds && (1000 * row.speechSeconds(outputs)) / own.median,
      ...mapValues(others, ({ ratio }) => ratio),
    },
  };
}
