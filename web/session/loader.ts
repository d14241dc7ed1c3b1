// The first phase of a load: from a model's files to a session that has no weights yet.
import { checkCount, checkNames, describe, invalid } from '../checks.js';
import type { Engine } from '../engine/engine.js';
import type { FileRange } from '../engine/generated/protocol.js';
import { PlateauError } from '../errors.js';
import type { ModelFiles } from '../files/model-files.js';
import type { Context } from '../lifetime/context.js';
import { type Job, waitFor } from '../lifetime/queue.js';
import type { LoadOptions } from '../types.js';

/** For tests: false in the load options turns the optional passes off. */
const OPTIMIZE = Symbol.for('plateau.optimize');

const [LEAST_REFETCH_BYTES, MOST_REFETCH_BYTES] = [2 ** 16, 2 ** 26];

/** Work that needs bytes which are not at hand. It can be done again once they are. */
class NotFetched extends PlateauError {
  readonly ranges: FileRange[];
  /** The wasm ran into them, so it may well need what follows too. */
  readonly isMiss: boolean;

  constructor(ranges: FileRange[], isMiss: boolean) {
    super('FETCH_FAILED', 'A part of the model was needed before it had been fetched.');
    this.ranges = ranges;
    this.isMiss = isMiss;
  }
}

/** Lets the wasm read `files` while `use` runs. A read that failed is the error, whatever `use` made of it. */
export function withFiles<T>(engine: Engine, files: ModelFiles, use: () => T): T {
  const { host } = engine;
  const finishReads = (): void => {
    host.files = undefined;
    const missed = files.finishReads();
    if (missed.length > 0) throw new NotFetched(missed, true);
  };
  files.checkIntact();
  host.files = files;
  try {
    return use();
  } finally {
    finishReads();
  }
}

/**
 * `withFiles`, for work on the model's graph. It starts again after each download, so that the heap is free for
 * other calls meanwhile. `before` may wait, and directly precedes each start.
 */
export function* withGraph<T>(
  engine: Engine,
  files: ModelFiles,
  use: () => T,
  before?: () => Job<void>,
): Job<T> {
  yield* files.readMain();
  files.refuseOtherFormats();
  for (let ahead = LEAST_REFETCH_BYTES; ; ahead = Math.min(2 * ahead, MOST_REFETCH_BYTES)) {
    if (before) yield* before();
    try {
      return withFiles(engine, files, use);
    } catch (error) {
      if (!(error instanceof NotFetched)) throw error;
      const more = error.isMiss ? ahead : 0;
      yield* files.fetch(error.ranges.map((range) => ({ ...range, length: Math.max(range.length, more) })));
    }
  }
}

/** Within `withGraph`: the graph is in the heap, and its external data open, while `use` runs. */
export function withLoader<T>(
  engine: Engine,
  files: ModelFiles,
  use: (loader: number) => T,
  check?: (loader: number) => void,
): T {
  const loader = engine.calls.createLoader();
  try {
    check?.(loader);
    const ranges = engine.calls.describeSmallExternals(loader);
    if (!files.has(engine.calls.describeLocations(loader), ranges)) throw new NotFetched(ranges, false);
    return use(loader);
  } finally {
    engine.destroy('destroyLoader', loader);
  }
}

function checkOperators(engine: Engine, loader: number): void {
  const operators = engine.calls.describeMissing(loader);
  if (operators.length === 0) return;
  const message = `The model needs operators that Plateau lacks: ${operators.join(', ')}.`;
  throw new PlateauError('UNSUPPORTED', message, { operators });
}

/** Returns the session's address, which the caller must destroy. */
export function* compile(context: Context, files: ModelFiles, options: LoadOptions): Job<number> {
  const { updatable = false, lastPosition = [], maxLoopTrips, quantizeActivations = false } = options;
  if (typeof updatable !== 'boolean') checkNames(updatable, 'updatable, unless true or false,');
  checkNames(lastPosition, 'lastPosition');
  checkCount(maxLoopTrips, 'maxLoopTrips');
  if (typeof quantizeActivations !== 'boolean')
    throw invalid(`quantizeActivations must be true or false, but got ${describe(quantizeActivations)}.`);
  const taken = {
    quantizeActivations,
    optimize: (options as Record<symbol, unknown>)[OPTIMIZE] !== false,
    maxLoopTrips: maxLoopTrips && Math.min(maxLoopTrips, Number.MAX_SAFE_INTEGER),
    lastPosition: [...new Set(lastPosition)],
    allUpdatable: updatable === true,
    updatable: typeof updatable === 'boolean' ? [] : [...updatable],
  };
  const { engine } = context;
  let session = 0;
  const compileFor = (expectedBytes: number): void => {
    session = withLoader(
      engine,
      files,
      (loader) => engine.calls.compile(loader, { ...taken, expectedBytes }),
      (loader) => checkOperators(engine, loader),
    );
  };
  const destroy = (): void => {
    if (session !== 0) engine.destroy('destroySession', session);
    session = 0;
  };
  const compileAndPlace = (): void => {
    compileFor(0);
    // A program's size is known only once it is compiled, and it cannot move. To fill a gap, it is made again.
    const expectedBytes = engine.calls.bytesToRecompile(session);
    if (expectedBytes === 0) return;
    destroy();
    compileFor(expectedBytes);
  };
  function* makeRoom(): Job<void> {
    destroy();
    // Nothing moves while another load waits for its weights.
    while (engine.calls.makeRoomForProgram() === 0 && context.waitingLoads.size > 0)
      yield* waitFor(() => Promise.race(context.waitingLoads), false);
  }
  try {
    yield* withGraph(engine, files, compileAndPlace, makeRoom);
    return session;
  } catch (error) {
    destroy();
    throw error;
  }
}
