import uPlot from 'uplot';
import { formatCount, MIB } from './dom.js';
import type { History } from './workload.js';

const LEAST_RUNS_SHOWN = 20;

const colour =
  (name: string, alpha = '') =>
  (): string =>
    getComputedStyle(document.body).getPropertyValue(name).trim() + alpha;

/** Returns the function that draws a history. */
export function createChart(
  container: HTMLElement,
): (history: Pick<History, 'runs' | 'peak' | 'live' | 'heapBytes'>) => void {
  const size = (): { width: number; height: number } => ({
    width: container.clientWidth,
    height: container.clientHeight,
  });
  const axis = {
    stroke: colour('--muted'),
    grid: { stroke: colour('--line'), width: 1 },
    ticks: { show: false },
  };
  const points = { show: false };
  const options: uPlot.Options = {
    ...size(),
    padding: [8, 20, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: { time: false, range: (_, first, last) => [first ?? 0, Math.max(last ?? 0, LEAST_RUNS_SHOWN)] },
      y: { range: (_, _least, most) => [0, 1.06 * (most || 1)] },
    },
    axes: [
      { ...axis, size: 22, space: 70, grid: { show: false }, values: (_, runs) => runs.map(formatCount) },
      { ...axis, size: 62, values: (_, sizes) => sizes.map((mebibytes) => `${mebibytes} MiB`) },
    ],
    series: [
      {},
      { points, stroke: colour('--text'), width: 2, dash: [3, 4] },
      { points, stroke: colour('--peak', '99'), width: 1 },
      { points, stroke: colour('--accent'), fill: colour('--accent', '30'), width: 3 },
    ],
  };
  const chart = new uPlot(options, [[], [], [], []], container);
  new ResizeObserver(() => chart.setSize(size())).observe(container);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => chart.redraw());

  return ({ runs, peak, live, heapBytes }) => {
    // One more point carries the heap and the live bytes, as they are now, to the right edge.
    const edge = runs.length ? [Math.max(runs[runs.length - 1] * 1.01, LEAST_RUNS_SHOWN)] : [];
    const x = [...runs, ...edge];
    const inMib = (bytes: number): number => bytes / MIB;
    chart.setData([
      x,
      x.map(() => inMib(heapBytes)),
      [...peak.map(inMib), ...edge.map(() => null)],
      [...live, ...live.slice(-1)].map(inMib),
    ]);
  };
}
