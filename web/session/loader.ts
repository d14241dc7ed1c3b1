// The first phase of a load: from a model's files to a session that has no weights yet.
import { checkCount, checkNames, describe, invalid } from '../checks.js';
import type { Engine } from '../engine/engine.js';
import { PlateauError } from '../errors.js';
import type { ModelFiles } from '../files/model-files.js';
import { refuseOtherFormats } from '../files/sniff.js';
import type { Context } from '../lifetime/context.js';
import type { Job } from '../lifetime/queue.js';
import type { LoadOptions } from '../types.js';

/** For tests: false in the load options turns the optional passes off. */
const OPTIMIZE = Symbol.for('plateau.optimize');

/** Lets the wasm read `files` while `use` runs. */
export function withFiles<T>(engine: Engine, files: ModelFiles, use: () => T): T {
  const { host } = engine;
  files.checkIntact();
  host.files = files.contents;
  try {
    return use();
  } finally {
    host.files = [];
  }
}

/** Reads the structure of the model, which is in the heap only while `use` runs. */
export function withLoader<T>(engine: Engine, files: ModelFiles, use: (loader: number) => T): T {
  return withFiles(engine, files, () => {
    refuseOtherFormats(files.contents[0], files.what);
    if (files.role === 'model') engine.calls.makeRoomForProgram();
    const loader = engine.calls.createLoader();
    try {
      return use(loader);
    } finally {
      engine.destroy('destroyLoader', loader);
    }
  });
}

/**
 * `withLoader`, once the external data is at hand too. The structure is read again after a download,
 * so that the heap is free for other calls meanwhile.
 */
export function* withWholeModel<T>(
  engine: Engine,
  files: ModelFiles,
  use: (loader: number) => T,
  check?: (loader: number) => void,
): Job<T> {
  yield* files.readMain();
  for (;;) {
    const outcome = withLoader(engine, files, (loader) => {
      check?.(loader);
      const locations = engine.calls.describeLocations(loader);
      return files.hasExternal(locations) ? { result: use(loader) } : { locations };
    });
    if (!outcome.locations) return outcome.result;
    yield* files.readExternal(outcome.locations);
  }
}

function checkOperators(engine: Engine, loader: number): void {
  const operators = engine.calls.describeMissing(loader);
  if (operators.length === 0) return;
  const message = `The model needs operators that Plateau lacks: ${operators.join(', ')}.`;
  throw new PlateauError('UNSUPPORTED', message, { operators });
}

/** Returns the session's address, which the caller must destroy. */
export function* compile({ engine }: Context, files: ModelFiles, options: LoadOptions): Job<number> {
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
  const compileTo = (loader: number, expectedBytes: number): number =>
    engine.calls.compile(loader, { ...taken, expectedBytes });
  const session = yield* withWholeModel(
    engine,
    files,
    (loader) => compileTo(loader, 0),
    (loader) => checkOperators(engine, loader),
  );
  // A program's size is known only once it is compiled, and it cannot move. To fill a gap, it is made again.
  const expectedBytes = engine.calls.bytesToRecompile(session);
  if (expectedBytes === 0) return session;
  engine.destroy('destroySession', session);
  return withLoader(engine, files, (loader) => compileTo(loader, expectedBytes));
}
