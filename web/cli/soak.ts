import { readFileSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Tensor } from '../tensor.js';
import type { Feeds, MemoryStats, Session } from '../types.js';
import type { Command } from './arguments.js';
import { loadWithFeeds } from './made-up.js';
import { printable, type Report, shapesOf, showCount, table } from './report.js';

const DEFAULT_RUNS = 10_000;
const INTERRUPTED = 130;
const FIGURES: (keyof MemoryStats)[] = [
  'heapBytes',
  'usedBytes',
  'largestFreeBytes',
  'runBytes',
  'allocations',
];

// Relative to dist/cli.js.
const packaged = (file: string): URL => new URL(`../models/${file}`, import.meta.url);

function sampleDigit(): { label: number; image: Tensor<'float32'>; picture: string[] } {
  const samples: { label: number; pixels: string[] }[] = JSON.parse(
    readFileSync(packaged('digit-samples.json'), 'utf8'),
  );
  const { label, pixels } = samples[7];
  const rows = pixels.map((row) => [...Buffer.from(row, 'hex')].map((pixel) => pixel / 255));
  // A character is about twice as tall as it is wide.
  const picture = rows
    .filter((_, y) => y % 2 === 0)
    .map((row) =>
      row
        .map((ink) => ' .+#'[Math.round(3 * ink)])
        .join('')
        .trimEnd(),
    );
  return {
    label,
    image: new Tensor('float32', rows.flat(), [1, 1, 28, 28]),
    picture: picture.filter(Boolean),
  };
}

function classify(session: Session, feeds: Feeds): { digit: number; probability: number } {
  const { data } = session.run<{ probabilities: 'float32' }>(feeds).probabilities;
  const probability = Math.max(...data);
  return { digit: data.indexOf(probability), probability };
}

/** Shows progress on stderr, and stops early at Ctrl-C. Returns the runs done. */
async function repeat(session: Session, feeds: Feeds, runs: number): Promise<number> {
  const { isTTY } = process.stderr;
  let interrupted = false;
  const interrupt = (): boolean => (interrupted = true);
  process.on('SIGINT', interrupt);
  const start = performance.now();
  let shown = start;
  let done = 0;
  while (done < runs && !interrupted) {
    const pause = performance.now() + 100;
    do session.run(feeds);
    while (++done < runs && performance.now() < pause);
    await nextTurn();
    const now = performance.now();
    // A log gets a line now and then, where a terminal has its one line rewritten.
    if (!isTTY && now - shown < 2000) continue;
    shown = now;
    const left = Math.ceil(((runs - done) * (now - start)) / done / 1000);
    const line = `${showCount(done)} of ${showCount(runs)} runs, ${showCount(session.runtime.memory().usedBytes)} bytes used, ${left} s left`;
    process.stderr.write(isTTY ? `\r\x1b[K${line} (Ctrl-C stops)` : `${line}\n`);
  }
  if (isTTY) process.stderr.write('\r\x1b[K');
  process.off('SIGINT', interrupt);
  return done;
}

export async function soak(command: Command): Promise<Report> {
  const model = command.model || packaged('digits.onnx').href;
  const sample =
    command.model || command.inputs.length > 0 || command.shapes.size > 0 ? undefined : sampleDigit();
  const { session, feeds, lines } = await loadWithFeeds(
    { ...command, model },
    sample && { image: sample.image },
  );
  const answer = sample && { label: sample.label, ...classify(session, feeds) };
  if (answer) {
    const sureness = `${(100 * answer.probability).toFixed(1)}%`;
    lines.unshift(
      ...sample.picture,
      `The embedded model reads this ${answer.label} as a ${answer.digit} (${sureness}).`,
      '',
    );
  }
  // The inputs are shown before the wait.
  if (!command.json) console.log(lines.map(printable).join('\n'));

  const wanted = command.runs ?? DEFAULT_RUNS;
  const before = session.runtime.memory();
  const start = performance.now();
  const runs = await repeat(session, feeds, wanted);
  const seconds = (performance.now() - start) / 1000;
  const after = session.runtime.memory();
  session.dispose();

  const flat = FIGURES.every((figure) => before[figure] === after[figure]);
  const rows = FIGURES.map((figure) => [figure, showCount(before[figure]), showCount(after[figure])]);
  return {
    json: () => ({ ...answer, shapes: shapesOf(feeds), runs, seconds, before, after, flat }),
    lines: [
      `${showCount(runs)} runs in ${seconds.toFixed(1)} s`,
      ...table([['', 'before', 'after'], ...rows], 1),
      flat ? 'The heap is as it was, to the byte.' : 'The heap has drifted.',
    ],
    exitCode: !flat ? 1 : runs < wanted ? INTERRUPTED : 0,
  };
}
