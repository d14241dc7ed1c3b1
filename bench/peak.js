// The float32 tile's peak, and how near the rows come to it.
import { random } from '../tests/support/random.js';
import { figure, formatShare, table } from './format.js';
import { ROWS } from './rows.js';
import { median } from './timing.js';

/** A chain of products by one square matrix: whole tiles, operands that stay in the cache, and next to no copying. */
export const PEAK = { rows: 48, width: 192, products: 32 };
const PEAK_MULTIPLY_ADDS = PEAK.products * PEAK.rows * PEAK.width ** 2;

export const peakFeeds = () => ({ x0: random(7).f32([PEAK.rows, PEAK.width]) });

export const gflops = (multiplyAdds, milliseconds) => (2 * multiplyAdds) / milliseconds / 1e6;

/** `ratio` is the chain's time over the row's. */
export const shareOfPeak = (multiplyAdds, ratio) => (multiplyAdds / PEAK_MULTIPLY_ADDS) * ratio;

const hasPeak = (figures) => figures?.peak && figures.multiplyAdds;

/** `speed` has the saved columns, by heading. */
export function peakTable(speed) {
  const headings = Object.keys(speed).filter((heading) => Object.values(speed[heading].rows).some(hasPeak));
  const columns = headings.map((heading) => speed[heading].rows);
  const peakOf = (rows) =>
    median(
      Object.values(rows)
        .filter(hasPeak)
        .map(({ peak, milliseconds }) => gflops(PEAK_MULTIPLY_ADDS, peak * milliseconds)),
    );
  const cell = ({ multiplyAdds, milliseconds, peak }) =>
    `${figure(gflops(multiplyAdds, milliseconds))} (${formatShare(shareOfPeak(multiplyAdds, peak))})`;
  const lines = ROWS.flatMap(({ id, title }) => {
    const figures = columns.map((rows) => rows[id]);
    const counted = figures.find(hasPeak);
    if (!counted) return [];
    return [
      [title, figure(counted.multiplyAdds / 1e6), ...figures.map((own) => (hasPeak(own) ? cell(own) : ''))],
    ];
  });
  return table(
    ['work', 'million multiply-adds', ...headings],
    [["**The tile's peak**", '', ...columns.map((rows) => `**${figure(peakOf(rows))}**`)], ...lines],
  );
}
