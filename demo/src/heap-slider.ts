// Moves the heap between the least that a model runs in and the one for full speed, and compares the times.
import type { MemoryEstimate } from 'plateau-onnx';
import { barItem, byId, formatMib } from './dom.js';

const PAGE_BYTES = 65536;

export class HeapSlider {
  readonly #slider = byId<HTMLInputElement>('budget');
  /** The best time in each heap, for the present sizes. */
  readonly #times = new Map<number, number>();
  #range: MemoryEstimate | undefined;

  /** `onMove` follows the thumb, and `onChoice` comes when it is let go. */
  constructor(onMove: () => void, onChoice: () => void) {
    this.#slider.oninput = onMove;
    this.#slider.onchange = onChoice;
  }

  /** Undefined where there is no choice. The two ends may be a hundredfold apart, so each step is a ratio. */
  get heapBytes(): number | undefined {
    if (!this.#range) return undefined;
    const { minHeapBytes, heapBytes } = this.#range;
    const share = this.#slider.valueAsNumber / Number(this.#slider.max);
    return Math.round((minHeapBytes * (heapBytes / minHeapBytes) ** share) / PAGE_BYTES) * PAGE_BYTES;
  }

  /** Forgets the times, which were for other sizes. The thumb stays where it is. */
  offer(need: MemoryEstimate | undefined): void {
    this.#range = need?.exact && need.minHeapBytes < need.heapBytes ? need : undefined;
    byId('budget-controls').hidden = !this.#range;
    this.#times.clear();
    this.#showTimes();
  }

  moveToFull(): void {
    this.#slider.value = this.#slider.max;
  }

  record(heapBytes: number, milliseconds: number): void {
    this.#times.set(heapBytes, Math.min(milliseconds, this.#times.get(heapBytes) ?? Infinity));
    this.#showTimes();
  }

  #showTimes(): void {
    const longest = Math.max(...this.#times.values());
    const items = [...this.#times]
      .sort(([a], [b]) => a - b)
      .map(([heapBytes, time]) =>
        barItem(formatMib(heapBytes), time / (longest || 1), `${time.toFixed(1)} ms`),
      );
    byId('times').replaceChildren(...items);
  }
}
