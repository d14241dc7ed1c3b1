// What a command has to say, and the pieces of its text.
import type { Feeds } from '../types.js';

export interface Report {
  /** A function, as it may hold every element of every output. */
  json: () => unknown;
  lines: string[];
  exitCode?: number;
}

/**
 * Escapes the characters that would steer a terminal or reorder a line, as names come from a model's
 * file. The escapes are JSON's, so JSON stays valid and keeps its meaning.
 */
export const printable = (text: string): string =>
  text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

export const showJson = (value: unknown): string => printable(JSON.stringify(value));

export const showCount = (count: number): string => count.toLocaleString('en-US');

export const showBytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(2)} MiB`;

export const showMilliseconds = (time: number): string => `${time.toFixed(time < 10 ? 3 : 1)} ms`;

export const showType = ({ type, dims }: { type: string; dims: readonly unknown[] | null }): string =>
  `${type} ${dims ? `[${dims.map((dim) => dim ?? '?').join(', ')}]` : 'of any rank'}`;

export const shapesOf = (feeds: Feeds): Record<string, readonly number[]> =>
  Object.fromEntries(Object.entries(feeds).map(([name, { dims }]) => [name, dims]));

const FEWEST_GROUPED = 3;

/** Stands for names that differ only in their numbers: "past.{0..29}.key". */
function groupName(names: string[]): string {
  const split = names.map((name) => name.split(/(\d+)/));
  const parts = split[0].map((first, at) => {
    const values = [...new Set(split.map((each) => each[at]))];
    if (values.length === 1) return first;
    const isRange = values.every((value, index) => Number(value) === Number(first) + index);
    return isRange ? `{${first}..${values.at(-1)}}` : '*';
  });
  return `${parts.join('')} (${names.length})`;
}

/** Makes one row of those that differ only in the numbers within their first cell. */
export function grouped(rows: string[][]): string[][] {
  const keys = rows.map(([name, ...rest]) => JSON.stringify([name.split(/\d+/), rest]));
  const groups = new Map(keys.map((key): [string, string[][]] => [key, []]));
  rows.forEach((row, index) => groups.get(keys[index])?.push(row));
  return rows.flatMap((row, index) => {
    const group = groups.get(keys[index]) ?? [];
    if (group.length < FEWEST_GROUPED) return [row];
    return row === group[0] ? [[groupName(group.map(([name]) => name)), ...row.slice(1)]] : [];
  });
}

/** Indented lines. The first `textColumns` are aligned left, and the figures after them right. */
export function table(rows: string[][], textColumns = Infinity): string[] {
  const widths: number[] = [];
  for (const row of rows)
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  const pad = (cell: string, column: number): string =>
    column < textColumns ? cell.padEnd(widths[column]) : cell.padStart(widths[column]);
  return rows.map((row) => `  ${row.map(pad).join('  ')}`.trimEnd());
}
