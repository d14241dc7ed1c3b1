// NumPy's .npz format: a zip archive of .npy files.
import { unzipSync, zipSync } from 'fflate';
import { reasonOf } from '../binary/host.js';
import { invalid } from '../checks.js';
import type { Tensor } from '../tensor.js';
import { isNpy, readNpy, writeNpy } from './npy.js';

export const isZip = (file: Buffer): boolean => ['504b0304', '504b0506'].includes(file.toString('hex', 0, 4));

export function readNpz(file: Buffer, what: string): Map<string, Tensor> {
  let members;
  try {
    members = unzipSync(file, { filter: ({ name }) => name.endsWith('.npy') });
  } catch (error) {
    throw invalid(`${what} is a zip archive that is damaged or cut off: ${reasonOf(error)}.`);
  }
  const arrays = new Map<string, Tensor>();
  for (const [name, { buffer, byteOffset, length }] of Object.entries(members)) {
    const member = Buffer.from(buffer, byteOffset, length);
    if (isNpy(member)) arrays.set(name.slice(0, -'.npy'.length), readNpy(member, `${name} in ${what}`));
  }
  if (arrays.size === 0)
    throw invalid(`${what} is a zip archive with no NumPy array in it. Write one with numpy.savez.`);
  return arrays;
}

export function writeNpz(tensors: Record<string, Tensor>): Uint8Array {
  const members = Object.entries(tensors).map(([name, tensor]) => [`${name}.npy`, writeNpy(tensor)]);
  return zipSync(Object.fromEntries(members), { level: 0 });
}
