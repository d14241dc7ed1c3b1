// For work on kernels: best times, which other load on the machine disturbs least, and a profile.
import { readFileSync } from 'node:fs';
import { onnxruntime, plateau } from './contenders.js';
import { modelFile, rowFiles } from './files.js';
import { formatShare, formatTime } from './format.js';
import { multiplyAddsOf } from './multiply-adds.js';
import { gflops, peakFeeds, shareOfPeak } from './peak.js';
import { feedsOf } from './rows.js';
import { timeInTurn } from './timing.js';

const PROFILE_RUNS = 7;

/** Each step's best time over several runs. */
function bestProfile(session, feeds) {
  const runs = Array.from({ length: PROFILE_RUNS }, () => session.profile(feeds));
  return runs[0].map((step, index) => ({
    ...step,
    milliseconds: Math.min(...runs.map((run) => run[index].milliseconds)),
  }));
}

function printProfile(steps, stepCount) {
  const total = steps.reduce((sum, step) => sum + step.milliseconds, 0);
  const print = (entries, count) => {
    for (const { milliseconds, label } of entries
      .toSorted((a, b) => b.milliseconds - a.milliseconds)
      .slice(0, count)) {
      console.log(
        `${formatTime(milliseconds).padStart(10)} ${((100 * milliseconds) / total).toFixed(1).padStart(5)}%  ${label}`,
      );
    }
  };
  const operators = [...new Set(steps.map(({ op }) => op))].map((op) => {
    const own = steps.filter((step) => step.op === op);
    return {
      label: `${op} x${own.length}`,
      milliseconds: own.reduce((sum, step) => sum + step.milliseconds, 0),
    };
  });
  console.log(`By operator (${steps.length} steps, ${formatTime(total)}):`);
  print(operators, 16);
  console.log('Slowest steps:');
  print(
    steps.map((step) => ({ ...step, label: `${step.op} ${step.name} (${step.bytes} bytes)` })),
    stepCount,
  );
}

export async function tune(row, { alone, seconds, top, ...settings }) {
  const files = await rowFiles(row);
  const bytes = readFileSync(files.model);
  const feeds = await feedsOf(row, (key) => readFileSync(files[key]));
  const contenders = { plateau: await plateau(bytes, feeds, { ...settings, kept: row.kept }) };
  if (!alone) contenders.onnxruntime = await onnxruntime(bytes, feeds, settings);
  const multiplyAdds = await multiplyAddsOf(row);
  if (multiplyAdds && settings.threads === 1)
    contenders.peak = await plateau(readFileSync(await modelFile('peak')), peakFeeds(), settings);
  const times = await timeInTurn(contenders, { seconds, leastRounds: row.leastRounds });

  const { session, inputs } = contenders.plateau;
  const { best } = times.plateau;
  const facts = [
    `${row.title}, ${session.runtime.kernels}: best ${formatTime(best)}`,
    multiplyAdds && `${gflops(multiplyAdds, best).toFixed(1)} GFLOP/s`,
    times.peak && `${formatShare(shareOfPeak(multiplyAdds, times.peak.best / best))} of the tile's peak`,
    !alone &&
      `onnxruntime-web ${formatTime(times.onnxruntime.best)}, ${(times.onnxruntime.best / best).toFixed(2)}x`,
    `peak heap ${(session.runtime.memory().peakBytes / 2 ** 20).toFixed(1)} MiB`,
  ];
  console.log(facts.filter(Boolean).join('; '));

  printProfile(bestProfile(session, inputs), top);
}
