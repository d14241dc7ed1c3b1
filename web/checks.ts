// Checks on what callers pass, and the words for what they got wrong.
import { PlateauError } from './errors.js';

// As in src/core/limits.h.
const MAX_RANK = 10;
const MAX_ELEMENTS = 2 ** 31 - 1;

export const invalid = (message: string): PlateauError => new PlateauError('INVALID_INPUT', message);

/** "Blob", "URL" and so on. Unlike instanceof, it knows values from another realm. */
export const tagOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);

export function describe(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.slice(0, 80));
  if (Object(value) !== value) return typeof value === 'bigint' ? `${value}n` : String(value);
  const tag = tagOf(value);
  return `${/^[AEIO]/.test(tag) ? 'an' : 'a'} ${tag}`;
}

export const showDims = (dims: readonly unknown[]): string => `[${dims.map(describe).join(', ')}]`;

export function showNames(names: readonly string[]): string {
  const shown = names.slice(0, 20).map((name) => `'${name}'`);
  const more = names.length - shown.length;
  return (shown.join(', ') || 'none') + (more > 0 ? ` and ${more} more` : '');
}

export const sameDims = (a: readonly number[], b: readonly number[]): boolean =>
  a.length === b.length && a.every((dim, axis) => dim === b[axis]);

/** For options, and for maps of names to values. */
export function checkObject(value: unknown, what: string): void {
  if (Object.prototype.toString.call(value) !== '[object Object]')
    throw invalid(`${what} must be a plain object, but got ${describe(value)}.`);
}

export function checkFunction(value: unknown, what: string): void {
  if (value !== undefined && typeof value !== 'function')
    throw invalid(`${what} must be a function, but got ${describe(value)}.`);
}

export function checkCount(value: unknown, what: string): void {
  if (value !== undefined && !(typeof value === 'number' && value >= 0))
    throw invalid(`${what} must be a number from 0 up, but got ${describe(value)}.`);
}

export function checkWhole(value: unknown, what: string, least: number): void {
  if (value !== undefined && !(Number.isSafeInteger(value) && (value as number) >= least))
    throw invalid(`${what} must be a whole number from ${least} up, but got ${describe(value)}.`);
}

export function checkNames(names: unknown, what: string): void {
  if (!Array.isArray(names) || !Array.from(names).every((name) => typeof name === 'string'))
    throw invalid(`${what} must be an array of names, but got ${describe(names)}.`);
}

/** A copy of valid dims. */
export function checkedDims(dims: unknown, what: string): number[] {
  if (!Array.isArray(dims)) throw invalid(`${what} needs an array for dims, but got ${describe(dims)}.`);
  if (dims.length > MAX_RANK)
    throw new PlateauError('LIMIT', `${what} has rank ${dims.length}, and the most is ${MAX_RANK}.`);
  const copy = dims.slice() as number[];
  let bound = 1;
  for (const dim of copy) {
    if (!Number.isInteger(dim) || dim < 0)
      throw invalid(`${what} has dims ${showDims(copy)}, but each must be a whole number from 0 up.`);
    bound *= dim || 1;
  }
  if (bound > MAX_ELEMENTS) {
    const message = `${what} has dims ${showDims(copy)}, but a tensor has at most ${MAX_ELEMENTS} elements.`;
    throw new PlateauError('LIMIT', message);
  }
  return copy;
}
