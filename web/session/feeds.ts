// Checks a caller's tensors, and puts them as the wasm asks for them.
import { reasonOf } from '../binary/host.js';
import { checkedDims, checkObject, describe, invalid, tagOf } from '../checks.js';
import {
  bytesOf,
  checkedElements,
  checkLength,
  countOf,
  type Elements,
  type ElementType,
  elementType,
  type NumberArray,
} from '../elements.js';
import type { Feed } from '../engine/wire.js';
import { PlateauError } from '../errors.js';
import type { Context } from '../lifetime/context.js';
import { HeapTensorHandle, HeapView } from '../lifetime/heap-tensor.js';
import type { InputShapes, TensorLike } from '../types.js';
import type { Ports } from './signature.js';
import type { Strings } from './strings.js';

/** A valid tensor, whose elements are either `data` or at `address` in `heap`. */
export interface Checked {
  type: ElementType;
  dims: readonly number[];
  data: Elements | undefined;
  address: number | undefined;
  heap: HeapTensorHandle | undefined;
}

export type CheckedFeed = Feed & { heap?: HeapTensorHandle };

/** A Node Buffer or a DataView stands for the bytes of any type, at any alignment. */
const isRawBytes = (data: unknown): data is ArrayBufferView =>
  ArrayBuffer.isView(data) && ('readFloatLE' in data || tagOf(data) === 'DataView');

/** `isWritten` is for a tensor that must be used where it is. */
export function checkedTensor(
  context: Context | undefined,
  value: unknown,
  what: string,
  isWritten = false,
): Checked {
  if (value instanceof HeapTensorHandle || value instanceof HeapView) {
    const heap = (value instanceof HeapView ? value.whole : value) as HeapTensorHandle;
    if (heap.disposed) throw new PlateauError('DISPOSED', `${what} is a heap tensor that has been disposed.`);
    if (heap.context !== context)
      throw invalid(`${what} is a heap tensor of another runtime. Pass its copy().`);
    const { type, address, dims } = heap.placed;
    return { type, dims: value === heap ? dims : value.dims, data: undefined, address, heap };
  }
  if (typeof value !== 'object' || value === null || !('dims' in value))
    throw invalid(
      `${what} must be a tensor, as from new Tensor(type, data, dims), but got ${describe(value)}.`,
    );
  const tensor = value as TensorLike;
  const type = elementType(tensor.type, what);
  const dims = checkedDims(tensor.dims, what);
  let given: unknown;
  try {
    given = tensor.data;
  } catch (cause) {
    throw new PlateauError('INVALID_INPUT', `${what} has no data: ${reasonOf(cause)}.`, { cause });
  }
  const isTyped = (given as NumberArray | undefined)?.[Symbol.toStringTag] === type.arrayName;
  if (!isTyped && !isWritten && isRawBytes(given) && given.byteLength === countOf(dims) * type.size)
    given = new type.Array(new Uint8Array(bytesOf(given)).buffer);
  const data = checkedElements(type, given, what);
  checkLength(data, dims, what);
  return { type, dims, data, address: undefined, heap: undefined };
}

export interface FeedReader {
  context: Context;
  inputs: Ports;
  /** Numbers the strings of this call. */
  strings: () => Strings;
}

/** By input. With `allowsDims`, a value may be dims alone. */
export function readFeeds(
  reader: FeedReader,
  values: InputShapes,
  what: string,
  allowsDims: boolean,
): (CheckedFeed | undefined)[] {
  checkObject(values, what);
  const feeds: (CheckedFeed | undefined)[] = [];
  for (const name of Object.keys(values)) {
    const index = reader.inputs.indexOf(name);
    const label = reader.inputs.labels[index];
    const value = values[name];
    if (value === undefined) continue;
    if (allowsDims && Array.isArray(value)) {
      feeds[index] = { dims: checkedDims(value, label) };
      continue;
    }
    const tensor = checkedTensor(reader.context, value, label);
    if (tensor.type.name === 'string') tensor.data = reader.strings().encode(tensor.data as string[]);
    feeds[index] = tensor as CheckedFeed;
  }
  return feeds;
}

export function elementsOf(context: Context, tensor: Checked): Elements {
  return tensor.data ?? context.engine.host.view(tensor.type, tensor.address as number, countOf(tensor.dims));
}
