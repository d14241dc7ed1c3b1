// A command's inputs: those that the user gives, and made-up ones for the rest.
import { existsSync, readFileSync } from 'node:fs';
import { checkedDims, checkObject, invalid, showNames } from '../checks.js';
import { countOf, elementType } from '../elements.js';
import { PlateauError } from '../errors.js';
import { loadSession } from '../start.js';
import { Tensor } from '../tensor.js';
import type { Feeds, InputShapes, ModelInfo, Session, ValueInfo } from '../types.js';
import type { Command } from './arguments.js';
import { parseJson, tensorFromJson } from './json.js';
import { isNpy, readNpy } from './npy.js';
import { showType, table } from './report.js';

type Declared = readonly ModelInfo['inputs'][number][];

function declaredType(declared: Declared, name: string): string {
  const input = declared.find((each) => each.name === name);
  if (input) return input.type;
  throw invalid(
    `The model has no input '${name}'. Its inputs are: ${showNames(declared.map((each) => each.name))}.`,
  );
}

function readOption(option: string, declared: Declared): [string, Tensor][] {
  const fromJson = (name: string, json: unknown): [string, Tensor] => [
    name,
    tensorFromJson(json, declaredType(declared, name), `Input '${name}'`),
  ];
  // A name may hold '=' too.
  const known = declared.find((input) => option.startsWith(`${input.name}=`))?.name;
  const name = known ?? (existsSync(option) ? undefined : /^(.+?)=/s.exec(option)?.[1]);
  if (name === undefined) {
    const file = readFileSync(option);
    if (isNpy(file)) {
      if (declared.length === 1) return [[declared[0].name, readNpy(file, option)]];
      throw invalid(`Say which input ${option} is, with --input name=${option}.`);
    }
    const json = parseJson(file, option);
    checkObject(json, `${option}, given without a name,`);
    return Object.entries(json as object).map(([each, value]) => fromJson(each, value));
  }
  declaredType(declared, name);
  const value = option.slice(name.length + 1);
  const isLiteral = /^([[{"]|(-?[\d.e+-]+|true|false)$)/i.test(value) && !existsSync(value);
  const file = isLiteral ? Buffer.from(value) : readFileSync(value);
  return [isNpy(file) ? [name, readNpy(file, value)] : fromJson(name, parseJson(file, value))];
}

export function readInputs({ inputs, shapes }: Command, declared: Declared): Feeds {
  for (const name of shapes.keys()) declaredType(declared, name);
  return Object.fromEntries(inputs.flatMap((option) => readOption(option, declared)));
}

export const knownShapes = ({ shapes }: Command, given: Feeds): InputShapes => ({
  ...Object.fromEntries(shapes),
  ...given,
});

/** Floats are spread over 0..1. Integers are 1, which serves as a token, a mask and a length. */
function makeUp({ name, type }: ValueInfo, dims: number[]): Tensor {
  const count = countOf(checkedDims(dims, `Input '${name}'`));
  if (type === 'string') return new Tensor(type, Array<string>(count).fill('text'), dims);
  const data = new (elementType(type, name).Array)(count);
  const FLOAT16_HALF = 0x3800;
  for (let index = 0; index < count; index++) {
    const spread = ((index + 1) * 0.618034) % 1;
    if (type === 'float16') data[index] = FLOAT16_HALF + 1024 * spread;
    else data[index] = type.startsWith('float') ? spread : type.endsWith('64') ? 1n : 1;
  }
  return new Tensor(type, data, dims);
}

/** Sizes that suit text, audio and images, to try for dimensions that the model leaves open. */
const LIKELY_SIZES = [64, 256, 48, 224, 1];

/**
 * The first open dimension is a batch of 1. At first so is any that a fixed one follows, as in a
 * recurrent state; failing that, those take the size too, as in a channels-last image.
 */
function* likelyFeeds(inputs: readonly ValueInfo[], command: Command, given: Feeds): Generator<Feeds> {
  for (const onlyLast of [true, false]) {
    for (const size of LIKELY_SIZES) {
      const guess = (dim: unknown, axis: number, dims: readonly unknown[]): number => {
        if (typeof dim === 'number') return dim;
        return axis === 0 || (onlyLast && dims.slice(axis).some(Number.isInteger)) ? 1 : size;
      };
      const feedFor = (input: ValueInfo): Feeds[string] =>
        Object.hasOwn(given, input.name)
          ? given[input.name]
          : makeUp(input, command.shapes.get(input.name) ?? input.dims?.map(guess) ?? []);
      yield Object.fromEntries(inputs.map((input) => [input.name, feedFor(input)]));
    }
  }
}

function findFeeds(session: Session, command: Command, given: Feeds): Feeds {
  const known = knownShapes(command, given);
  const isGuessing = session.inputs.some(
    ({ name, dims }) => !Object.hasOwn(known, name) && !dims?.every(Number.isInteger),
  );
  let failure: PlateauError | undefined;
  for (const feeds of likelyFeeds(session.inputs, command, given)) {
    if (!isGuessing) return feeds;
    try {
      session.run(feeds);
      return feeds;
    } catch (error) {
      if (!(error instanceof PlateauError)) throw error;
      failure ??= error;
    }
  }
  throw invalid(
    `No made-up inputs suit the model: give them with --shape or --input. The first try gave: ${failure?.message}`,
  );
}

/** A session whose heap is sized for a full set of feeds, and lines that say what they are. */
export async function loadWithFeeds(
  command: Command,
  preset: Feeds = {},
): Promise<{ session: Session; feeds: Feeds; lines: string[] }> {
  const trial = await loadSession(command.model, { kernels: command.runtime.kernels });
  let given: Feeds;
  let feeds: Feeds;
  try {
    given = { ...preset, ...readInputs(command, trial.inputs) };
    feeds = findFeeds(trial, command, given);
  } finally {
    trial.dispose();
  }
  const session = await loadSession(command.model, { ...command.runtime, maxShapes: feeds });
  const rows = Object.entries(feeds).map(([name, feed]) => [
    name,
    showType(feed),
    Object.hasOwn(given, name) ? '' : 'made up',
  ]);
  const { kernels, threads } = session.runtime;
  return {
    session,
    feeds,
    lines: [`Inputs (${kernels} kernels, ${threads} thread${threads > 1 ? 's' : ''})`, ...table(rows)],
  };
}
