// One of a model's files, as the wasm reads it: any range, without waiting.
import { nodeBuiltin } from '../binary/host.js';
import { invalid } from '../checks.js';
import { discard } from '../elements.js';
import { type Reading, unreadable } from './source.js';

export interface Range {
  offset: number;
  length: number;
}

export interface ModelFile {
  readonly size: number;
  /** Fills `into` from `offset` on, or returns false if those bytes have yet to be fetched. May throw. */
  read(offset: number, into: Uint8Array): boolean;
  /** After a series of reads: lets go of what they opened. Throws if the file changed under them. */
  finishReads?(): void;
  /** Frees what it holds. It is not read again. */
  release?(): void;
}

/** A whole file in memory. */
export class MemoryFile implements ModelFile {
  readonly bytes: Uint8Array;
  readonly size: number;
  readonly #what: string;
  readonly #isOurs: boolean;

  /** Bytes that are not ours are the caller's, which are not copied. */
  constructor(bytes: Uint8Array, what: string, isOurs: boolean) {
    this.bytes = bytes;
    this.size = bytes.length;
    this.#what = what;
    this.#isOurs = isOurs;
  }

  /** The caller's bytes can vanish while a load is paused. */
  checkIntact(): void {
    if (this.bytes.length === this.size) return;
    throw invalid(
      `${this.#what}'s buffer was detached or resized during the call. Leave it alone until the call settles.`,
    );
  }

  read(offset: number, into: Uint8Array): boolean {
    this.checkIntact();
    into.set(this.bytes.subarray(offset, offset + into.length));
    return true;
  }

  release(): void {
    if (this.#isOurs) discard(this.bytes);
  }
}

type Fs = typeof import('node:fs');
const versionOf = ({ ino, size, mtimeMs }: import('node:fs').Stats): string => `${ino} ${size} ${mtimeMs}`;
/** Node refuses a read of 2 GiB. */
const LONGEST_READ = 2 ** 30;

/** A file on Node's disk, which is read straight into the heap. It is open only during a series of reads. */
export class DiskFile implements ModelFile {
  readonly size: number;
  readonly #fs = nodeBuiltin('node:fs') as Fs;
  readonly #path: string;
  readonly #what: string;
  readonly #version: string;
  #descriptor: number | undefined;

  constructor(path: string, { what }: Reading) {
    // The working folder may change during the load.
    this.#path = nodeBuiltin('node:path')?.resolve(path) ?? path;
    this.#what = what;
    const stats = this.#attempt(() => this.#fs.statSync(this.#path));
    if (!stats.isFile()) throw unreadable(what, path, new Error('it is not a file'));
    this.size = stats.size;
    this.#version = versionOf(stats);
  }

  read(offset: number, into: Uint8Array): boolean {
    return this.#attempt(() => {
      this.#descriptor ??= this.#fs.openSync(this.#path, 'r');
      for (let done = 0; done < into.length;) {
        const part = into.subarray(done, done + LONGEST_READ);
        const count = this.#fs.readSync(this.#descriptor, part, 0, part.length, offset + done);
        if (count === 0) throw new Error('it changed during the load');
        done += count;
      }
      return true;
    });
  }

  finishReads(): void {
    const descriptor = this.#descriptor;
    if (descriptor === undefined) return;
    this.#descriptor = undefined;
    this.#attempt(() => {
      try {
        if (versionOf(this.#fs.fstatSync(descriptor)) !== this.#version)
          throw new Error('it changed during the load');
      } finally {
        this.#fs.closeSync(descriptor);
      }
    });
  }

  #attempt<T>(work: () => T): T {
    try {
      return work();
    } catch (cause) {
      throw unreadable(this.#what, this.#path, cause);
    }
  }
}
