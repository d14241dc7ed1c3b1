// Makes tensors and files fit to be posted.
import { checkObject, tagOf } from '../checks.js';
import { allocating, bytesOf } from '../elements.js';
import { bytesAtHand, isPath, readSource, type Reading } from '../files/source.js';
import { checkedTensor } from '../session/feeds.js';
import type { Feeds, MaxShapes, ModelSource, StreamOptions, TensorLike } from '../types.js';
import type { Parcel } from './messages.js';

export function mapValues<From, To>(
  record: Record<string, From>,
  map: (value: From, name: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, map(value, name)]));
}

/** A worker would take a relative URL from its own script's. */
export function absolute(location: string): string {
  if (isPath(location)) return location;
  try {
    return new URL(location, globalThis.document?.baseURI ?? globalThis.location?.href).href;
  } catch {
    // Fetching it will say what is wrong.
    return location;
  }
}

/** Packs the parts of one message, and gathers the buffers that move with it. */
export class Packer {
  readonly #transfer = new Set<ArrayBuffer>();
  readonly #mayDetach: boolean;

  constructor(mayDetach = false) {
    this.#mayDetach = mayDetach;
  }

  parcel<T>(content: T): Parcel<T> {
    return { content, transfer: this.#transfer };
  }

  tensors(tensors: Feeds, what: string): Feeds {
    checkObject(tensors, what);
    return mapValues(tensors, (tensor, name) => this.#tensor(tensor, `'${name}'`));
  }

  shapes<T extends MaxShapes | undefined>(shapes: T, what: string): T {
    if (shapes === undefined) return shapes;
    checkObject(shapes, what);
    return mapValues(shapes, (value, name) => {
      // A number is the length of a named dimension.
      if (typeof value === 'number') return value;
      return Array.isArray(value) ? [...value] : this.#tensor(value, `'${name}' in ${what}`);
    }) as T;
  }

  streamOptions(options: StreamOptions): StreamOptions {
    checkObject(options, "The stream's options");
    checkObject(options.state, 'state');
    return {
      state: { ...options.state },
      initial: this.shapes(options.initial, 'initial'),
      feeds: options.feeds && this.tensors(options.feeds, 'feeds'),
      maxShapes: this.shapes(options.maxShapes, 'maxShapes'),
      cache: options.cache,
    };
  }

  /** The worker reads what it can itself. A Response cannot be posted, so that is read here. */
  async source(source: ModelSource, reading: Reading): Promise<ModelSource> {
    const bytes = bytesAtHand(source, reading.what);
    if (bytes) return new Uint8Array(this.#bufferOf(bytes));
    if (typeof source === 'string' || tagOf(source) === 'URL') return absolute(String(source));
    if (tagOf(source) !== 'Response') return source;
    const read = await readSource(source, reading);
    this.#transfer.add(read.buffer as ArrayBuffer);
    return read;
  }

  #tensor(value: unknown, what: string): TensorLike {
    const { type, dims, data = [] } = checkedTensor(undefined, value, `The tensor ${what}`);
    return {
      type: type.name,
      dims,
      data: Array.isArray(data) ? [...data] : new type.Array(this.#bufferOf(data)),
    };
  }

  /** Posting a view would clone or detach its whole buffer, so a part of a buffer is copied out. */
  #bufferOf(view: ArrayBufferView): ArrayBuffer {
    const isWhole = view.byteLength === view.buffer.byteLength && tagOf(view.buffer) === 'ArrayBuffer';
    const buffer =
      isWhole && this.#mayDetach ? view.buffer : allocating(() => new Uint8Array(bytesOf(view))).buffer;
    this.#transfer.add(buffer as ArrayBuffer);
    return buffer as ArrayBuffer;
  }
}
