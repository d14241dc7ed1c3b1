// The one way into the wasm: a fresh instance with a memory of its own.
import { PlateauError } from '../errors.js';
import { loadBinary, type WasmSource } from './compile.js';
import createModule, { type EmbindModule } from './glue.js';
import { type KernelSet, supportsKernels } from './host.js';

export const PAGE_BYTES = 65536;
export const MIN_HEAP_BYTES = 2 ** 20;
export const MAX_HEAP_BYTES = 2 ** 32;

export interface InstanceOptions {
  heapBytes: number;
  threads?: number;
  kernels?: 'auto' | KernelSet;
  wasm?: WasmSource;
}

export interface Instance<Module> {
  module: Module;
  memory: WebAssembly.Memory;
  kernels: KernelSet;
  threads: number;
  /** Ends the worker threads, if any. The instance must not be used afterwards. */
  terminate(): void;
}

export async function instantiate<Module>(options: InstanceOptions): Promise<Instance<Module>> {
  const { heapBytes, threads = 1, kernels: wanted = 'auto', wasm } = options;
  const pages = heapPages(heapBytes);
  const { compiled, kernels } = await loadBinary(chooseKernels(wanted), wasm);
  if (wanted !== 'auto' && wanted !== kernels) {
    throw new PlateauError(
      'INVALID_INPUT',
      `kernels is '${wanted}', but the wasm binary is the '${kernels}' one.`,
    );
  }
  const memory = createMemory(pages);
  const module = await link(compiled, memory);
  return { module: module as Module, memory, kernels, threads, terminate() {} };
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
  if (wanted !== 'simd' && supportsKernels('relaxed')) return 'relaxed';
  if (wanted === 'relaxed') {
    throw new PlateauError('ENVIRONMENT', "This engine has no relaxed SIMD. Use kernels: 'auto' or 'simd'.");
  }
  return 'simd';
}

function createMemory(pages: number): WebAssembly.Memory {
  try {
    return new WebAssembly.Memory({ initial: pages, maximum: pages });
  } catch (cause) {
    throw new PlateauError(
      'OUT_OF_MEMORY',
      `The engine refused a heap of ${pages * PAGE_BYTES} bytes. Ask for less, or dispose other runtimes first.`,
      { cause },
    );
  }
}

function link(compiled: WebAssembly.Module, memory: WebAssembly.Memory): Promise<EmbindModule> {
  return new Promise((resolve, reject) => {
    const fail = (cause: unknown) =>
      reject(
        new PlateauError('ENVIRONMENT', `The wasm binary could not be started: ${String(cause)}`, { cause }),
      );
    createModule({
      wasmMemory: memory,
      instantiateWasm: (imports, done) =>
        void WebAssembly.instantiate(compiled, imports).then(done).catch(fail),
    }).then(resolve, fail);
  });
}
