// A model's file and its external data, which stay outside the heap.
import { reasonOf } from '../binary/host.js';
import { checkFunction, checkObject } from '../checks.js';
import type { FileRange } from '../engine/generated/protocol.js';
import type { Files } from '../engine/host.js';
import { PlateauError } from '../errors.js';
import { type Job, waitFor } from '../lifetime/queue.js';
import type { LoadOptions, ModelSource } from '../types.js';
import { type Beside, checkedLocation, isBeside, locateExternal, placesBeside } from './external.js';
import { MemoryFile, type ModelFile } from './model-file.js';
import { open, openAtOnce, type Opened } from './open.js';
import { RemoteFile, type Transfer } from './remote-file.js';
import { refuseOtherFormats, refusePlaceholder, SNIFFED_BYTES } from './sniff.js';
import { closeResponse, type Reading } from './source.js';
import { fetchStructure } from './structure.js';

/**
 * What the files are read for, and the size up to which one is then read whole. A graph needs no large weight.
 * A checkpoint replaces all weights or none, so no download may fail halfway through that.
 */
const WHOLE_BYTES = { model: 16 * 2 ** 20, graph: 0, checkpoint: Infinity };
type Purpose = keyof typeof WHOLE_BYTES;

export class ModelFiles implements Files {
  readonly purpose: Purpose;
  readonly what: string;
  /** The model, then its external data in the order of its locations. One that is not open is absent. */
  readonly #files: (ModelFile | undefined)[] = [];
  readonly #source: ModelSource;
  readonly #options: Pick<LoadOptions, 'externalData' | 'onProgress'>;
  /** By file. */
  readonly #progress: { done: number; total: number | undefined }[] = [];
  #finalUrl: string | undefined;
  #locations: readonly string[] = [];

  // During a series of reads.
  #lastRead: ModelFile | undefined;
  #missed: FileRange[] = [];
  #failure: { error: unknown } | undefined;
  /** Takes a read of bytes that are not at hand, and promises to write them later. */
  takeOverRead: ((into: Uint8Array) => void) | undefined;

  constructor(source: ModelSource, options: LoadOptions, purpose: Purpose = 'model') {
    checkObject(options, 'The options');
    const { externalData, onProgress } = options;
    if (externalData !== undefined && typeof externalData !== 'function')
      checkObject(externalData, 'externalData');
    checkFunction(onProgress, 'onProgress');
    this.purpose = purpose;
    this.what = purpose === 'checkpoint' ? 'The checkpoint' : 'The model';
    this.#source = source;
    this.#options = { externalData, onProgress };
  }

  /** Opens the model's own file, and fetches its graph. */
  *readMain(): Job<void> {
    if (this.#files[0]) return;
    const reading = this.#reading(0, this.what);
    const atOnce = openAtOnce(this.#source, reading, WHOLE_BYTES[this.purpose]);
    const { file, finalUrl } = atOnce
      ? { file: atOnce }
      : yield* this.#wait(async (signal) => {
          const opened = await open(this.#source, { ...reading, signal }, WHOLE_BYTES[this.purpose]);
          if (opened.file instanceof RemoteFile) await fetchStructure(opened.file, { signal });
          return opened;
        });
    this.#finalUrl = finalUrl;
    yield* this.#add(0, file);
  }

  /** A checkpoint's bytes, after readMain. */
  get mainBytes(): Uint8Array {
    return (this.#files[0] as MemoryFile).bytes;
  }

  refuseOtherFormats(): void {
    refuseOtherFormats(startOf(this.#files[0] as ModelFile), this.what);
  }

  /** Whether `fetch` has nothing to do. For a graph alone, only the files that hold `ranges` must be open. */
  has(locations: readonly string[], ranges: readonly FileRange[]): boolean {
    // All are checked before any is read.
    locations.forEach(checkedLocation);
    this.#locations = locations;
    return this.#toOpen(ranges).length === 0 && ranges.every((range) => !this.remoteFor(range));
  }

  /** Opens the external data that `has` was last told of, and fetches `ranges` to keep. */
  *fetch(ranges: readonly FileRange[]): Job<void> {
    for (const index of this.#toOpen(ranges))
      yield* this.#add(index, yield* this.#wait((signal) => this.#openExternal(index, signal)));
    for (const [index, file] of this.#files.entries()) {
      const own = file instanceof RemoteFile ? ranges.filter((range) => range.file === index) : [];
      if (own.length > 0) yield* this.#wait((signal) => (file as RemoteFile).keep(own, { signal }));
    }
  }

  /** The file to fetch a range from, unless its bytes are at hand. */
  remoteFor(range: FileRange): RemoteFile | undefined {
    const file = this.#files[range.file];
    return file instanceof RemoteFile && !file.isKept(range) ? file : undefined;
  }

  remote(index: number): RemoteFile {
    return this.#files[index] as RemoteFile;
  }

  get hasRemote(): boolean {
    return this.#files.some((file) => file instanceof RemoteFile);
  }

  /** For fetching weights from a file: counts them towards the download's progress. */
  transferFor(index: number, signal: AbortSignal): Transfer {
    const { size } = this.#files[index] as ModelFile;
    const onBytes = (count: number): void =>
      this.#report(index, Math.min(this.#progress[index].done + count, size), size);
    return { signal, onBytes };
  }

  /** What was not fetched as a weight was the graph, or is not needed. */
  reportComplete(): void {
    for (const progress of this.#progress) if (progress) progress.done = progress.total ?? progress.done;
    this.#report(0, this.#progress[0].done, this.#progress[0].done);
  }

  /** The wasm takes a file that is not open to be long enough for any weight. */
  size(index: number): number {
    return this.#files[index]?.size ?? Number.MAX_SAFE_INTEGER;
  }

  /** The wasm fails if this returns false, and finishReads then tells why. */
  read(index: number, offset: number, into: Uint8Array): boolean {
    try {
      const file = this.#files[index];
      // A model may have thousands of files, so only one is open at a time.
      if (file !== this.#lastRead) this.#lastRead?.finishReads?.();
      this.#lastRead = file;
      if (file?.read(offset, into)) return true;
      this.takeOverRead?.(into);
      if (this.takeOverRead) return true;
      this.#missed.push({ file: index, offset, length: into.length });
    } catch (error) {
      this.#failure ??= { error };
    }
    return false;
  }

  /** Ends a series of reads. Throws if one failed, and returns those that were not at hand. */
  finishReads(): FileRange[] {
    const [failure, last, missed] = [this.#failure, this.#lastRead, this.#missed.splice(0)];
    this.#failure = this.#lastRead = undefined;
    last?.finishReads?.();
    if (failure) throw failure.error;
    return missed;
  }

  checkIntact(): void {
    for (const file of this.#files) if (file instanceof MemoryFile) file.checkIntact();
  }

  /** Frees all that was fetched, and closes a Response that was never read. */
  release(): void {
    closeResponse(this.#source);
    for (const file of this.#files.splice(0)) file?.release?.();
  }

  /** A checkpoint keeps its place in the queue while it is read, so that later runs see its weights. */
  #wait<T>(work: (signal: AbortSignal | undefined) => Promise<T>): Job<T> {
    return waitFor(work, this.purpose === 'checkpoint');
  }

  #toOpen(ranges: readonly FileRange[]): number[] {
    const all = this.#locations.map((_, index) => index + 1);
    const needed = this.purpose === 'graph' ? new Set(ranges.map(({ file }) => file)) : all;
    return [...needed].filter((index) => !this.#files[index]);
  }

  #reading(index: number, what: string): Reading {
    return { what, onBytes: (done, total) => this.#report(index, done, total) };
  }

  #report(index: number, done: number, total: number | undefined): void {
    this.#progress[index] = { done, total };
    if (!this.#options.onProgress) return;
    const sum = (part: 'done' | 'total'): number =>
      this.#progress.reduce((bytes, file) => bytes + (file[part] ?? NaN), 0);
    this.#options.onProgress({ phase: 'download', done: sum('done'), total: sum('total') || undefined });
  }

  *#add(index: number, file: ModelFile): Job<void> {
    this.#files[index] = file;
    if (file instanceof MemoryFile) {
      const done = this.#progress[index]?.done ?? 0;
      this.#progress[index] = { done, total: done };
    } else if (file instanceof RemoteFile && this.purpose === 'model') {
      yield { report: () => this.#report(index, 0, file.size) };
    } else {
      // All that will be read of it is at hand.
      yield { report: () => this.#report(index, file.size, file.size) };
    }
  }

  async #openExternal(index: number, signal: AbortSignal | undefined): Promise<ModelFile> {
    const location = this.#locations[index - 1];
    const what = `${this.what}'s external data '${location}'`;
    let found: ModelSource | Beside | undefined;
    try {
      found = await locateExternal(location, this.#source, this.#options.externalData);
    } catch (cause) {
      throw new PlateauError('FETCH_FAILED', `${what} could not be read: ${reasonOf(cause)}.`, { cause });
    }
    const sources = isBeside(found) ? placesBeside([found.besideModel, this.#finalUrl], location) : [found];
    let firstError: PlateauError | undefined;
    for (const source of sources) {
      if (source == null) continue;
      try {
        const reading = { ...this.#reading(index, what), signal };
        const { file }: Opened = await open(source, reading, WHOLE_BYTES[this.purpose]);
        if (file instanceof RemoteFile)
          await file.keepInOrder({ offset: 0, length: SNIFFED_BYTES }, { signal });
        refusePlaceholder(startOf(file), what);
        return file;
      } catch (error) {
        if (!(error instanceof PlateauError) || error.code === 'OUT_OF_MEMORY' || signal?.aborted)
          throw error;
        firstError ??= error;
      }
    }
    const message = `${what} is missing. Load it from a URL or a path with that file beside it, or give the file in the externalData option.`;
    throw firstError ?? new PlateauError('FETCH_FAILED', message);
  }
}

function startOf(file: ModelFile): Uint8Array {
  const start = new Uint8Array(Math.min(file.size, SNIFFED_BYTES));
  try {
    file.read(0, start);
  } finally {
    file.finishReads?.();
  }
  return start;
}
