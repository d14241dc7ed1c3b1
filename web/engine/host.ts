// JavaScript's view of the heap, and what the wasm may ask of it during a call; bindings/host.cpp is the
// other side. No answer may throw, since that would skip destructors in wasm: callers validate first.
import { allocating, countOf, ELEMENT_TYPES, type ElementType, type NumberArray } from '../elements.js';
import { decodeText } from './text.js';

/** A tensor in the heap. */
export interface Placed {
  type: ElementType;
  address: number;
  dims: number[];
  /** Absent where it is dense. A stream's state has the strides of its capacity. */
  strides?: number[];
}

export type Answer = number | string | Placed;

/** An input: dims alone, elements to copy in, or elements at an address of the heap. */
export interface Feed {
  dims: readonly number[];
  type?: ElementType;
  data?: NumberArray;
  address?: number;
}

export interface Request {
  /** By input. */
  feeds: (Feed | undefined)[];
  /** By output. Default: all. */
  wanted?: readonly boolean[];
}

/** What a binding takes besides its arguments. */
export interface Message {
  /** A text is its length and then its bytes. */
  values?: (number | Uint8Array)[];
  /** From slot 1 on: a stream's values (or any lone request), its capacities, and a workload's cases. */
  requests?: (Request | undefined)[];
}

// Feed::Kind in src/runtime/request.h.
const [SHAPE_ONLY, OUTSIDE, IN_HEAP] = [1, 2, 3];

/** Longer than any name, and shorter than the longest string that an engine allows. */
const MAX_TEXT_BYTES = 2 ** 27;

export const now = (): number => (typeof performance === 'undefined' ? Date.now() : performance.now());

export class Host {
  readonly bytes: Uint8Array;
  /** The whole heap as each element type, by code. */
  readonly #views: NumberArray[] = [];
  readonly #doubles: Float64Array;
  readonly now = now;
  /** Slot 0. */
  running: Request | undefined;
  message: Message | undefined;
  files: readonly Uint8Array[] = [];
  reply: Answer[] = [];

  constructor(buffer: ArrayBufferLike) {
    this.bytes = new Uint8Array(buffer);
    this.#doubles = new Float64Array(buffer);
    for (const type of ELEMENT_TYPES) this.#views[type.code] = new type.Array(buffer);
  }

  view(type: ElementType, address: number, count: number): NumberArray {
    return new type.Array(this.bytes.buffer, address, count);
  }

  copyOut(from: Placed): NumberArray {
    const { type, address, dims } = from;
    const first = address / type.size;
    const count = countOf(dims);
    if (!from.strides) return allocating(() => this.#views[type.code].slice(first, first + count));
    return this.copyTo(
      from,
      allocating(() => new type.Array(count)),
    );
  }

  copyTo({ type, address, dims, strides }: Placed, to: NumberArray): NumberArray {
    let outer = strides?.length ?? 0;
    let row = outer > 0 ? 1 : to.length;
    while (strides && outer > 0 && (dims[outer - 1] === 1 || strides[outer - 1] === row))
      row *= dims[--outer];
    for (let at = 0; at < to.length; at += row) {
      let first = address / type.size;
      for (
        let axis = outer - 1, rest = at / row;
        strides && axis >= 0;
        rest = Math.floor(rest / dims[axis--])
      )
        first += (rest % dims[axis]) * strides[axis];
      (to as Uint8Array).set(this.#views[type.code].subarray(first, first + row) as Uint8Array, at);
    }
    return to;
  }

  /** Values are taken from the end, so Engine reverses them. */
  take(): number {
    return this.message?.values?.pop() as number;
  }

  takeBytes(to: number): void {
    this.bytes.set(this.message?.values?.pop() as Uint8Array, to);
  }

  put(value: number): void {
    this.reply.push(value);
  }

  putText(from: number, length: number): void {
    this.reply.push(decodeText(this.bytes.subarray(from, from + Math.min(length, MAX_TEXT_BYTES))));
  }

  /** Reads a TensorFields. */
  putTensor(from: number): void {
    const fields = this.#doubles;
    const at = from / Float64Array.BYTES_PER_ELEMENT;
    const rank = fields[at + 2];
    this.reply.push({
      type: ELEMENT_TYPES[fields[at] - 1],
      address: fields[at + 1],
      dims: this.#numbersAt(at + 4, rank),
      strides: fields[at + 3] ? this.#numbersAt(at + 4 + rank, rank) : undefined,
    });
  }

  #numbersAt(first: number, count: number): number[] {
    const numbers: number[] = [];
    for (let at = first; at < first + count; at++) numbers.push(this.#doubles[at]);
    return numbers;
  }

  fileSize(file: number): number {
    return this.files[file]?.length ?? 0;
  }

  readFile(file: number, offset: number, to: number, length: number): void {
    if (this.fileSize(file) > 0) this.bytes.set(this.files[file].subarray(offset, offset + length), to);
  }

  #request(slot: number): Request | undefined {
    return slot === 0 ? this.running : this.message?.requests?.[slot - 1];
  }

  /** Fills in a FeedFields, whose zeros mean an absent feed. */
  describeFeed(slot: number, input: number, to: number): void {
    const feed = this.#request(slot)?.feeds[input];
    if (!feed) return;
    const fields = this.#doubles;
    let at = to / Float64Array.BYTES_PER_ELEMENT;
    fields[at++] = feed.data ? OUTSIDE : feed.address ? IN_HEAP : SHAPE_ONLY;
    fields[at++] = feed.type?.code ?? 0;
    fields[at++] = feed.address ?? 0;
    fields[at++] = feed.dims.length;
    for (const dim of feed.dims) fields[at++] = dim;
  }

  copyFeed(slot: number, input: number, to: number): void {
    const { type, data, dims } = this.#request(slot)?.feeds[input] as Required<Feed>;
    const count = countOf(dims);
    // Its buffer may have been detached or resized while the run was paused.
    if (count === 0 || data.length !== count) return;
    (this.#views[type.code] as Uint8Array).set(data as Uint8Array, to / type.size);
    if (type.name !== 'bool') return;
    for (let at = to; at < to + count; at++) if (this.bytes[at] > 1) this.bytes[at] = 1;
  }

  wants(slot: number, output: number): boolean {
    return this.#request(slot)?.wanted?.[output] ?? true;
  }
}
