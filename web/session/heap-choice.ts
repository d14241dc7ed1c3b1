// Which heap to take or to name for a model, given that a true bound can be too large to have.
import { MAX_HEAP_BYTES } from '../binary/index.js';
import type { MemoryEstimate } from '../types.js';

const MIB = 2 ** 20;
const EXACT_HEADROOM = MIB;
const INEXACT_HEADROOM = 256 * MIB;

export interface Sizing {
  estimate: MemoryEstimate;
  /** The heap for the largest inputs alone, with 1 for every size that data decides. */
  plainHeapBytes: number;
}

/** The heaps for `loadSession` to try, in order: one that covers the bound, then one for ordinary inputs. */
export function heapsToTry({ estimate, plainHeapBytes }: Sizing, headroomBytes?: number): number[] {
  const withHeadroom = (bytes: number, headroom: number): number =>
    Math.max(bytes, Math.min(bytes + (headroomBytes ?? headroom), MAX_HEAP_BYTES));
  const plain = withHeadroom(plainHeapBytes, INEXACT_HEADROOM);
  if (estimate.heapBytes > MAX_HEAP_BYTES) return [plain];
  const bounded = withHeadroom(estimate.heapBytes, EXACT_HEADROOM);
  if (plain < bounded) return [bounded, plain];
  return [estimate.exact ? bounded : plain];
}

/** What a load that found no room asks for. */
export function neededToLoad({ estimate, plainHeapBytes }: Sizing): { bytes: number; isEnough: boolean } {
  return estimate.heapBytes > MAX_HEAP_BYTES && plainHeapBytes <= MAX_HEAP_BYTES
    ? { bytes: plainHeapBytes, isEnough: false }
    : { bytes: estimate.heapBytes, isEnough: estimate.bound !== 'lower' };
}
