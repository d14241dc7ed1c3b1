// Made-up inputs, with which bench and soak fill in for those that the user does not give.
import { checkedDims, invalid } from '../checks.js';
import { countOf, elementType } from '../elements.js';
import { PlateauError } from '../errors.js';
import { dimensionLengths } from '../session/max-shapes.js';
import { loadSession } from '../start.js';
import { Tensor } from '../tensor.js';
import type { DataType, Feeds, MaxShapes, Session } from '../types.js';
import type { Command } from './arguments.js';
import { likelyDims } from './guesses.js';
import { headSizes } from './head-size.js';
import { readInputs } from './inputs.js';
import { grouped, showType, table } from './report.js';
import { type Port, readShapes } from './shapes.js';

/** Floats are spread over 0..1. Integers are 1, which serves as a token, a mask and a length. */
function makeUp({ name, type }: Port, dims: readonly number[]): Tensor {
  const count = countOf(checkedDims(dims, `Input '${name}'`));
  if (type === 'string') return new Tensor(type, Array<string>(count).fill('text'), dims);
  const data = new (elementType(type, name).Array)(count);
  const FLOAT16_HALF = 0x3800;
  for (let index = 0; index < count; index++) {
    const spread = ((index + 1) * 0.618034) % 1;
    if (type === 'float16') data[index] = FLOAT16_HALF + 1024 * spread;
    else data[index] = type.startsWith('float') ? spread : type.endsWith('64') ? 1n : 1;
  }
  return new Tensor(type as DataType, data, dims);
}

function findFeeds(session: Session, shapes: MaxShapes, given: Feeds): Feeds {
  const { inputs } = session;
  const guesses = likelyDims(inputs, { ...shapes, ...given });
  let failure: PlateauError | undefined;
  for (const dims of guesses) {
    const feeds = Object.fromEntries(
      inputs.map((input, index) => [
        input.name,
        Object.hasOwn(given, input.name) ? given[input.name] : makeUp(input, dims[index]),
      ]),
    );
    if (guesses.length === 1) return feeds;
    try {
      session.run(feeds);
      return feeds;
    } catch (error) {
      if (!(error instanceof PlateauError)) throw error;
      // The shapes suit the model, and the session that is timed gets a heap for them.
      if (error.code === 'OUT_OF_MEMORY') return feeds;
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
    given = { ...preset, ...readInputs(command, trial) };
    const shapes = readShapes(command, trial);
    const known = dimensionLengths(trial.inputs, { ...shapes, ...given });
    const heads = Object.fromEntries(await headSizes(command.model, trial.inputs, known));
    feeds = findFeeds(trial, { ...shapes, ...heads }, given);
  } finally {
    trial.dispose();
  }
  const maxShapes = { ...readShapes(command, trial), ...feeds };
  const session = await loadSession(command.model, { ...command.runtime, maxShapes });
  const rows = Object.entries(feeds).map(([name, feed]) => [
    name,
    showType(feed),
    Object.hasOwn(given, name) ? '' : 'made up',
  ]);
  const { kernels, threads } = session.runtime;
  const title = `Inputs (${kernels} kernels, ${threads} thread${threads > 1 ? 's' : ''})`;
  return { session, feeds, lines: [title, ...table(grouped(rows))] };
}
