// NumPy's .npy format.
import { checkedDims, invalid } from '../checks.js';
import { bytesOf, countOf, ELEMENT_TYPES, type ElementType } from '../elements.js';
import { Tensor } from '../tensor.js';

const MAGIC = '\x93NUMPY';

/** NumPy's kind and size, as in "f4". */
const codeOf = ({ name, size }: ElementType): string => `${name[0]}${size}`;

export const isNpy = (file: Buffer): boolean => file.toString('latin1', 0, MAGIC.length) === MAGIC;

function readHeader(
  file: Buffer,
  what: string,
): { descr: string; isFortran: boolean; dims: number[]; body: Buffer } {
  const start = file[6] === 1 ? 10 : 12;
  const end = file.length < start ? Infinity : start + file.readUIntLE(8, start - 8);
  if (end > file.length) throw invalid(`${what} is cut off in its .npy header.`);
  const header = file.toString('latin1', start, end);
  const field = (name: string, value: string): string | undefined =>
    new RegExp(`['"]${name}['"]\\s*:\\s*${value}`).exec(header)?.[1];
  const descr = field('descr', `['"]([^'"]*)`);
  const order = field('fortran_order', '(True|False)');
  const shape = field('shape', '\\(([\\d\\s,L]*)\\)');
  if (!descr || !order || shape === undefined)
    throw invalid(`${what} has a .npy header that describes no plain array.`);
  const dims = checkedDims(shape.match(/\d+/g)?.map(Number) ?? [], what);
  return { descr, isFortran: order === 'True', dims, body: file.subarray(end) };
}

/** Copies items of `size` bytes from column-major to row-major order. */
function toRowMajor(source: Uint8Array, dims: number[], size: number): Uint8Array {
  const result = new Uint8Array(source.length);
  for (let to = 0; to < source.length; to += size) {
    let from = 0;
    for (let axis = dims.length - 1, rest = to / size; axis >= 0; rest = Math.floor(rest / dims[axis--])) {
      from = from * dims[axis] + (rest % dims[axis]);
    }
    for (let byte = 0; byte < size; byte++) result[to + byte] = source[from * size + byte];
  }
  return result;
}

function readStrings(points: Uint32Array, count: number, width: number, what: string): string[] {
  if (points.some((point) => point > 0x10ffff)) throw invalid(`${what} holds text that is not Unicode.`);
  return Array.from({ length: count }, (_, index) =>
    Array.from(points.subarray(index * width, (index + 1) * width), (point) => String.fromCodePoint(point))
      .join('')
      .replace(/\0+$/, ''),
  );
}

export function readNpy(file: Buffer, what: string): Tensor {
  const { descr, isFortran, dims, body } = readHeader(file, what);
  const code = descr.replace(/^[<>|=]/, '');
  // A string is a fixed number of code points, of 4 bytes each.
  const width = Number(/^U([1-9]\d*)$/.exec(code)?.[1] ?? 0);
  const type = ELEMENT_TYPES.find((each) => (each.name === 'string' ? width > 0 : codeOf(each) === code));
  if (!type)
    throw invalid(`${what} has the dtype '${descr}', but only bool, integers, floats and str are read.`);
  const itemBytes = type.size * (width || 1);
  const needed = countOf(dims) * itemBytes;
  if (body.length < needed)
    throw invalid(`${what} is cut off: it has ${body.length} of ${needed} bytes of data.`);

  const stored = body.subarray(0, needed);
  const bytes = isFortran ? toRowMajor(stored, dims, itemBytes) : new Uint8Array(stored);
  if (descr.startsWith('>') && type.size > 1) Buffer.from(bytes.buffer)[`swap${8 * type.size}` as 'swap16']();
  const data = new type.Array(bytes.buffer);
  return new Tensor(
    type.name,
    width ? readStrings(data as Uint32Array, countOf(dims), width, what) : data,
    dims,
  );
}

function encode({ type, data }: Tensor): { descr: string; body: Uint8Array } {
  if (!Array.isArray(data)) {
    const element = ELEMENT_TYPES.find(({ name }) => name === type) as ElementType;
    return { descr: `${element.size === 1 ? '|' : '<'}${codeOf(element)}`, body: bytesOf(data) };
  }
  const items = data.map((text) => Array.from(text, (char) => char.codePointAt(0) as number));
  const width = items.reduce((widest, { length }) => Math.max(widest, length), 1);
  const points = new Uint32Array(items.length * width);
  items.forEach((item, index) => points.set(item, index * width));
  return { descr: `<U${width}`, body: bytesOf(points) };
}

export function writeNpy(tensor: Tensor): Buffer {
  const { descr, body } = encode(tensor);
  const shape = `(${tensor.dims.join(', ')}${tensor.dims.length === 1 ? ',' : ''})`;
  const text = `{'descr': '${descr}', 'fortran_order': False, 'shape': ${shape}, }`;
  // The data starts at a multiple of 64.
  const length = Math.ceil((10 + text.length + 1) / 64) * 64 - 10;
  const header = `${MAGIC}\x01\x00${String.fromCharCode(length & 255, length >> 8)}${text.padEnd(length - 1)}\n`;
  return Buffer.concat([Buffer.from(header, 'latin1'), body]);
}
