// A file whose ranges have to be waited for: a Blob, or a URL. The wasm cannot wait, so what it will read is
// fetched first.
import { allocating } from '../elements.js';
import type { ModelFile, Range } from './model-file.js';

export interface Transfer {
  signal?: AbortSignal;
  /** Told of each piece as it arrives. */
  onBytes?: (count: number) => void;
}

/** Fills `into` from `offset` on. */
export type FetchRange = (offset: number, into: Uint8Array, transfer: Transfer) => Promise<void>;

export interface Piece {
  offset: number;
  bytes: Uint8Array;
}

const PAGE_BYTES = 4096;
/** A request is worth this many bytes, so ranges that are closer are fetched as one. */
const NEAR_BYTES = 32 * 1024;
const [LEAST_AHEAD_BYTES, MOST_AHEAD_BYTES] = [16 * 1024, 1024 * 1024];
/** Past a jump of this length, reading ahead starts small again. */
const FAR_BYTES = 128 * 1024;
/** As many as a browser opens to one server. */
const REQUESTS_AT_ONCE = 6;

/** The ranges in order, with near ones joined. */
export function joinNear(ranges: readonly Range[]): Range[] {
  const joined: Range[] = [];
  for (const { offset, length } of [...ranges].sort((a, b) => a.offset - b.offset)) {
    const last = joined.at(-1);
    if (last && offset <= last.offset + last.length + NEAR_BYTES)
      last.length = Math.max(last.length, offset + length - last.offset);
    else joined.push({ offset, length });
  }
  return joined;
}

/** Does the work for each item, a few at a time. Starts no more after a failure. */
export async function inParallel<T>(items: readonly T[], work: (item: T) => Promise<void>): Promise<void> {
  let next = 0;
  const takeTurns = async (): Promise<void> => {
    try {
      while (next < items.length) await work(items[next++]);
    } finally {
      next = items.length;
    }
  };
  await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, takeTurns));
}

export class RemoteFile implements ModelFile {
  readonly size: number;
  readonly fetchRange: FetchRange;
  /** The weights that the next steps of a load read. */
  staged: Piece[] = [];
  /** The graph and the small weights, by page. They are kept, since a load compiles more than once. */
  readonly #pages = new Map<number, Uint8Array>();
  /** What the last request brought beyond what was asked for. */
  #ahead: Piece;
  /** Where the present stretch of nearly sequential requests began. */
  #stretchStart = 0;

  /** `start` is the file's first bytes, if they have come already. */
  constructor(size: number, fetchRange: FetchRange, start: Uint8Array = new Uint8Array()) {
    this.size = size;
    this.fetchRange = fetchRange;
    this.#ahead = { offset: 0, bytes: start };
  }

  isKept({ offset, length }: Range): boolean {
    return this.#firstMissing(offset, offset + length) === undefined;
  }

  read(offset: number, into: Uint8Array): boolean {
    const end = offset + into.length;
    const piece = this.staged.find((each) => each.offset <= offset && end <= each.offset + each.bytes.length);
    if (piece) {
      into.set(piece.bytes.subarray(offset - piece.offset, end - piece.offset));
      return true;
    }
    for (let at = offset; at < end; at += PAGE_BYTES - (at % PAGE_BYTES)) {
      const page = this.#pages.get(Math.floor(at / PAGE_BYTES));
      if (!page) return false;
      into.set(page.subarray(at % PAGE_BYTES, (at % PAGE_BYTES) + end - at), at - offset);
    }
    return true;
  }

  /** For a reader that goes through the file in order: the longer it goes on, the more each request brings. */
  async keepInOrder({ offset, length }: Range, transfer: Transfer): Promise<void> {
    const end = offset + length;
    for (let at; (at = this.#firstMissing(at ?? offset, end)) !== undefined;) {
      const aheadEnd = this.#ahead.offset + this.#ahead.bytes.length;
      if (at < this.#ahead.offset || Math.min(at + PAGE_BYTES, this.size) > aheadEnd) {
        if (at < this.#ahead.offset || at > aheadEnd + FAR_BYTES) this.#stretchStart = at;
        const ahead = Math.min(Math.max(at - this.#stretchStart, LEAST_AHEAD_BYTES), MOST_AHEAD_BYTES);
        this.#ahead = await this.#fetchPages(at, Math.max(end, at + ahead), transfer);
      }
      this.#keepFrom(this.#ahead, at, end);
    }
  }

  async keep(ranges: readonly Range[], transfer: Transfer): Promise<void> {
    const missing = ranges.filter((range) => !this.isKept(range));
    await inParallel(joinNear(missing), async ({ offset, length }) => {
      const at = offset - (offset % PAGE_BYTES);
      this.#keepFrom(await this.#fetchPages(at, offset + length, transfer), at, offset + length);
    });
  }

  release(): void {
    this.#pages.clear();
    this.staged = [];
  }

  /** The start of the first page between the offsets that is not kept. */
  #firstMissing(from: number, end: number): number | undefined {
    for (let at = from - (from % PAGE_BYTES); at < Math.min(end, this.size); at += PAGE_BYTES)
      if (!this.#pages.has(at / PAGE_BYTES)) return at;
    return undefined;
  }

  async #fetchPages(offset: number, end: number, transfer: Transfer): Promise<Piece> {
    const bytes = allocating(
      () => new Uint8Array(Math.min(Math.ceil(end / PAGE_BYTES) * PAGE_BYTES, this.size) - offset),
    );
    await this.fetchRange(offset, bytes, transfer);
    return { offset, bytes };
  }

  /** Copies, so that the rest of the piece can go. */
  #keepFrom({ offset, bytes }: Piece, from: number, end: number): void {
    for (let at = from; at < Math.min(end, offset + bytes.length); at += PAGE_BYTES)
      this.#pages.set(at / PAGE_BYTES, bytes.slice(at - offset, at - offset + PAGE_BYTES));
  }
}
