// JavaScript's view of the heap, and its answers to what the wasm asks during a call. No answer may throw,
// since an exception from JavaScript would skip the C++ destructors: callers check their arguments first.
import {
  allocating,
  BFLOAT16,
  countOf,
  ELEMENT_TYPES,
  type ElementType,
  type NumberArray,
} from '../elements.js';
import { FeedFields, FeedKindNumbers, type Imports, TensorFields } from './generated/protocol.js';
import { applyText } from './text-functions.js';
import { decodeText } from './text.js';
import type { Answer, Feed, Message, Placed, Request } from './wire.js';

/** The files of a load or a weight update, by number. Neither method throws. */
export interface Files {
  size(file: number): number;
  /** False if the bytes cannot be had. */
  read(file: number, offset: number, into: Uint8Array): boolean;
}

/** Longer than any name, and shorter than the longest string that an engine allows. */
const MAX_TEXT_BYTES = 2 ** 27;

/** Below this, making a view to copy from costs more than it saves. */
const LEAST_UNZEROED_BYTES = 8192;

export const now = (): number => (typeof performance === 'undefined' ? Date.now() : performance.now());

export class Host implements Imports {
  readonly bytes: Uint8Array;
  /** The whole heap as each element type, by code. */
  readonly #views: NumberArray[] = [];
  readonly #doubles: Float64Array;
  readonly now = now;
  /** The run in progress, which is request number 0. */
  running: Request | undefined;
  message: Message | undefined;
  files: Files | undefined;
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
    if (!from.strides && count * type.size < LEAST_UNZEROED_BYTES)
      return allocating(() => this.#views[type.code].slice(first, first + count));
    // Unlike `slice`, this does not fill the new array with zeros first.
    if (!from.strides) return allocating(() => new type.Array(this.view(type, address, count)));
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

  /** Values are taken from the end, so they are stored in reverse. */
  take(): number {
    return this.message?.values.pop() as number;
  }

  takeBytes(to: number): void {
    this.bytes.set(this.message?.values.pop() as Uint8Array, to);
  }

  put(value: number): void {
    this.reply.push(value);
  }

  putText(from: number, length: number): void {
    this.reply.push(decodeText(this.bytes.subarray(from, from + Math.min(length, MAX_TEXT_BYTES))));
  }

  putTensor(from: number): void {
    const fields = this.#doubles;
    const at = from / Float64Array.BYTES_PER_ELEMENT;
    const rank = fields[at + TensorFields.rank];
    const code = fields[at + TensorFields.type];
    const dimsAt = at + TensorFields.dimsThenStrides;
    this.reply.push({
      type: code === BFLOAT16.code ? BFLOAT16 : ELEMENT_TYPES[code - 1],
      address: fields[at + TensorFields.address],
      dims: this.#numbersAt(dimsAt, rank),
      strides: fields[at + TensorFields.hasStrides] ? this.#numbersAt(dimsAt + rank, rank) : undefined,
    });
  }

  #numbersAt(first: number, count: number): number[] {
    const numbers: number[] = [];
    for (let at = first; at < first + count; at++) numbers.push(this.#doubles[at]);
    return numbers;
  }

  fileSize(file: number): number {
    return this.files?.size(file) ?? 0;
  }

  readFile(file: number, offset: number, to: number, length: number): boolean {
    return this.files?.read(file, offset, this.bytes.subarray(to, to + length)) ?? false;
  }

  applyText(
    number: number,
    from: number,
    count: number,
    parameter: number,
    to: number,
    room: number,
  ): number {
    const { buffer } = this.bytes;
    // The requests of one call number their strings alike.
    const strings = (this.message?.requests[0] ?? this.running)?.strings?.();
    const words = new Uint32Array(buffer, from, count).slice();
    return applyText(number, words, parameter, new Uint32Array(buffer, to, room), strings);
  }

  #request(number: number): Request | undefined {
    return number === 0 ? this.running : this.message?.requests[number - 1];
  }

  /** Fills in a FeedFields, whose zeros mean an absent feed. */
  describeFeed(request: number, input: number, to: number): void {
    const feed = this.#request(request)?.feeds[input];
    if (!feed) return;
    const fields = this.#doubles;
    const at = to / Float64Array.BYTES_PER_ELEMENT;
    const { dims } = feed;
    fields[at + FeedFields.kind] = feed.data
      ? FeedKindNumbers.outside
      : feed.address
        ? FeedKindNumbers.inHeap
        : FeedKindNumbers.shapeOnly;
    fields[at + FeedFields.type] = feed.type?.code ?? 0;
    fields[at + FeedFields.address] = feed.address ?? 0;
    fields[at + FeedFields.rank] = dims.length;
    for (let axis = 0; axis < dims.length; axis++) fields[at + FeedFields.dims + axis] = dims[axis];
  }

  /** Returns how many bools it copied, which the wasm then makes 0 or 1. */
  copyFeed(request: number, input: number, to: number): number {
    const { type, data, dims } = this.#request(request)?.feeds[input] as Required<Feed>;
    const count = countOf(dims);
    // Its buffer may have been detached or resized while the run was paused.
    if (count === 0 || data.length !== count) return 0;
    (this.#views[type.code] as Uint8Array).set(data as Uint8Array, to / type.size);
    return type.name === 'bool' ? count : 0;
  }

  copyFeedPart(request: number, input: number, first: number, count: number, to: number): void {
    const { type, data } = this.#request(request)?.feeds[input] as Required<Feed>;
    if (data.length < first + count) return;
    const part = data.subarray(first, first + count) as Uint8Array;
    (this.#views[type.code] as Uint8Array).set(part, to / type.size);
  }

  wants(request: number, output: number): boolean {
    return this.#request(request)?.wanted?.[output] ?? true;
  }
}
