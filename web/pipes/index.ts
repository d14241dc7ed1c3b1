// One source, several consumers, one bounded buffer.
import { PlateauError } from '../errors.js';
import { type Branch, LaneBranch } from './branch.js';
import { type Source, type Split, Splitter } from './splitter.js';

export type { Branch };

export interface PipeOptions<T> {
  /** How many items may wait for slower branches; default 1000. A read that needs more gets LIMIT, and loses nothing. */
  bufferSize?: number;
  /** Called once for each item that was pulled from the source and reached no consumer. */
  onDrop?: (item: T) => void;
}

function check(isValid: boolean, problem: () => string): asserts isValid {
  if (!isValid) throw new PlateauError('INVALID_INPUT', problem());
}

const isIndex = (value: number): boolean => Number.isInteger(value) && value >= 0;

function branches<Item, Value>(
  source: Source<Item>,
  count: number,
  split: Split<Item, Value>,
  { bufferSize = 1000, onDrop }: PipeOptions<Item> = {},
): Branch<Value>[] {
  const isIterable = Symbol.asyncIterator in Object(source) || Symbol.iterator in Object(source);
  check(isIterable, () => "A pipe's source must be iterable or async iterable.");
  check(isIndex(count - 1), () => `A pipe needs a whole number of branches, 1 or more, not ${count}.`);
  check(
    isIndex(bufferSize) || bufferSize === Infinity,
    () => `bufferSize must be a whole number, not ${bufferSize}.`,
  );
  check(onDrop === undefined || typeof onDrop === 'function', () => 'onDrop must be a function.');
  const splitter = new Splitter(source, count, split, bufferSize, onDrop);
  return splitter.lanes.map((lane) => new LaneBranch(splitter, lane));
}

/** Every branch gets every item. */
export function fork<T>(source: Source<T>, count: number, options?: PipeOptions<T>): Branch<T>[] {
  return branches(
    source,
    count,
    (item) => Array.from({ length: count }, (_, index) => [index, item]),
    options,
  );
}

/** Each item goes to the branch whose index `route` returns; null drops it. */
export function demux<T>(
  source: Source<T>,
  count: number,
  route: (item: T) => number | null,
  options?: PipeOptions<T>,
): Branch<T>[] {
  check(typeof route === 'function', () => "demux's route must be a function.");
  const split: Split<T, T> = (item) => {
    const index = route(item);
    if (index === null) return [];
    check(
      isIndex(index) && index < count,
      () => `route must return null or 0 to ${count - 1}, not ${String(index)}.`,
    );
    return [[index, item]];
  };
  return branches(source, count, split, options);
}

/** Each item is a list of `count` values, one for each branch. */
export function unzip<T>(
  source: Source<readonly T[]>,
  count: number,
  options?: PipeOptions<readonly T[]>,
): Branch<T>[] {
  const split: Split<readonly T[], T> = (item) => {
    check(
      item?.length === count,
      () => `unzip needs lists of ${count} values, and got ${item?.length ?? 'no list'}.`,
    );
    return Array.from(item, (value, index) => [index, value]);
  };
  return branches(source, count, split, options);
}
