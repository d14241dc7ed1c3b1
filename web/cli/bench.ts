import type { Feeds, Session } from '../types.js';
import type { Command } from './arguments.js';
import { loadWithFeeds } from './made-up.js';
import { type Report, shapesOf, showBytes, showCount, showMilliseconds, table } from './report.js';

// JavaScript engines optimise wasm code only after it has run for a while.
const WARM_UP_MILLISECONDS = 500;
const DEFAULT_MILLISECONDS = 2000;
const FEWEST_RUNS = 3;

/** Times `runs` runs, or without that as many as fit in `milliseconds`. The times come sorted. */
function timeRuns(session: Session, feeds: Feeds, milliseconds: number, runs?: number): number[] {
  const times: number[] = [];
  const end = performance.now() + milliseconds;
  while (runs ? times.length < runs : times.length < FEWEST_RUNS || performance.now() < end) {
    const start = performance.now();
    session.run(feeds);
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b);
}

function byOperator(
  steps: ReturnType<Session['profile']>,
): { op: string; steps: number; milliseconds: number }[] {
  const totals = new Map<string, { op: string; steps: number; milliseconds: number }>();
  for (const { op, milliseconds } of steps) {
    const total = totals.get(op) ?? { op, steps: 0, milliseconds: 0 };
    totals.set(op, { op, steps: total.steps + 1, milliseconds: total.milliseconds + milliseconds });
  }
  return [...totals.values()].sort((a, b) => b.milliseconds - a.milliseconds);
}

export async function bench(command: Command): Promise<Report> {
  const { session, feeds, lines } = await loadWithFeeds(command);
  timeRuns(session, feeds, WARM_UP_MILLISECONDS);
  const times = timeRuns(session, feeds, DEFAULT_MILLISECONDS, command.runs);
  const milliseconds = {
    best: times[0],
    median: times[times.length >> 1],
    p90: times[Math.floor(times.length * 0.9)],
  };
  const profile = session.profile(feeds);
  const { kernels, threads } = session.runtime;
  const memory = session.runtime.memory();
  session.dispose();

  const operators = byOperator(profile);
  const total = operators.reduce((sum, operator) => sum + operator.milliseconds, 0) || 1;
  const operatorRows = operators.map(({ op, steps, milliseconds }) => [
    op,
    `${showCount(steps)} ×`,
    showMilliseconds(milliseconds),
    `${((100 * milliseconds) / total).toFixed(1)}%`,
  ]);
  lines.push(
    `Time of ${showCount(times.length)} runs`,
    ...table(
      Object.entries(milliseconds).map(([name, time]) => [name, showMilliseconds(time)]),
      1,
    ),
    `Heap: ${showBytes(memory.heapBytes)}, of which ${showBytes(memory.peakBytes)} used at the peak`,
    'Operators, in one run',
    ...table(operatorRows, 1),
  );
  const json = {
    kernels,
    threads,
    shapes: shapesOf(feeds),
    runs: times.length,
    milliseconds,
    memory,
    operators,
    profile,
  };
  return { json: () => json, lines };
}
