// Turns a ModelSource into bytes.
import { nodeBuiltin, reasonOf } from '../binary/host.js';
import { describe, invalid, tagOf } from '../checks.js';
import { allocating, bytesOf, isDetached } from '../elements.js';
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

export async function readSource(source: ModelSource, reading: Reading): Promise<Uint8Array> {
  const bytes = bytesAtHand(source, reading.what);
  if (bytes) return bytes;
  const location = locationOf(source);
  // Errors of the caller's own callback are not failures to fetch.
  let isReporting = false;
  const report: Report = (done, total) => {
    if (reading.signal?.aborted) throw new Error('aborted');
    isReporting = true;
    reading.onBytes?.(done, total);
    isReporting = false;
  };
  try {
    if (tagOf(source) === 'Response') return await readResponse(source as Response, report);
    if (location === undefined) return await readBlob(source as Blob, report);
    const path = location.startsWith('file:')
      ? nodeBuiltin('node:url')?.fileURLToPath(location)
      : isPath(location) && location;
    if (typeof path === 'string') return await readFile(path, report);
    if (typeof fetch === 'undefined')
      throw new PlateauError(
        'ENVIRONMENT',
        `${reading.what} must be given as bytes here, where there is no fetch.`,
      );
    return await readResponse(await fetch(location, { signal: reading.signal }), report);
  } catch (cause) {
    if (isReporting || cause instanceof PlateauError) throw cause;
    const where = location === undefined ? '' : ` at ${location.slice(0, 300)}`;
    const cure =
      location === undefined
        ? ''
        : ` Check the ${isPath(location) ? 'path' : 'URL, and that the server allows this origin'}.`;
    throw new PlateauError(
      'FETCH_FAILED',
      `${reading.what}${where} could not be read: ${reasonOf(cause)}.${cure}`,
      { cause },
    );
  }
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

async function readResponse(response: Response, report: Report): Promise<Uint8Array> {
  if (response.bodyUsed) throw new Error('the body of the Response has been read already');
  const reader = response.body?.getReader();
  try {
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    // With an encoding, the length is that of the compressed bytes.
    const length = response.headers.has('content-encoding')
      ? 0
      : Number(response.headers.get('content-length'));
    const total = length > 0 ? length : undefined;
    let bytes = allocating(() => new Uint8Array(Math.min(total ?? 0, MAX_PROMISED_BYTES)));
    let done = 0;
    for (let chunk; (chunk = (await reader?.read())?.value);) {
      const end = done + chunk.length;
      if (end > bytes.length) {
        const larger = allocating(() => new Uint8Array(total && total >= end ? total : Math.ceil(end * 1.5)));
        larger.set(bytes.subarray(0, done));
        bytes = larger;
      }
      bytes.set(chunk, done);
      report((done = end), total && total >= end ? total : undefined);
    }
    return bytes.subarray(0, done);
  } finally {
    reader?.cancel().catch(() => {});
  }
}
