// Tensors as JSON. What JSON's numbers cannot hold is a string: "NaN", "Infinity", integers past 2^53.
import JSON5 from 'json5';
import { reasonOf } from '../binary/host.js';
import { describe, invalid, tagOf } from '../checks.js';
import type { Tensor } from '../tensor.js';
import { tensorOf, valuesOf } from './convert.js';

function decodeText(file: Buffer, what: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(file);
  } catch {
    throw invalid(`${what} is not UTF-8 text, nor a .npy, .npz, PNG or JPEG file. Save JSON as UTF-8.`);
  }
}

/** JSON5 also reads Python's bare NaN, and what people type: `.5`, `['a']`, a last comma. It is slow, so it comes second. */
function parseLeniently(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return JSON5.parse(text);
  }
}

export function parseJson(file: Buffer, what: string): unknown {
  const text = decodeText(file, what);
  try {
    return parseLeniently(text);
  } catch (error) {
    throw invalid(`${what} is not JSON, nor a .npy, .npz, PNG or JPEG file: ${reasonOf(error)}.`);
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
  return tensorOf(type, elements, fields.dims ?? dims, what);
}

/** The first `count` elements. */
export function jsonValues(tensor: Tensor, count?: number): (number | string | boolean)[] {
  return valuesOf(tensor, count).map((value) => {
    if (typeof value === 'string') return value;
    if (tensor.type === 'bool') return value !== 0;
    const number = Number(value);
    const isExact = typeof value === 'bigint' ? Number.isSafeInteger(number) : Number.isFinite(number);
    return isExact ? number : String(value);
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
