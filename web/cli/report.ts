// What a command has to say, and the pieces of its text.
import type { Feeds } from '../types.js';

export interface Report {
  /** A function, as it may hold every element of every output. */
  json: () => unknown;
  lines: string[];
  exitCode?: number;
}

/** Names come from a model's file, and must not steer the terminal. */
export const printable = (text: string): string =>
  text.replace(
    /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

export const showCount = (count: number): string => count.toLocaleString('en-US');

export const showBytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(2)} MiB`;

export const showMilliseconds = (time: number): string => `${time.toFixed(time < 10 ? 3 : 1)} ms`;

export const showType = ({ type, dims }: { type: string; dims: readonly unknown[] | null }): string =>
  `${type} ${dims ? `[${dims.map((dim) => dim ?? '?').join(', ')}]` : 'of any rank'}`;

export const shapesOf = (feeds: Feeds): Record<string, readonly number[]> =>
  Object.fromEntries(Object.entries(feeds).map(([name, { dims }]) => [name, dims]));

/** Indented lines. The first `textColumns` are aligned left, and the figures after them right. */
export function table(rows: string[][], textColumns = Infinity): string[] {
  const widths: number[] = [];
  for (const row of rows)
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  const pad = (cell: string, column: number): string =>
    column < textColumns ? cell.padEnd(widths[column]) : cell.padStart(widths[column]);
  return rows.map((row) => `  ${row.map(pad).join('  ')}`.trimEnd());
}
