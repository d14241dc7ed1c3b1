import { checkedDims, describe, invalid } from './checks.js';
import {
  checkedElements,
  checkLength,
  type Elements,
  type ElementType,
  elementType,
  type NumberArray,
} from './elements.js';
import type { DataType, TensorData, TensorLike } from './tensor-types.js';

const WHAT = 'The tensor';

/** Wraps a typed array without copying it. */
export class Tensor<T extends DataType = DataType> implements TensorLike {
  readonly type: T;
  readonly data: TensorData[T];
  readonly dims: readonly number[];
  readonly size: number;

  /** A plain array is converted to the type. Without `dims`, the tensor is a vector. */
  constructor(
    type: T,
    data: TensorData[T] | readonly (number | bigint | boolean)[],
    dims?: readonly number[],
  ) {
    const element = elementType(type, WHAT);
    const isPlain = Array.isArray(data) && type !== 'string';
    this.type = type;
    this.data = (isPlain ? convert(element, data) : checkedElements(element, data, WHAT)) as TensorData[T];
    this.size = this.data.length;
    this.dims = checkedDims(dims ?? [this.size], WHAT);
    checkLength(this.data, this.dims, WHAT);
  }
}

/** For what the runtime has made, which needs no checks and whose dims nothing else holds. */
export function trustedTensor(type: DataType, data: Elements, dims: readonly number[]): Tensor {
  const tensor = Object.create(Tensor.prototype) as { -readonly [Key in keyof Tensor]: Tensor[Key] };
  tensor.type = type;
  tensor.data = data;
  tensor.dims = dims;
  tensor.size = data.length;
  return tensor;
}

function convert(type: ElementType, values: readonly unknown[]): NumberArray {
  const data = new type.Array(values.length);
  const isInteger = type.name.includes('int');
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    const isNumeric = typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean';
    const number = isNumeric ? Number(value) : NaN;
    let fits = isNumeric && (!isInteger || Number.isInteger(number));
    if (fits && isInteger)
      fits = (data[index] = type.size === 8 ? BigInt(value as bigint) : number) === data[index];
    else if (fits)
      data[index] = type.name === 'float16' ? halfBits(number) : type.name === 'bool' ? +!!number : number;
    if (!fits)
      throw invalid(`${WHAT} is ${type.name}, which cannot hold ${describe(value)} (element ${index}).`);
  }
  return data;
}

/** Rounds to the nearest float16, ties to even. */
function halfBits(value: number): number {
  if (Number.isNaN(value)) return 0x7e00;
  const sign = value < 0 || Object.is(value, -0) ? 0x8000 : 0;
  const magnitude = Math.abs(value);
  if (magnitude >= 65520) return sign | 0x7c00;
  const exponent = Math.max(Math.floor(Math.log2(magnitude)), -14);
  // Doubles of this size have no fraction, so the sum rounds.
  const steps = magnitude * 2 ** (10 - exponent) + 2 ** 52 - 2 ** 52;
  return sign | (((exponent + 14) << 10) + steps);
}
