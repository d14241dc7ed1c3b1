// What --shape says: the dims of an input or an output, or the length of a named dimension.
import { invalid, showNames } from '../checks.js';
import { dimensionNames } from '../session/max-shapes.js';
import type { MaxShapes, ModelInfo } from '../types.js';
import type { Command } from './arguments.js';

export type Port = ModelInfo['inputs'][number];
export type Ports = Record<'inputs' | 'outputs', readonly Port[]>;

/** The --shape options, as `maxShapes` takes them. */
export function readShapes({ shapes }: Command, { inputs, outputs }: Ports): MaxShapes {
  const dimensions = dimensionNames([...inputs, ...outputs]);
  const entries = [...shapes].map(([name, dims]) => {
    if ([...inputs, ...outputs].some((port) => port.name === name)) return [name, dims];
    if (!dimensions.includes(name))
      throw invalid(
        `The model has no input '${name}', and no dimension of that name. Its inputs are: ` +
          `${showNames(inputs.map((input) => input.name))}. Its dimensions are: ${showNames(dimensions)}.`,
      );
    if (dims.length !== 1) throw invalid(`'${name}' is a dimension, so --shape takes one number for it.`);
    return [name, dims[0]];
  });
  return Object.fromEntries(entries);
}

function givenDims(shapes: MaxShapes, name: string): readonly number[] | undefined {
  const shape = Object.hasOwn(shapes, name) ? shapes[name] : undefined;
  if (typeof shape !== 'object') return undefined;
  return 'dims' in shape ? shape.dims : shape;
}

/**
 * A decoder's mask covers its past and its new tokens. Exporters say so only in the dimensions' names:
 * "total_sequence_length", or "past_sequence_length + 1" whatever the number of new tokens. With the
 * new tokens known, this gives the others, and an empty past unless something says otherwise.
 */
export function decoderLengths(inputs: readonly Port[], known: Map<string, number>): Map<string, number> {
  const names = dimensionNames(inputs);
  const implied = new Map<string, number>();
  for (const past of names.filter((name) => /^past_\w+$/.test(name))) {
    const stem = past.slice('past_'.length);
    const added = known.get(stem);
    if (added === undefined) continue;
    const totals = names.filter((name) => name === `total_${stem}` || name.startsWith(`${past} +`));
    const total = totals.map((name) => known.get(name)).find((length) => length !== undefined);
    const cached = known.get(past) ?? Math.max((total ?? added) - added, 0);
    implied.set(past, cached);
    for (const name of totals) implied.set(name, cached + added);
  }
  return new Map([...implied].filter(([name]) => !known.has(name)));
}

/** The input with all that is known of its dims filled in. */
export function sized(input: Port, shapes: MaxShapes, lengths: Map<string, number>): Port {
  const filled = input.dims?.map((dim) => (typeof dim === 'string' ? (lengths.get(dim) ?? dim) : dim));
  return { ...input, dims: givenDims(shapes, input.name) ?? filled ?? null };
}
