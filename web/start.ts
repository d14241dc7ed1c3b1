// The ways in: each of these starts a wasm instance.
import { type InstanceOptions, MAX_HEAP_BYTES } from './binary/index.js';
import { checkCount, checkObject } from './checks.js';
import { Engine } from './engine/engine.js';
import { ModelFiles } from './files/model-files.js';
import { Context } from './lifetime/context.js';
import { RuntimeHandle } from './runtime.js';
import { inspect } from './session/inspect.js';
import { estimate, inScratch } from './session/scratch.js';
import type {
  LoadOptions,
  MemoryEstimate,
  ModelInfo,
  ModelSource,
  Runtime,
  RuntimeOptions,
  Session,
} from './types.js';

const MIB = 2 ** 20;

async function start(options: InstanceOptions): Promise<Context> {
  return new Context(await Engine.start(options));
}

/** Creates one wasm instance whose memory is `heapBytes` (rounded up to 64 KiB) for its whole life. */
export async function createRuntime(options: RuntimeOptions): Promise<Runtime> {
  checkObject(options, 'The options, with heapBytes,');
  const { heapBytes, threads, kernels, wasm, signal } = options;
  return new RuntimeHandle(await start({ heapBytes, threads, kernels, wasm, signal }));
}

/**
 * The one-line way in: loads the model into a runtime of its own, freed with the session.
 * Without `heapBytes`, the heap is `estimateMemory(...).heapBytes`, plus `headroomBytes`
 * (default 256 MiB where the estimate is not exact, else 1 MiB; untouched pages cost no RAM).
 * Heap tensors that the caller makes come out of the headroom.
 */
export async function loadSession(
  model: ModelSource,
  options: LoadOptions & Partial<RuntimeOptions> & { headroomBytes?: number } = {},
): Promise<Session> {
  const files = new ModelFiles(model, options);
  const { headroomBytes, threads, kernels } = options;
  checkCount(headroomBytes, 'headroomBytes');
  let { heapBytes, wasm } = options;
  if (heapBytes === undefined) {
    const [needed, compiled] = await inScratch(files, options, function* (context) {
      return [yield* estimate(context, files, options), context.engine.compiled] as const;
    });
    // Threads need the binary compiled for shared memory.
    if ((threads ?? 1) === 1) wasm = compiled;
    const wanted = needed.heapBytes + (headroomBytes ?? (needed.exact ? MIB : 256 * MIB));
    heapBytes = Math.max(needed.heapBytes, Math.min(wanted, MAX_HEAP_BYTES));
  }
  return loadInOwnRuntime(files, options, { heapBytes, threads, kernels, wasm });
}

/** @internal The session's runtime is freed with it. */
export async function loadInOwnRuntime(
  files: ModelFiles,
  options: LoadOptions,
  runtimeOptions: RuntimeOptions,
): Promise<Session> {
  let runtime: RuntimeHandle | undefined;
  try {
    runtime = new RuntimeHandle(await start({ ...runtimeOptions, signal: options.signal }));
    const session = await runtime.loadFiles(files, options);
    runtime.context.keystone = session.claim;
    return session;
  } catch (error) {
    runtime?.dispose();
    files.release();
    throw error;
  }
}

/** Says which `heapBytes` a model needs, without running it and without a heap of that size. */
export async function estimateMemory(
  model: ModelSource,
  options: LoadOptions & Omit<RuntimeOptions, 'heapBytes'> = {},
): Promise<MemoryEstimate> {
  const files = new ModelFiles(model, options, 'graph');
  return inScratch(files, options, (context) => estimate(context, files, options)).finally(() =>
    files.release(),
  );
}

/** Reads what any model declares, and why it would not load. Its external data is not read. */
export async function inspectModel(
  model: ModelSource,
  options: Pick<LoadOptions, 'signal' | 'onProgress'> & Pick<RuntimeOptions, 'kernels' | 'wasm'> = {},
): Promise<ModelInfo> {
  const files = new ModelFiles(model, options, 'graph');
  return inScratch(files, options, (context) => inspect(context, files, options)).finally(() =>
    files.release(),
  );
}
