// Brings numbers to the type that an input has, where they fit it.
import { describe, invalid } from '../checks.js';
import { isDataType } from '../elements.js';
import { PlateauError } from '../errors.js';
import { halfValue } from '../half.js';
import { Tensor } from '../tensor.js';
import type { DataType } from '../types.js';

export type Value = number | bigint | string;

/** The least magnitude that rounds to infinity. */
const OVERFLOWS_AT: Record<string, number> = { float16: 65520, float32: 2 ** 128 - 2 ** 103 };

/** An element, with float16's bits turned into a number. */
export const valueAt = ({ type, data }: Tensor, index: number): Value =>
  type === 'float16' ? halfValue(data[index] as number) : data[index];

/** The first `count` elements. */
export const valuesOf = (tensor: Tensor, count = Infinity): Value[] =>
  Array.from({ length: Math.min(count, tensor.data.length) }, (_, index) => valueAt(tensor, index));

/** What a Tensor would take, but only by changing it into something else. Rounding a float is allowed. */
function isLost(value: unknown, type: string): boolean {
  if (typeof value !== 'number' && typeof value !== 'bigint') return false;
  const number = Number(value);
  if (type === 'bool') return number !== 0 && number !== 1;
  return Number.isFinite(number) && Math.abs(number) >= OVERFLOWS_AT[type];
}

export function tensorOf(type: string, values: unknown[], dims: readonly number[], what: string): Tensor {
  const lost = values.findIndex((value) => isLost(value, type));
  if (lost >= 0)
    throw invalid(`${what} is ${type}, which cannot hold ${describe(values[lost])} (element ${lost}).`);
  try {
    return new Tensor(type as DataType, values as number[], dims);
  } catch (error) {
    if (!(error instanceof PlateauError)) throw error;
    throw new PlateauError(
      error.code,
      error.message.replace('The tensor', () => what),
    );
  }
}

/** Text is never converted: the session refuses it, and names both types. */
export function convert(tensor: Tensor, type: string, what: string): Tensor {
  if (tensor.type === type || !isDataType(type) || [type, tensor.type].includes('string')) return tensor;
  return tensorOf(type, valuesOf(tensor), tensor.dims, what);
}
