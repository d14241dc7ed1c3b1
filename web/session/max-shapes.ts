// Turns what a caller wrote in `maxShapes` into dims for each input, and limits for outputs.
import { checkedDims, checkObject, invalid } from '../checks.js';
import type { InputShapes, MaxShapes, ValueInfo } from '../types.js';

/** ValueInfo::kOpen in the C++: a dimension that the caller did not give. */
const OPEN = -1;

type Declared = readonly Pick<ValueInfo, 'name' | 'dims'>[];

export interface Largest {
  /** The inputs that the caller named, as given. */
  given: InputShapes;
  /** By input: the dims that names gave to the others. */
  derived: Map<number, number[]>;
  outputs: { output: number; dims: number[] }[];
}

const dimsOf = (value: MaxShapes[string]): readonly number[] | undefined =>
  Array.isArray(value) ? (value as number[]) : (value as { dims?: readonly number[] } | undefined)?.dims;

/** The length of each named dimension: as given by name, or else the most that a given input has. */
export function dimensionLengths(inputs: Declared, shapes: MaxShapes): Map<string, number> {
  const lengths = new Map<string, number>();
  for (const { name, dims: declared } of inputs) {
    const dims = Object.hasOwn(shapes, name) ? dimsOf(shapes[name]) : undefined;
    if (!dims || dims.length !== declared?.length) continue;
    declared.forEach((dim, axis) => {
      // Some exporters give every open dimension the same name, which then says nothing.
      if (typeof dim === 'string' && declared.indexOf(dim) === declared.lastIndexOf(dim))
        lengths.set(dim, Math.max(lengths.get(dim) ?? 0, dims[axis]));
    });
  }
  for (const [name, length] of Object.entries(shapes)) {
    if (typeof length === 'number') lengths.set(name, length);
  }
  return lengths;
}

/** Declared dims with each name filled in, or undefined if `lengths` has none of their names. */
function filled(declared: ValueInfo['dims'], lengths: Map<string, number>): number[] | undefined {
  if (!declared?.some((dim) => typeof dim === 'string' && lengths.has(dim))) return undefined;
  return declared.map((dim) => (typeof dim === 'number' ? dim : (lengths.get(dim ?? '') ?? OPEN)));
}

export const dimensionNames = (values: Declared): string[] => [
  ...new Set(values.flatMap(({ dims }) => dims ?? []).filter((dim) => typeof dim === 'string')),
];

/** `held` are the inputs that a stream supplies, which get no dims from names. */
export function resolveMaxShapes(
  inputs: Declared,
  outputs: Declared,
  shapes: MaxShapes,
  held: (input: number) => boolean,
): Largest {
  checkObject(shapes, 'maxShapes');
  const [inputNames, outputNames] = [dimensionNames(inputs), dimensionNames(outputs)];
  const isInput = new Set(inputs.map(({ name }) => name));
  const given: [string, InputShapes[string]][] = [];
  const limits: Largest['outputs'] = [];
  const outputLengths = new Map<string, number>();
  for (const [name, value] of Object.entries(shapes)) {
    const output = isInput.has(name) ? -1 : outputs.findIndex((declared) => declared.name === name);
    if (typeof value === 'number' && (inputNames.includes(name) || outputNames.includes(name))) {
      if (!Number.isSafeInteger(value) || value < 0)
        throw invalid(
          `The dimension '${name}' in maxShapes must be a whole number from 0 up, but got ${value}.`,
        );
      // A name that an input has too is that input's size, which says nothing about what data decides.
      if (!inputNames.includes(name)) outputLengths.set(name, value);
    } else if (typeof value === 'number' && !isInput.has(name) && output < 0) {
      const names = [...new Set([...inputNames, ...outputNames])].map((known) => `'${known}'`).join(', ');
      throw invalid(
        `maxShapes gives a length for '${name}', but the model's named dimensions are: ${names || 'none'}.`,
      );
    } else if (output >= 0 && value !== undefined) {
      const dims = [...checkedDims(dimsOf(value), `Output '${name}' in maxShapes`)];
      const rank = outputs[output].dims?.length || dims.length;
      if (dims.length !== rank)
        throw invalid(`Output '${name}' has ${rank} dimensions, but maxShapes gives it ${dims.length}.`);
      limits.push({ output, dims });
    } else {
      given.push([name, value as InputShapes[string]]);
    }
  }
  outputs.forEach(({ dims: declared }, output) => {
    const dims = filled(
      declared?.map((dim) => (typeof dim === 'string' ? dim : null)) ?? null,
      outputLengths,
    );
    if (dims) limits.push({ output, dims });
  });
  const lengths = dimensionLengths(inputs, shapes);
  const derived = new Map<number, number[]>();
  inputs.forEach(({ name, dims: declared }, input) => {
    const isGiven = Object.hasOwn(shapes, name) && dimsOf(shapes[name]) !== undefined;
    const dims = isGiven || held(input) ? undefined : filled(declared, lengths);
    if (dims) derived.set(input, dims);
  });
  return { given: Object.fromEntries(given), derived, outputs: limits };
}
