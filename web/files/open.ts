// Turns a ModelSource into a ModelFile, holding as little of it as the source allows.
import { tagOf } from '../checks.js';
import type { ModelSource } from '../types.js';
import { openUrl } from './http.js';
import { DiskFile, MemoryFile, type ModelFile } from './model-file.js';
import { type FetchRange, RemoteFile } from './remote-file.js';
import {
  blamingTheSource,
  bytesAtHand,
  forEachChunk,
  locationOf,
  pathOf,
  type Reading,
  readSource,
} from './source.js';

export interface Opened {
  file: ModelFile;
  /** Where a URL led. */
  finalUrl?: string;
}

/** For a source that needs no waiting. `wholeBytes` is as for `open`. */
export function openAtOnce(source: ModelSource, reading: Reading, wholeBytes: number): ModelFile | undefined {
  const bytes = bytesAtHand(source, reading.what);
  if (bytes) return new MemoryFile(bytes, reading.what, false);
  const path = wholeBytes < Infinity && tagOf(source) !== 'Response' && pathOf(source, reading.what);
  return typeof path === 'string' ? new DiskFile(path, reading) : undefined;
}

/** A file of up to `wholeBytes` is read whole, which saves requests. */
export async function open(source: ModelSource, reading: Reading, wholeBytes: number): Promise<Opened> {
  const { what } = reading;
  const atOnce = openAtOnce(source, reading, wholeBytes);
  if (atOnce) return { file: atOnce };
  const location = locationOf(source);
  if (wholeBytes < Infinity && tagOf(source) !== 'Response') {
    if (location !== undefined && !/^(data|blob):/i.test(location))
      return openUrl(location, reading, wholeBytes);
    if (location === undefined && (source as Blob).size > wholeBytes)
      return { file: new RemoteFile((source as Blob).size, rangesOfBlob(source as Blob, what)) };
  }
  return { file: new MemoryFile(await readSource(source, reading), what, true) };
}

function rangesOfBlob(blob: Blob, what: string): FetchRange {
  return (offset, into, transfer) =>
    blamingTheSource(undefined, { what, ...transfer }, async (onBytes) => {
      let done = 0;
      await forEachChunk(blob.slice(offset, offset + into.length).stream(), transfer.signal, (chunk) => {
        into.set(chunk, done);
        done += chunk.length;
        onBytes(chunk.length);
        // Frees it now, in engines that can.
        (chunk.buffer as { transfer?(length: number): unknown }).transfer?.(0);
      });
      if (done < into.length) throw new Error('it is shorter than its size');
    });
}
