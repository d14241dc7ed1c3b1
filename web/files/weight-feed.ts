// Fetches a load's weights in the order of its steps, a few batches ahead of them.
import { allocating, discard } from '../elements.js';
import type { WeightRead } from '../engine/generated/protocol.js';
import type { ModelFiles } from './model-files.js';
import { inParallel, joinNear, type Piece, type RemoteFile } from './remote-file.js';

const BATCH_BYTES = 4 * 2 ** 20;
/** The next requests are under way while one ends, so that the line is never idle. */
const BATCHES_AT_ONCE = 3;

export interface Batch {
  /** The first step that needs it. */
  step: number;
  reads: WeightRead[];
  /** It is one part of a weight that its step only copies, and goes this far into the step's output. */
  copiedTo?: number;
}

function batchesOf(reads: readonly WeightRead[]): Batch[] {
  const batches: Batch[] = [];
  let room = 0;
  for (const read of reads) {
    const { step, range, isCopy } = read;
    if (isCopy && range.length > BATCH_BYTES) {
      for (let at = 0; at < range.length; at += BATCH_BYTES) {
        const part = {
          ...range,
          offset: range.offset + at,
          length: Math.min(BATCH_BYTES, range.length - at),
        };
        batches.push({ step, reads: [{ ...read, range: part }], copiedTo: at });
      }
      room = 0;
      continue;
    }
    if (range.length > room && batches.at(-1)?.reads.at(-1)?.step !== step) {
      batches.push({ step, reads: [] });
      room = BATCH_BYTES;
    }
    batches.at(-1)?.reads.push(read);
    room -= range.length;
  }
  return batches;
}

interface Fetched extends Piece {
  index: number;
  file: RemoteFile;
}

export class WeightFeed {
  readonly batches: readonly Batch[];
  readonly #files: ModelFiles;
  readonly #abort = new AbortController();
  /** Each batch reuses the buffer of one that is done. */
  readonly #buffers: Uint8Array[] = [];
  readonly #pending: Promise<Fetched[]>[] = [];
  #started = 0;
  #staged: Fetched[] = [];

  constructor(files: ModelFiles, reads: readonly WeightRead[]) {
    this.#files = files;
    this.batches = batchesOf(reads.filter(({ range }) => files.remoteFor(range)));
  }

  /** Makes the next batch readable in place of the last one, and returns its pieces. */
  async stageNext(): Promise<Piece[]> {
    for (const { file } of this.#staged) file.staged = [];
    while (this.#pending.length < BATCHES_AT_ONCE && this.#started < this.batches.length) {
      const fetching = this.#fetch(this.#started++);
      // Its failure is reported when its turn comes.
      fetching.catch(() => {});
      this.#pending.push(fetching);
    }
    this.#staged = (await this.#pending.shift()) as Fetched[];
    for (const piece of this.#staged) piece.file.staged.push(piece);
    return this.#staged;
  }

  close(): void {
    this.#abort.abort();
    this.#buffers.forEach(discard);
  }

  async #fetch(number: number): Promise<Fetched[]> {
    const ranges = this.batches[number].reads.map(({ range }) => range);
    const requests = [...new Set(ranges.map(({ file }) => file))].flatMap((index) => {
      const file = this.#files.remote(index);
      return joinNear(ranges.filter((range) => range.file === index)).map(({ offset, length }) => ({
        index,
        file,
        offset,
        length: Math.min(length, file.size - offset),
      }));
    });
    const buffer = this.#bufferFor(
      number,
      requests.reduce((sum, { length }) => sum + length, 0),
    );
    let end = 0;
    const pieces = requests.map((each) => ({ ...each, bytes: buffer.subarray(end, (end += each.length)) }));
    await inParallel(pieces, ({ index, file, offset, bytes }) =>
      file.fetchRange(offset, bytes, this.#files.transferFor(index, this.#abort.signal)),
    );
    return pieces;
  }

  #bufferFor(number: number, length: number): Uint8Array {
    const slot = number % BATCHES_AT_ONCE;
    const old = this.#buffers.at(slot);
    if (old && old.length >= length) return old;
    if (old) discard(old);
    return (this.#buffers[slot] = allocating(() => new Uint8Array(Math.max(length, BATCH_BYTES))));
  }
}
