// The ways in: each of these starts a wasm instance.
import { type InstanceOptions } from './binary/index.js';
import { checkCount, checkObject } from './checks.js';
import { Engine } from './engine/engine.js';
import { PlateauError } from './errors.js';
import { ModelFiles } from './files/model-files.js';
import { Context } from './lifetime/context.js';
import { RuntimeHandle } from './runtime.js';
import { heapsToTry } from './session/heap-choice.js';
import { inspect } from './session/inspect.js';
import { inScratch, size } from './session/scratch.js';
import type {
  LoadOptions,
  MemoryEstimate,
  ModelInfo,
  ModelSource,
  Runtime,
  RuntimeOptions,
  Session,
} from './types.js';

async function start(options: InstanceOptions): Promise<Context> {
  return new Context(await Engine.start(options));
}

/** Where the engine refuses `heapBytes`, tries each of the others in turn. */
function startInFirstHeap(options: InstanceOptions, [next, ...others]: number[]): Promise<Context> {
  return start(options).catch((error: unknown) => {
    const isRefused = error instanceof PlateauError && error.code === 'OUT_OF_MEMORY';
    if (!isRefused || next === undefined) throw error;
    return startInFirstHeap({ ...options, heapBytes: next }, others);
  });
}

/** Creates one wasm instance whose memory is `heapBytes` (rounded up to 64 KiB) for its whole life. */
export async function createRuntime(options: RuntimeOptions): Promise<Runtime> {
  checkObject(options, 'The options, with heapBytes,');
  const { heapBytes, threads, kernels, wasm, signal } = options;
  return new RuntimeHandle(await start({ heapBytes, threads, kernels, wasm, signal }));
}

/**
 * The one-line way in: loads the model into a runtime of its own, freed with the session.
 * Without `heapBytes`, the heap is `estimateMemory(...).heapBytes`, plus `headroomBytes` (default 1 MiB).
 * Where the estimate is not exact, the largest inputs get 256 MiB of headroom (untouched pages cost no RAM).
 * Where that heap is too large to have, it goes down towards `minHeapBytes`, and runs are computed in parts.
 * Heap tensors that the caller makes come out of the headroom.
 */
export async function loadSession(
  model: ModelSource,
  options: LoadOptions & Partial<RuntimeOptions> & { headroomBytes?: number } = {},
): Promise<Session> {
  const files = new ModelFiles(model, options);
  const { headroomBytes, threads, kernels } = options;
  checkCount(headroomBytes, 'headroomBytes');
  const { heapBytes, wasm } = options;
  if (heapBytes !== undefined) return loadInOwnRuntime(files, options, { heapBytes, threads, kernels, wasm });
  const [sizing, compiled] = await inScratch(files, options, function* (context) {
    return [yield* size(context, files, options), context.engine.compiled] as const;
  });
  // Threads need the binary compiled for shared memory.
  const settings = { threads, kernels, wasm: (threads ?? 1) === 1 ? compiled : wasm };
  const [wanted, ...smaller] = heapsToTry(sizing, headroomBytes);
  return loadInOwnRuntime(files, options, { ...settings, heapBytes: wanted }, smaller);
}

/** @internal The session's runtime is freed with it. */
export async function loadInOwnRuntime(
  files: ModelFiles,
  options: LoadOptions,
  runtimeOptions: RuntimeOptions,
  heapsIfRefused: number[] = [],
): Promise<Session> {
  let runtime: RuntimeHandle | undefined;
  try {
    const context = await startInFirstHeap({ ...runtimeOptions, signal: options.signal }, heapsIfRefused);
    runtime = new RuntimeHandle(context);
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
  const { estimate } = await inScratch(files, options, (context) => size(context, files, options)).finally(
    () => files.release(),
  );
  return estimate;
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
