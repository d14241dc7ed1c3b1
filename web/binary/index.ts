// The one way into the wasm: a fresh instance with a memory of its own.
import { PlateauError } from '../errors.js';
import { type Binary, loadBinary, type WasmSource } from './compile.js';
import createModule, { type EmbindModule } from './glue.js';
import { isRelaxedSlower, type KernelSet, reasonOf, supportsKernels } from './host.js';
import { requireSharedMemory, startWorkers, type ThreadExports } from './threads.js';

export const PAGE_BYTES = 65536;
export const MIN_HEAP_BYTES = 2 ** 20;
export const MAX_HEAP_BYTES = 2 ** 32;
export const MAX_THREADS = 64;

export interface InstanceOptions {
  heapBytes: number;
  threads?: number;
  kernels?: 'auto' | KernelSet;
  wasm?: WasmSource;
  signal?: AbortSignal;
  /** Counts the threads' stacks and scratch, but starts no workers and needs no shared memory. */
  estimateOnly?: boolean;
  /** An instance with the same `threads`, whose binary is used in place of `wasm`. */
  sibling?: Binary;
}

export interface Instance<Module> {
  module: Module;
  compiled: WebAssembly.Module;
  memory: WebAssembly.Memory;
  kernels: KernelSet;
  threads: number;
  /** Ends the worker threads, if any. The instance must not be used afterwards. */
  terminate(): void;
}

export async function instantiate<Module>(options: InstanceOptions): Promise<Instance<Module>> {
  const { heapBytes, threads = 1, kernels: wanted = 'auto', wasm, estimateOnly = false, sibling } = options;
  const pages = heapPages(heapBytes);
  checkThreads(threads);
  const shared = threads > 1 && (!estimateOnly || sibling !== undefined);
  if (shared) requireSharedMemory(threads);
  const { compiled, kernels } =
    sibling ?? (await loadBinary(chooseKernels(wanted), wasm, shared, options.signal));
  if (wanted !== 'auto' && wanted !== kernels) {
    throw new PlateauError(
      'INVALID_INPUT',
      `kernels is '${wanted}', but the wasm binary is the '${kernels}' one.`,
    );
  }

  const memory = createMemory(pages, shared);
  const workers =
    shared && !estimateOnly ? await startWorkers(threads - 1, compiled, memory, options.signal) : undefined;
  try {
    const { module, exports } = await link(compiled, memory);
    if (threads > 1) createPool(exports, threads);
    workers?.serve(module);
    const terminate = (): void => {
      exports.plateau_stop_pool();
      workers?.terminate();
    };
    return { module: module as Module, compiled, memory, kernels, threads, terminate };
  } catch (error) {
    workers?.terminate();
    throw error;
  }
}

function checkThreads(threads: number): void {
  if (!Number.isInteger(threads) || threads < 1) {
    throw new PlateauError(
      'INVALID_INPUT',
      `threads must be a whole number from 1 up, but got ${String(threads)}.`,
    );
  }
  if (threads > MAX_THREADS) {
    throw new PlateauError('LIMIT', `threads is ${threads}, and the most is ${MAX_THREADS}.`);
  }
}

function createPool(exports: ThreadExports, threads: number): void {
  const neededBytes = Math.ceil(exports.plateau_create_pool(threads) / PAGE_BYTES) * PAGE_BYTES;
  if (neededBytes === 0) return;
  const message = `The stacks of ${threads} threads need a heap of at least ${neededBytes} bytes.`;
  throw new PlateauError('OUT_OF_MEMORY', message, { neededBytes, exact: true });
}

function heapPages(heapBytes: unknown): number {
  if (typeof heapBytes !== 'number' || !(heapBytes > 0)) {
    throw new PlateauError(
      'INVALID_INPUT',
      `heapBytes must be a positive number, but got ${String(heapBytes)}.`,
    );
  }
  if (heapBytes > MAX_HEAP_BYTES) {
    throw new PlateauError(
      'LIMIT',
      `A heap of ${heapBytes} bytes is more than the 4 GiB that WebAssembly can address.`,
    );
  }
  const pages = Math.ceil(heapBytes / PAGE_BYTES);
  if (pages * PAGE_BYTES < MIN_HEAP_BYTES) {
    const message = `heapBytes is ${heapBytes}, but a runtime needs at least ${MIN_HEAP_BYTES} (1 MiB).`;
    throw new PlateauError('OUT_OF_MEMORY', message, { neededBytes: MIN_HEAP_BYTES, exact: true });
  }
  return pages;
}

function chooseKernels(wanted: unknown): KernelSet {
  if (wanted !== 'auto' && wanted !== 'simd' && wanted !== 'relaxed') {
    throw new PlateauError(
      'INVALID_INPUT',
      `kernels must be 'auto', 'simd' or 'relaxed', but got ${String(wanted)}.`,
    );
  }
  if (typeof WebAssembly === 'undefined' || !supportsKernels('simd')) {
    throw new PlateauError(
      'ENVIRONMENT',
      'Plateau needs WebAssembly with SIMD, which this engine lacks or has switched off. ' +
        'Chrome 95, Firefox 100, Safari 16.4 and later have it.',
    );
  }
  if (wanted === 'auto' && isRelaxedSlower()) return 'simd';
  if (wanted !== 'simd' && supportsKernels('relaxed')) return 'relaxed';
  if (wanted === 'relaxed') {
    throw new PlateauError('ENVIRONMENT', "This engine has no relaxed SIMD. Use kernels: 'auto' or 'simd'.");
  }
  return 'simd';
}

function createMemory(pages: number, shared: boolean): WebAssembly.Memory {
  try {
    return new WebAssembly.Memory({ initial: pages, maximum: pages, shared });
  } catch (cause) {
    throw new PlateauError(
      'OUT_OF_MEMORY',
      `The engine refused a heap of ${pages * PAGE_BYTES} bytes. Ask for less, or dispose other runtimes first.`,
      { cause },
    );
  }
}

function link(
  compiled: WebAssembly.Module,
  memory: WebAssembly.Memory,
): Promise<{ module: EmbindModule; exports: ThreadExports }> {
  return new Promise((resolve, reject) => {
    let exports: ThreadExports;
    const fail = (cause: unknown): void =>
      reject(
        new PlateauError('ENVIRONMENT', `The wasm binary could not be started: ${reasonOf(cause)}.`, {
          cause,
        }),
      );
    createModule({
      wasmMemory: memory,
      instantiateWasm(imports, done) {
        WebAssembly.instantiate(compiled, imports)
          .then((instance) => {
            exports = instance.exports as unknown as ThreadExports;
            done(instance);
          })
          .catch(fail);
      },
    }).then((module) => resolve({ module, exports }), fail);
  });
}
