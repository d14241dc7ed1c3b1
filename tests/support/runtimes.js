/** The built package, for code that also runs outside Jest, where its name does not resolve. */
export const importPlateau = () => import('../../dist/index.js');

const SHARED_HEAP_BYTES = 128 << 20;

/** Every kernel set that this engine runs, or those named in PLATEAU_KERNELS. */
export async function kernelSets() {
  if (process.env.PLATEAU_KERNELS) return process.env.PLATEAU_KERNELS.split(',');
  const { createRuntime } = await importPlateau();
  const runtime = await createRuntime({ heapBytes: 16 << 20 });
  const best = runtime.kernels;
  runtime.dispose();
  return best === 'simd' ? ['simd'] : ['simd', best];
}

/** A runtime whose free memory reads as NaN, so that a kernel which counts on zeros is found out. */
export async function dirtyRuntime(kernels, heapBytes = SHARED_HEAP_BYTES, threads = 1) {
  const { createRuntime } = await importPlateau();
  const runtime = await createRuntime({ heapBytes, kernels, threads });
  const filler = runtime.tensor('uint8', [runtime.memory().largestFreeBytes - 4096]);
  filler.data.fill(0xff);
  filler.dispose();
  return runtime;
}

let shared;

/** One runtime per kernel set, shared by the tests of a file. */
export function sharedRuntimes() {
  shared ??= kernelSets().then((sets) => Promise.all(sets.map((kernels) => dirtyRuntime(kernels))));
  return shared;
}

/** After a trap or a leak, which would otherwise fail every later test too. */
export function forgetSharedRuntimes() {
  shared = undefined;
}
