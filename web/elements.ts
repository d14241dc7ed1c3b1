// The element types, and the arrays that hold them.
import { describe, invalid, showDims } from './checks.js';
import { PlateauError } from './errors.js';
import type { DataType, TensorData } from './tensor-types.js';

export type NumberArray = TensorData[Exclude<DataType, 'string'>];
export type Elements = TensorData[DataType];

export interface ElementType {
  name: DataType;
  /** ONNX's number for it. */
  code: number;
  /** Bytes per element in the heap. */
  size: number;
  /** How the heap holds it. A string is an index. */
  Array: {
    new (lengthOrElements: number | NumberArray): NumberArray;
    new (buffer: ArrayBufferLike, at?: number, length?: number): NumberArray;
  };
  arrayName: string;
}

const ARRAYS = {
  float32: Float32Array,
  uint8: Uint8Array,
  int8: Int8Array,
  uint16: Uint16Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  string: Uint32Array,
  bool: Uint8Array,
  float16: Uint16Array,
  float64: Float64Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
};

/** In ONNX's order, which starts at 1. */
export const ELEMENT_TYPES: readonly ElementType[] = Object.entries(ARRAYS).map(([name, Array], index) => ({
  name: name as DataType,
  code: index + 1,
  size: Array.BYTES_PER_ELEMENT,
  Array,
  arrayName: Array.name,
}));

/** Only an updatable weight has this type. A caller's tensors cannot. */
export const BFLOAT16: ElementType = { ...ELEMENT_TYPES[9], name: 'bfloat16' as DataType, code: 16 };

const byName = new Map<unknown, ElementType>(ELEMENT_TYPES.map((type) => [type.name, type]));

export const isDataType = (name: string): name is DataType => byName.has(name);

export function elementType(name: unknown, what: string): ElementType {
  const type = byName.get(name);
  if (type) return type;
  throw invalid(`${what} has the type ${describe(name)}, which is none of ${[...byName.keys()].join(', ')}.`);
}

export function countOf(dims: readonly number[]): number {
  let count = 1;
  for (let axis = 0; axis < dims.length; axis++) count *= dims[axis];
  return count;
}

export const bytesOf = (view: ArrayBufferView): Uint8Array =>
  new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

/** Whether the buffer was transferred away. Few engines have `detached`, but all refuse a view of one. */
export function isDetached(buffer: ArrayBufferLike): boolean {
  try {
    new Uint8Array(buffer, 0, 0);
    return false;
  } catch {
    return true;
  }
}

/**
 * Frees a buffer now, by sending it to a port that is closed. The garbage collector might not come for it for
 * a long time, and in an idle worker never does.
 */
export function discard({ buffer }: ArrayBufferView): void {
  if (typeof MessageChannel === 'undefined' || buffer.byteLength === 0) return;
  const { port1, port2 } = new MessageChannel();
  port2.close();
  port1.postMessage(null, [buffer]);
  port1.close();
}

/** Turns the engine's refusal of a large array into an error of ours. */
export function allocating<T>(allocate: () => T): T {
  try {
    return allocate();
  } catch (cause) {
    throw new PlateauError('OUT_OF_MEMORY', 'JavaScript has no room for an array of this size.', { cause });
  }
}

/** `data` as the array that `type` calls for, without a copy. */
export function checkedElements(type: ElementType, data: unknown, what: string): Elements {
  if (type.name === 'string') {
    if (Array.isArray(data) && data.findIndex((item) => typeof item !== 'string') < 0)
      return data as string[];
    throw invalid(`${what} is string, so its data must be an array of strings, but got ${describe(data)}.`);
  }
  if (ArrayBuffer.isView(data)) {
    const tag = (data as NumberArray)[Symbol.toStringTag] as string;
    if (data.byteLength === 0 && isDetached(data.buffer))
      throw invalid(`${what} has a detached buffer: it was transferred elsewhere. Transfer a copy instead.`);
    if (tag === type.arrayName) return data as NumberArray;
    if (type.name === (tag === 'Float16Array' ? 'float16' : tag === 'Uint8ClampedArray' && 'uint8'))
      return new type.Array(data.buffer, data.byteOffset, data.byteLength / type.size);
  }
  throw invalid(`${what} is ${type.name}, so its data must be ${type.arrayName}, but got ${describe(data)}.`);
}

export function checkLength(data: Elements, dims: readonly number[], what: string): void {
  const count = countOf(dims);
  if (data.length !== count)
    throw invalid(
      `${what} has dims ${showDims(dims)}, which need ${count} elements, but has ${data.length}.`,
    );
}
