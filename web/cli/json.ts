// Tensors as JSON. What JSON's numbers cannot hold is a string: "NaN", "Infinity", integers past 2^53.
import { reasonOf } from '../binary/host.js';
import { describe, invalid, tagOf } from '../checks.js';
import { PlateauError } from '../errors.js';
import { Tensor } from '../tensor.js';
import type { DataType } from '../types.js';

/** Takes UTF-8, and by its byte order mark the UTF-16 that PowerShell writes. */
export function parseJson(file: Buffer, what: string): unknown {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[file.toString('hex', 0, 2)];
  try {
    return JSON.parse(new TextDecoder(encoding).decode(file));
  } catch (error) {
    throw invalid(`${what} is neither .npy nor JSON: ${reasonOf(error)}.`);
  }
}

function flatten(nested: unknown, what: string): { values: unknown[]; dims: number[] } {
  const dims: number[] = [];
  let values = [nested];
  while (Array.isArray(values[0])) {
    const { length } = values[0];
    if (!values.every((row) => Array.isArray(row) && row.length === length))
      throw invalid(`${what} has rows of different lengths on axis ${dims.length}.`);
    dims.push(length);
    values = values.flat();
  }
  return { values, dims };
}

function toElement(value: unknown, type: string, what: string): unknown {
  if (type.includes('int') && typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER)
    throw invalid(
      `${what} has ${describe(value)}, which JSON has rounded. Write so large an integer as a string.`,
    );
  if (typeof value !== 'string' || type === 'string') return value;
  if (/^-?\d+$/.test(value)) return BigInt(value);
  return /^(NaN|-?Infinity)$/.test(value) ? Number(value) : value;
}

/** From a scalar, nested arrays, or `{ type, dims, data }`. */
export function tensorFromJson(json: unknown, declaredType: string, what: string): Tensor {
  const fields = (tagOf(json) === 'Object' ? json : { data: json }) as {
    type?: unknown;
    dims?: number[];
    data?: unknown;
  };
  if (fields.data === undefined)
    throw invalid(`${what} must be a value, nested arrays, or { type, dims, data }.`);
  const type = fields.type ?? declaredType;
  if (typeof type !== 'string') throw invalid(`${what} must name its type, but has ${describe(type)}.`);
  const { values, dims } = flatten(fields.data, what);
  const elements = values.map((value) => toElement(value, type, what));
  try {
    return new Tensor(type as DataType, elements as number[], fields.dims ?? dims);
  } catch (error) {
    if (!(error instanceof PlateauError)) throw error;
    throw new PlateauError(
      error.code,
      error.message.replace('The tensor', () => what),
    );
  }
}

function halfValue(bits: number): number {
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  const special = fraction ? NaN : Infinity;
  const magnitude =
    exponent === 31 ? special : (exponent ? 1024 + fraction : 2 * fraction) * 2 ** (exponent - 25);
  return bits & 0x8000 ? -magnitude : magnitude;
}

/** The first `count` elements. */
export function jsonValues({ type, data }: Tensor, count = data.length): (number | string | boolean)[] {
  return Array.from(data.slice(0, count) as ArrayLike<number | bigint | string>, (element) => {
    if (typeof element === 'string') return element;
    if (type === 'bool') return element !== 0;
    const value = type === 'float16' ? halfValue(element as number) : Number(element);
    if (typeof element === 'bigint') return Number.isSafeInteger(value) ? value : String(element);
    return Number.isFinite(value) ? value : String(value);
  });
}

export function tensorsToJson(tensors: Record<string, Tensor>): unknown {
  const toJson = (tensor: Tensor): unknown => ({
    type: tensor.type,
    dims: tensor.dims,
    data: jsonValues(tensor),
  });
  return Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => [name, toJson(tensor)]));
}
