// The safetensors format: the length of a JSON header in 8 bytes, the header, and the tensors' bytes.
import { allocating, countOf } from '../elements.js';
import { decodeText, encodeText } from '../engine/text.js';
import { PlateauError } from '../errors.js';

export interface StoredTensor {
  name: string;
  /** ONNX's name for a float type, and else the file's own word. */
  type: string;
  dims: readonly number[];
  bytes: Uint8Array;
}

const LENGTH_BYTES = 8;
/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;

/** Only float weights are updatable. */
const FLOATS = [
  { dtype: 'F8_E4M3', type: 'float8e4m3fn', size: 1 },
  { dtype: 'F8_E5M2', type: 'float8e5m2', size: 1 },
  { dtype: 'BF16', type: 'bfloat16', size: 2 },
  { dtype: 'F16', type: 'float16', size: 2 },
  { dtype: 'F32', type: 'float32', size: 4 },
  { dtype: 'F64', type: 'float64', size: 8 },
];

const headerLength = (bytes: Uint8Array): number =>
  Number(new DataView(bytes.buffer, bytes.byteOffset).getBigUint64(0, true));

export const isSafetensors = (bytes: Uint8Array): boolean =>
  bytes[LENGTH_BYTES] === '{'.charCodeAt(0) && headerLength(bytes) <= MAX_HEADER_BYTES;

const broken = (why: string): PlateauError =>
  new PlateauError('INVALID_MODEL', `The safetensors file ${why}.`);

const isCounts = (list: unknown): list is number[] =>
  Array.isArray(list) && list.every((item) => Number.isSafeInteger(item) && item >= 0);

/** The tensors are views of `file`, which isSafetensors has accepted. */
export function readSafetensors(file: Uint8Array): StoredTensor[] {
  const start = LENGTH_BYTES + headerLength(file);
  if (start > file.length) throw broken('is cut off in its header. Download it again');
  let header: Record<string, { dtype?: unknown; shape?: unknown; data_offsets?: unknown } | null>;
  try {
    header = JSON.parse(decodeText(file.subarray(LENGTH_BYTES, start))) as typeof header;
  } catch {
    throw broken('has a header that is not JSON');
  }
  delete header.__metadata__;
  return Object.entries(header).map(([name, entry]) => {
    const { dtype, shape: dims, data_offsets: range } = entry ?? {};
    if (
      typeof dtype !== 'string' ||
      !isCounts(dims) ||
      !isCounts(range) ||
      range.length !== 2 ||
      range[0] > range[1]
    )
      throw broken(`has no valid dtype, shape and data_offsets for '${name}'`);
    if (start + range[1] > file.length) throw broken(`is cut off in '${name}'. Download it again`);
    const bytes = file.subarray(start + range[0], start + range[1]);
    const float = FLOATS.find((each) => each.dtype === dtype);
    if (float && countOf(dims) * float.size !== bytes.length)
      throw broken(`has ${bytes.length} bytes for '${name}', which does not suit its shape`);
    return { name, type: float?.type ?? `safetensors ${dtype}`, dims, bytes };
  });
}

export function writeSafetensors(tensors: readonly StoredTensor[]): Uint8Array {
  // The widest first, so that each is aligned for readers that map the file.
  const ordered = FLOATS.flatMap(({ dtype, type }) =>
    tensors
      .filter((each) => each.type === type)
      .map((each) => ({ ...each, dtype }))
      .reverse(),
  ).reverse();
  let end = 0;
  const entries = ordered.map(({ name, dtype, dims, bytes }) => [
    name,
    { dtype, shape: dims, data_offsets: [end, (end += bytes.length)] },
  ]);
  const header = encodeText(JSON.stringify(Object.fromEntries(entries)));
  const padded = Math.ceil(header.length / LENGTH_BYTES) * LENGTH_BYTES;
  let at = LENGTH_BYTES + padded;
  const file = allocating(() => new Uint8Array(at + end));
  new DataView(file.buffer).setBigUint64(0, BigInt(padded), true);
  file.fill(' '.charCodeAt(0), LENGTH_BYTES, at).set(header, LENGTH_BYTES);
  for (const { bytes } of ordered) {
    file.set(bytes, at);
    at += bytes.length;
  }
  return file;
}
