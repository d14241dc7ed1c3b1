// Which heap to take or to name for a model, given that a true bound can be too large to have.
import { MAX_HEAP_BYTES } from '../binary/index.js';
import type { MemoryEstimate } from '../types.js';

const MIB = 2 ** 20;
const EXACT_HEADROOM = MIB;
const INEXACT_HEADROOM = 256 * MIB;
/** Beyond the least heap. Parts gain nothing from more than the first. */
const ROOM_FOR_PARTS = [256 * MIB, 64 * MIB, 16 * MIB, 0];

export interface Sizing {
  estimate: MemoryEstimate;
  /** The heap for the largest inputs alone, with 1 for every size that data decides. */
  plainHeapBytes: number;
}

/**
 * The heaps for `loadSession` to try, in order: one that covers the bound at full speed; then ever smaller ones that
 * cover it in parts, and one for ordinary inputs.
 */
export function heapsToTry({ estimate, plainHeapBytes }: Sizing, headroomBytes?: number): number[] {
  const withHeadroom = (bytes: number, headroom: number): number =>
    Math.max(bytes, Math.min(bytes + (headroomBytes ?? headroom), MAX_HEAP_BYTES));
  const plain = withHeadroom(plainHeapBytes, INEXACT_HEADROOM);
  const bounded = withHeadroom(estimate.heapBytes, EXACT_HEADROOM);
  const full = estimate.exact || plain < bounded ? bounded : plain;
  const inParts = ROOM_FOR_PARTS.map((room) => withHeadroom(estimate.minHeapBytes + room, EXACT_HEADROOM));
  const smaller = [...inParts, plain].filter((bytes) => bytes < full).sort((a, b) => b - a);
  const heaps = [full, ...smaller].filter((bytes) => bytes <= MAX_HEAP_BYTES);
  // If none can be had, the least of them says why.
  return heaps.length > 0 ? heaps : [smaller.at(-1) ?? full];
}

/** What a load that found no room asks for. */
export function neededToLoad({ estimate, plainHeapBytes }: Sizing): { bytes: number; isEnough: boolean } {
  const isEnough = estimate.bound !== 'lower';
  if (estimate.heapBytes <= MAX_HEAP_BYTES) return { bytes: estimate.heapBytes, isEnough };
  return estimate.minHeapBytes > MAX_HEAP_BYTES && plainHeapBytes <= MAX_HEAP_BYTES
    ? { bytes: plainHeapBytes, isEnough: false }
    : { bytes: estimate.minHeapBytes, isEnough };
}
