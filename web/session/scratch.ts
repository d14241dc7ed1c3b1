// Finds what a model needs, in a runtime that is thrown away afterwards where no other will do.
import { untilAborted } from '../abort.js';
import { type InstanceOptions, MAX_HEAP_BYTES } from '../binary/index.js';
import { Engine } from '../engine/engine.js';
import { PlateauError } from '../errors.js';
import type { ModelFiles } from '../files/model-files.js';
import { Context } from '../lifetime/context.js';
import { type Job, Queue, waitFor } from '../lifetime/queue.js';
import type { LoadOptions } from '../types.js';
import { Compiled } from './compiled.js';
import { neededToLoad, type Sizing } from './heap-choice.js';
import { compile } from './loader.js';

const FIRST_SCRATCH_BYTES = 16 * 2 ** 20;
const LARGEST_GUESS_BYTES = 512 * 2 ** 20;

type ScratchOptions = Omit<InstanceOptions, 'heapBytes'>;

const isHeapFull = (error: unknown): error is PlateauError & { neededBytes: number } =>
  error instanceof PlateauError && error.neededBytes !== undefined;

export function* size(context: Context, files: ModelFiles, options: LoadOptions): Job<Sizing> {
  const address = yield* compile(context, files, options);
  try {
    const model = new Compiled(context, address);
    return model.size(model.workload(options));
  } finally {
    context.engine.destroy('destroySession', address);
  }
}

/** Does a load. If it finds no room, the error names a heap for the whole load and its `maxShapes`. */
export function* namingNeededBytes<T>(
  context: Context,
  files: ModelFiles,
  options: LoadOptions,
  load: Job<T>,
): Job<T> {
  try {
    return yield* load;
  } catch (error) {
    if (!isHeapFull(error)) throw error;
    const { engine } = context;
    let needed: Sizing | undefined;
    try {
      needed = yield* size(context, files, options);
    } catch (again) {
      if (!isHeapFull(again)) throw again;
      // Not even the graph fits, so a larger heap has to work it out.
      const inLargerHeap = (signal?: AbortSignal): Promise<Sizing | undefined> =>
        inScratch(files, { threads: engine.threads, sibling: engine, signal }, (scratch) =>
          size(scratch, files, options),
        ).catch((other: unknown) => {
          if (other instanceof PlateauError && other.code === 'OUT_OF_MEMORY') return undefined;
          throw other;
        });
      needed = yield* waitFor(inLargerHeap, false);
    }
    if (needed) {
      const { bytes, isEnough } = neededToLoad(needed);
      engine.calls.failToAdd(bytes, +isEnough);
    }
    throw error;
  }
}

/**
 * Does a job in a runtime that is thrown away with all that it holds, and is made larger until the job fits.
 * If it fails, the files are released.
 */
export function inScratch<T>(
  files: ModelFiles,
  options: ScratchOptions,
  job: (context: Context) => Job<T>,
): Promise<T> {
  return inLargerHeaps(files, options, job).catch((error: unknown) => {
    files.release();
    throw error;
  });
}

async function inLargerHeaps<T>(
  files: ModelFiles,
  options: ScratchOptions,
  job: (context: Context) => Job<T>,
): Promise<T> {
  const { threads, kernels, wasm, sibling, signal } = options;
  const startScratch = async (heapBytes: number, signal?: AbortSignal): Promise<Context> =>
    new Context(
      await Engine.start({ heapBytes, threads, kernels, wasm, sibling, signal, estimateOnly: true }),
    );
  let heapBytes = FIRST_SCRATCH_BYTES;
  // The binary and the model are fetched side by side.
  let [context] = await untilAborted(signal, (both) =>
    Promise.all([startScratch(heapBytes, both), new Queue().add(() => files.readMain(), [], both)]),
  );
  for (; ; context = await startScratch(heapBytes, signal)) {
    try {
      return await context.queue.add(() => job(context), [], signal);
    } catch (error) {
      if (!isHeapFull(error) || heapBytes === MAX_HEAP_BYTES) throw error;
      // Each try reads the graph again, and one that is this large is much of its file.
      heapBytes = Math.min(
        Math.max(4 * heapBytes, error.neededBytes, Math.min(2 * files.size(0), LARGEST_GUESS_BYTES)),
        MAX_HEAP_BYTES,
      );
    } finally {
      context.root.end();
    }
  }
}
