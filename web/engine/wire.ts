// How each of the basic types of bindings/protocol.mjs crosses the boundary. bindings/wire.h is the other side.
import type { ElementType, NumberArray } from '../elements.js';
import { encodeText } from './text.js';

/** A tensor in the heap. */
export interface Placed {
  type: ElementType;
  address: number;
  dims: number[];
  /** Absent where it is dense. A stream's state has the strides of its capacity. */
  strides?: number[];
}

/** An input: dims alone, elements to copy in, or elements at an address of the heap. */
export interface Feed {
  dims: readonly number[];
  type?: ElementType;
  data?: NumberArray;
  address?: number;
}

/** Between texts and the numbers that string tensors hold. A text that is new gets the next number. */
export interface StringNumbers {
  encode(texts: readonly string[]): Uint32Array;
  decode(numbers: Uint32Array): string[];
}

export interface Request {
  /** By input. */
  feeds: (Feed | undefined)[];
  /** By output. Default: all. */
  wanted?: readonly boolean[];
  strings?(): StringNumbers;
}

/** What a call takes. */
export interface Message {
  values: (number | Uint8Array)[];
  requests: Request[];
}

export type Answer = number | string | Placed;

/** What a call gave, and how much of it has been read. */
export interface Reply {
  values: Answer[];
  next: number;
}

export type Read<T> = (from: Reply) => T;
export type Write<T> = (to: Message, value: T) => void;

/** What the generated calls need of an engine. */
export interface Line<Bindings> {
  readonly bindings: Bindings;
  /** Returns a binding's result, or throws its failure. */
  check(result: number): number;
  /** Lets the wasm take `taken` while `call` runs. */
  send<T>(write: Write<T>, taken: T, call: () => number): number;
  /** Reads what the last call gave. */
  read<T>(read: Read<T>): T;
  readEach<T>(read: Read<T>): T[];
}

export const readNumber: Read<number> = (from) => from.values[from.next++] as number;
export const readFlag: Read<boolean> = (from) => readNumber(from) !== 0;
export const readText: Read<string> = (from) => from.values[from.next++] as string;
export const readTensor: Read<Placed> = (from) => from.values[from.next++] as Placed;
export const readShape: Read<number[]> = (from) => readList(readNumber)(from);

export function readList<T>(readItem: Read<T>): Read<T[]> {
  return (from) => Array.from({ length: readNumber(from) }, () => readItem(from));
}

export function readOptional<T>(readItem: Read<T>): Read<T | undefined> {
  return (from) => (readFlag(from) ? readItem(from) : undefined);
}

export const writeNumber: Write<number> = (to, value) => void to.values.push(value);
export const writeFlag: Write<boolean> = (to, value) => writeNumber(to, +value);
export const writeShape: Write<number[]> = (to, value) => writeList(writeNumber)(to, value);
export const writeRequest: Write<Request> = (to, value) => writeNumber(to, to.requests.push(value));

export const writeText: Write<string> = (to, value) => {
  const bytes = encodeText(value);
  to.values.push(bytes.length, bytes);
};

export function writeList<T>(writeItem: Write<T>): Write<T[]> {
  return (to, items) => {
    writeNumber(to, items.length);
    for (const item of items) writeItem(to, item);
  };
}

export function writeOptional<T>(writeItem: Write<T>): Write<T | undefined> {
  return (to, value) => {
    writeFlag(to, value !== undefined);
    if (value !== undefined) writeItem(to, value);
  };
}
