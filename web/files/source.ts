// The kinds of ModelSource, and how to read one whole.
import { abortedError } from '../abort.js';
import { nodeBuiltin, reasonOf } from '../binary/host.js';
import { describe, invalid, tagOf } from '../checks.js';
import { allocating, bytesOf, discard, isDetached } from '../elements.js';
import { PlateauError } from '../errors.js';
import type { ModelSource } from '../types.js';

export interface Reading {
  /** "The model", to start a sentence with. */
  what: string;
  signal?: AbortSignal;
  onBytes?: (done: number, total: number | undefined) => void;
}

const FILE_CHUNK_BYTES = 2 ** 24;
/** A server's word for the length is trusted up to here. */
const MAX_PROMISED_BYTES = 2 ** 31 - 1;

export const isSource = (value: unknown): value is ModelSource =>
  typeof value === 'string' ||
  ArrayBuffer.isView(value) ||
  /^(URL|Blob|File|Response|\w*ArrayBuffer)$/.test(tagOf(value));

/** Whether a location is read from the disk rather than fetched. A file's name may hold a colon. */
export const isPath = (location: string): boolean =>
  !/^([a-z][\w+.-]+:\/\/|(https?|file|data|blob):)/i.test(location) && !!nodeBuiltin('node:fs');

/** The URL or path of a source that has one. */
export function locationOf(source: ModelSource): string | undefined {
  if (tagOf(source) === 'Response') return (source as Response).url || undefined;
  return typeof source === 'string' || tagOf(source) === 'URL' ? String(source) : undefined;
}

/** The bytes of a source that needs no reading. */
export function bytesAtHand(source: ModelSource, what: string): Uint8Array | undefined {
  if (!isSource(source))
    throw invalid(`${what} must be a URL, a path, bytes, a Blob or a Response, but got ${describe(source)}.`);
  const isView = ArrayBuffer.isView(source);
  if (!isView && !tagOf(source).endsWith('ArrayBuffer')) return undefined;
  if (isDetached(isView ? source.buffer : (source as ArrayBuffer)))
    throw invalid(`${what} is in a detached buffer: it was transferred elsewhere.`);
  return isView ? bytesOf(source) : new Uint8Array(source as ArrayBuffer);
}

/** The path of a source that is on Node's disk. */
export function pathOf(source: ModelSource, what: string): string | undefined {
  const location = locationOf(source);
  if (location === undefined || isPath(location)) return location;
  try {
    return location.startsWith('file:') ? nodeBuiltin('node:url')?.fileURLToPath(location) : undefined;
  } catch (cause) {
    throw unreadable(what, location, cause);
  }
}

export function requireFetch(what: string): void {
  if (typeof fetch !== 'undefined') return;
  throw new PlateauError('ENVIRONMENT', `${what} must be given as bytes here, where there is no fetch.`);
}

export function unreadable(what: string, location: string | undefined, cause: unknown): PlateauError {
  const where = location === undefined ? '' : ` at ${location.slice(0, 300)}`;
  const cure =
    location === undefined
      ? ''
      : ` Check the ${isPath(location) ? 'path' : 'URL, and that the server allows this origin'}.`;
  return new PlateauError('FETCH_FAILED', `${what}${where} could not be read: ${reasonOf(cause)}.${cure}`, {
    cause,
  });
}

/** Turns a failure of `read` into FETCH_FAILED, unless the caller's own progress callback threw it. */
export async function blamingTheSource<T, Progress extends unknown[]>(
  location: string | undefined,
  {
    what,
    signal,
    onBytes,
  }: { what: string; signal?: AbortSignal; onBytes?: (...progress: Progress) => void },
  read: (onBytes: (...progress: Progress) => void) => Promise<T>,
): Promise<T> {
  let isReporting = false;
  try {
    return await read((...progress) => {
      if (signal?.aborted) throw abortedError(signal);
      isReporting = true;
      onBytes?.(...progress);
      isReporting = false;
    });
  } catch (cause) {
    if (isReporting || cause instanceof PlateauError) throw cause;
    throw signal?.aborted ? abortedError(signal) : unreadable(what, location, cause);
  }
}

/** The whole file. */
export async function readSource(source: ModelSource, reading: Reading): Promise<Uint8Array> {
  const { what, signal } = reading;
  const bytes = bytesAtHand(source, what);
  if (bytes) return bytes;
  const location = locationOf(source);
  return blamingTheSource(location, reading, async (report: Report) => {
    if (tagOf(source) === 'Response') return readResponse(source as Response, signal, report);
    if (location === undefined) return readBlob(source as Blob, report);
    const path = pathOf(source, what);
    if (path !== undefined) return readFile(path, report);
    requireFetch(what);
    return readResponse(await fetch(location, { signal }), signal, report);
  });
}

type Report = NonNullable<Reading['onBytes']>;

async function readBlob(blob: Blob, report: Report): Promise<Uint8Array> {
  const bytes = new Uint8Array(await blob.arrayBuffer());
  report(bytes.length, bytes.length);
  return bytes;
}

/** In pieces, since readFile stops at 2 GiB. */
async function readFile(path: string, report: Report): Promise<Uint8Array> {
  const { promises: fs } = nodeBuiltin('node:fs') as typeof import('node:fs');
  const stats = await fs.stat(path);
  if (!stats.isFile()) throw new Error('it is not a file');
  const bytes = allocating(() => new Uint8Array(stats.size));
  const file = await fs.open(path);
  try {
    let done = 0;
    while (done < bytes.length) {
      const { bytesRead } = await file.read(bytes.subarray(done, done + FILE_CHUNK_BYTES));
      if (bytesRead === 0) break;
      report((done += bytesRead), bytes.length);
    }
    return bytes.subarray(0, done);
  } finally {
    await file.close();
  }
}

/** If `source` is a Response that nothing is reading, ends its download. */
export function closeResponse(source: unknown): void {
  const body = tagOf(source) === 'Response' ? (source as Response).body : null;
  if (body && !body.locked) body.cancel().catch(() => {});
}

/** Closes the download however it ends. */
export async function forEachChunk(
  body: ReadableStream<Uint8Array> | null,
  signal: AbortSignal | undefined,
  use: (chunk: Uint8Array) => void,
): Promise<void> {
  const reader = body?.getReader();
  // A Response of the caller's does not know our signal.
  const close = (): void => void reader?.cancel().catch(() => {});
  signal?.addEventListener('abort', close);
  try {
    for (let chunk; !signal?.aborted && (chunk = (await reader?.read())?.value);) use(chunk);
    if (signal?.aborted) throw abortedError(signal);
  } finally {
    signal?.removeEventListener('abort', close);
    close();
  }
}

export async function readResponse(
  response: Response,
  signal?: AbortSignal,
  report?: Report,
): Promise<Uint8Array> {
  if (response.bodyUsed) throw new Error('the body of the Response has been read already');
  try {
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    // With an encoding, the length is that of the compressed bytes.
    const length = response.headers.has('content-encoding')
      ? 0
      : Number(response.headers.get('content-length'));
    const total = length > 0 ? length : undefined;
    let bytes = allocating(() => new Uint8Array(Math.min(total ?? 0, MAX_PROMISED_BYTES)));
    let done = 0;
    await forEachChunk(response.body, signal, (chunk) => {
      const end = done + chunk.length;
      if (end > bytes.length) {
        const larger = allocating(() => new Uint8Array(total && total >= end ? total : Math.ceil(end * 1.5)));
        larger.set(bytes.subarray(0, done));
        discard(bytes);
        bytes = larger;
      }
      bytes.set(chunk, done);
      done = end;
      report?.(done, total && total >= end ? total : undefined);
    });
    return bytes.subarray(0, done);
  } finally {
    closeResponse(response);
  }
}
