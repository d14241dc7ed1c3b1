// The caller's own tensors, as places for outputs.
import { checkObject, invalid, sameDims, showDims } from '../checks.js';
import { countOf, type NumberArray } from '../elements.js';
import type { Context } from '../lifetime/context.js';
import type { TensorLike } from '../types.js';
import { type Checked, type CheckedFeed, checkedTensor, elementsOf } from './feeds.js';
import type { Ports } from './signature.js';

export interface Destination {
  tensor: TensorLike;
  checked: Checked;
  what: string;
}

function overlap(context: Context, first: Checked, second: Checked): boolean {
  const a = elementsOf(context, first) as NumberArray;
  const b = elementsOf(context, second) as NumberArray;
  return (
    a.buffer === b.buffer &&
    Math.max(a.byteOffset, b.byteOffset) < Math.min(a.byteOffset + a.byteLength, b.byteOffset + b.byteLength)
  );
}

/** By output. */
export function readDestinations(
  call: { context: Context; feeds: (CheckedFeed | undefined)[]; wanted: readonly boolean[] },
  outputs: Ports,
  tensors: Record<string, TensorLike>,
): (Destination | undefined)[] {
  checkObject(tensors, 'into');
  const { context } = call;
  const destinations: Destination[] = [];
  const taken = call.feeds.slice() as (Checked | undefined)[];
  for (const name of Object.keys(tensors)) {
    const index = outputs.indexOf(name);
    const tensor = tensors[name];
    const what = `into['${name}']`;
    if (!call.wanted[index])
      throw invalid(`${what} is for an output that this call does not return. Name it in outputs.`);
    const checked = checkedTensor(context, tensor, what, true);
    const { type } = outputs.infos[index];
    if (checked.type.name !== type)
      throw invalid(`${what} must be ${type}, as the output is, but is ${checked.type.name}.`);
    for (const other of taken) {
      if (other && overlap(context, checked, other))
        throw invalid(`${what} overlaps a feed or another output.`);
    }
    taken.push(checked);
    destinations[index] = { tensor, checked, what };
  }
  return destinations;
}

export function checkFits({ checked, what }: Destination, dims: readonly number[]): void {
  if (!sameDims(checked.dims, dims))
    throw invalid(`${what} has dims ${showDims(checked.dims)}, but the output has dims ${showDims(dims)}.`);
  if (checked.data && checked.data.length !== countOf(dims))
    throw invalid(`${what} was detached or resized during the run.`);
}
