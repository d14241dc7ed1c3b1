import { importPlateau } from './runtimes.js';

const PAGE_BYTES = 65536;

/** Whether `use(runtime)` succeeds in a heap of this size. */
export async function fitsIn(heapBytes, use, runtimeOptions) {
  const { createRuntime } = await importPlateau();
  let runtime;
  try {
    runtime = await createRuntime({ ...runtimeOptions, heapBytes });
    await use(runtime);
    return true;
  } catch (error) {
    if (error.code === 'OUT_OF_MEMORY') return false;
    throw error;
  } finally {
    runtime?.dispose();
  }
}

/** The least `heapBytes` in which `use(runtime)` succeeds, to a page, by bisection. `guess` only saves time. */
export async function leastHeap(guess, use, runtimeOptions) {
  const fits = (pages) => fitsIn(pages * PAGE_BYTES, use, runtimeOptions);
  let enough = Math.ceil(guess / PAGE_BYTES);
  for (let step = 4; !(await fits(enough)); step *= 4) enough += step;
  let tooFew = enough - 4;
  for (let step = 16; tooFew > 0 && (await fits(tooFew)); step *= 4)
    [enough, tooFew] = [tooFew, Math.max(tooFew - step, 0)];
  while (enough - tooFew > 1) {
    const middle = (enough + tooFew) >> 1;
    if (await fits(middle)) enough = middle;
    else tooFew = middle;
  }
  return enough * PAGE_BYTES;
}

/** Takes all of a runtime's free memory but `bytes` and the heap's own alignment, until the result is disposed. */
export function leaveFree(runtime, bytes) {
  const ALIGNMENT_BYTES = 256;
  return runtime.tensor('uint8', [Math.max(runtime.memory().largestFreeBytes - bytes - ALIGNMENT_BYTES, 0)]);
}
