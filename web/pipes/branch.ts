import { PlateauError } from '../errors.js';
import { DISPOSE } from '../lifetime/handle.js';
import type { Resource } from '../types.js';
import { DONE, type Lane, type Splitter } from './splitter.js';

/** One consumer's end of a pipe. It ends when it is read to the end, left early, disposed or collected. */
export interface Branch<T> extends AsyncIterableIterator<T>, Resource {
  /** The items that are waiting for this branch. */
  readonly buffered: number;
}

interface Place {
  readonly splitter: Splitter<unknown, unknown>;
  readonly lane: Lane<unknown, unknown>;
}

const closeQuietly = ({ splitter, lane }: Place): void => void splitter.close(lane).catch(() => {});
const disposedError = (): PlateauError => new PlateauError('DISPOSED', 'This branch has been disposed.');

let forgotten: FinalizationRegistry<Place> | undefined;

/** @internal */
export class LaneBranch<Item, Value> implements Branch<Value> {
  readonly #splitter: Splitter<Item, Value>;
  readonly #lane: Lane<Item, Value>;
  #disposed = false;

  constructor(splitter: Splitter<Item, Value>, lane: Lane<Item, Value>) {
    this.#splitter = splitter;
    this.#lane = lane;
    if (typeof FinalizationRegistry === 'function') forgotten ??= new FinalizationRegistry(closeQuietly);
    forgotten?.register(this, { splitter, lane } as Place, this);
  }

  get buffered(): number {
    return this.#lane.queue.length;
  }

  get disposed(): boolean {
    return !this.#lane.open;
  }

  next(): Promise<IteratorResult<Value, undefined>> {
    return new Promise((resolve, reject) => {
      if (this.#disposed) reject(disposedError());
      else this.#splitter.request(this.#lane, { branch: this, resolve, reject });
    });
  }

  async return(): Promise<IteratorResult<Value, undefined>> {
    forgotten?.unregister(this);
    await this.#splitter.close(this.#lane);
    return DONE;
  }

  dispose(): void {
    this.#disposed = true;
    for (const request of this.#lane.requests.splice(0)) request.reject(disposedError());
    this.return().catch(() => {});
  }

  [DISPOSE](): void {
    this.dispose();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }
}
