// Opens a URL to be read in ranges where its server allows that, and otherwise downloads it whole.
import { nodeBuiltin } from '../binary/host.js';
import { MemoryFile, type ModelFile } from './model-file.js';
import { RemoteFile, type Transfer } from './remote-file.js';
import {
  blamingTheSource,
  closeResponse,
  forEachChunk,
  type Reading,
  readResponse,
  requireFetch,
} from './source.js';

const FIRST_RANGE_BYTES = 64 * 1024;

/** Safe to send to any origin: a single range needs no preflight, while If-Range would. */
const fetchRange = (url: string, offset: number, length: number, signal?: AbortSignal): Promise<Response> =>
  fetch(url, { signal, headers: { Range: `bytes=${offset}-${offset + length - 1}` } });

/** Undefined if it is no range of the file's own bytes, or if another origin hides which range it is. */
function rangeOf({
  status,
  headers,
}: Response): { offset: number; length: number; size: number } | undefined {
  const match = /^bytes (\d+)-(\d+)\/(\d+)$/i.exec(headers.get('content-range') ?? '');
  if (status !== 206 || !match || (headers.get('content-encoding') ?? 'identity') !== 'identity')
    return undefined;
  const [offset, last, size] = match.slice(1).map(Number);
  return offset <= last && last < size ? { offset, length: last - offset + 1, size } : undefined;
}

let uncollectedBytes = 0;

/**
 * Node's fetch leaves dead buffers for every chunk, and collects them only when they add up to some 70 MiB. A
 * buffer that is never written counts towards that and takes no RAM, so the collector comes sooner. It is over
 * 32 MiB, since malloc may clear a smaller one.
 */
function hurryCollector(receivedBytes: number): void {
  uncollectedBytes += receivedBytes;
  if (uncollectedBytes < 4 * 2 ** 20 || !nodeBuiltin('node:fs')) return;
  uncollectedBytes = 0;
  void new ArrayBuffer(33 * 2 ** 20);
}

/** Reads a body that must be just as long as `into`. */
async function fill(response: Response, into: Uint8Array, { signal, onBytes }: Transfer): Promise<void> {
  let done = 0;
  await forEachChunk(response.body, signal, (chunk) => {
    if (done + chunk.length > into.length) throw new Error('the server sent more than the range');
    into.set(chunk, done);
    done += chunk.length;
    onBytes?.(chunk.length);
  });
  if (done < into.length) throw new Error('the server sent less than the range');
  hurryCollector(done);
}

/** The ranges of one version of a file. */
class Ranges {
  readonly #url: string;
  readonly #what: string;
  readonly #size: number;
  readonly #first: Headers;
  /** Where the URL led, so that later requests skip the redirect. */
  #finalUrl: string;
  /** The whole file, once the server has answered a request for a range with that. */
  #whole: Promise<Uint8Array> | undefined;

  constructor(url: string, what: string, size: number, first: Response) {
    this.#url = url;
    this.#what = what;
    this.#size = size;
    this.#first = first.headers;
    this.#finalUrl = first.url || url;
  }

  fetch(offset: number, into: Uint8Array, transfer: Transfer): Promise<void> {
    return blamingTheSource(this.#url, { what: this.#what, ...transfer }, async (onBytes) => {
      // A server may send less than it was asked for, and says so.
      for (let done = 0; done < into.length;)
        done += await this.#fetchStart(offset + done, into.subarray(done), { ...transfer, onBytes });
    });
  }

  /** Returns how many bytes it has filled. */
  async #fetchStart(offset: number, into: Uint8Array, transfer: Transfer): Promise<number> {
    const { signal } = transfer;
    const response = this.#whole ? undefined : await this.#request(offset, into.length, signal);
    try {
      if (response) this.#checkVersion(response);
      if (response?.status === 200) this.#whole ??= readResponse(response, signal);
      if (response && response.status !== 200) {
        const range = rangeOf(response);
        if (range && range.size !== this.#size) throw changed();
        if (range?.offset !== offset || range.length > into.length)
          throw new Error(response.ok ? 'the server sent another range' : `HTTP ${response.status}`);
        await fill(response, into.subarray(0, range.length), transfer);
        return range.length;
      }
    } finally {
      closeResponse(response);
    }
    const whole = (await this.#whole) as Uint8Array;
    if (whole.length !== this.#size) throw changed();
    into.set(whole.subarray(offset, offset + into.length));
    transfer.onBytes?.(into.length);
    return into.length;
  }

  /** A redirect may have led to a signed URL that has expired since, so a failure is tried again from the start. */
  async #request(offset: number, length: number, signal?: AbortSignal): Promise<Response> {
    let response = await fetchRange(this.#finalUrl, offset, length, signal).catch(() => undefined);
    if (response?.ok) return response;
    closeResponse(response);
    response = await fetchRange(this.#url, offset, length, signal);
    if (response.ok) this.#finalUrl = response.url || this.#url;
    return response;
  }

  /** By the best header that both responses show. Another origin shows Last-Modified unasked. */
  #checkVersion({ ok, status, headers }: Response): void {
    if (status === 416) throw changed();
    // A server that compresses a whole file gives it another tag.
    const names = status === 200 ? ['last-modified'] : ['etag', 'last-modified'];
    const name = names.find((each) => headers.has(each) && this.#first.has(each));
    const strong = (from: Headers): unknown => name && from.get(name)?.replace(/^W\//, '');
    if (ok && strong(headers) !== strong(this.#first)) throw changed();
  }
}

const changed = (): Error => new Error('it changed on the server during the load');

/** A file of up to `wholeBytes` is downloaded with one plain request, which every cache can keep. */
export function openUrl(
  url: string,
  reading: Reading,
  wholeBytes: number,
): Promise<{ file: ModelFile; finalUrl: string }> {
  const { what, signal } = reading;
  requireFetch(what);
  return blamingTheSource(url, reading, async (onBytes) => {
    // An old server may refuse the header across origins.
    let response = await fetchRange(url, 0, FIRST_RANGE_BYTES, signal).catch(() => undefined);
    const range = response && rangeOf(response);
    if (response && range?.offset === 0 && range.length <= FIRST_RANGE_BYTES) {
      const start = new Uint8Array(range.length);
      // This fails where the server compresses and hides the header that says so.
      const isSound = await fill(response, start, { signal }).then(
        () => true,
        () => false,
      );
      const finalUrl = response.url || url;
      if (isSound && start.length === range.size) {
        onBytes(range.size, range.size);
        return { file: new MemoryFile(start, what, true), finalUrl };
      }
      if (isSound && range.size > wholeBytes) {
        const ranges = new Ranges(url, what, range.size, response);
        return { file: new RemoteFile(range.size, ranges.fetch.bind(ranges), start), finalUrl };
      }
    }
    // These are answers to the header, and not about the file.
    if (!response || [206, 400, 416, 501].includes(response.status)) {
      closeResponse(response);
      response = await fetch(url, { signal });
    }
    const file = new MemoryFile(await readResponse(response, signal, onBytes), what, true);
    return { file, finalUrl: response.url || url };
  });
}
