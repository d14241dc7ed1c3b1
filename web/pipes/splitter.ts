// The state that a pipe's branches share. It holds no branch, so that dropped branches can be collected.
import { PlateauError } from '../errors.js';

export type Source<T> = Iterable<T> | AsyncIterable<T>;

/** Says what an item gives to which branches, as pairs of index and value. */
export type Split<Item, Value> = (item: Item) => (readonly [number, Value])[];

/** An item that was pulled from the source. */
interface Pulled<Item> {
  readonly item: Item;
  /** How many queues it is in. */
  queued: number;
  consumed: boolean;
}

interface Held<Item, Value> {
  readonly item: Item;
  shares: ReturnType<Split<Item, Value>>;
}

export interface Request<Value> {
  /** Keeps the branch from being collected while it is being read. */
  readonly branch: object;
  resolve(result: IteratorResult<Value, undefined>): void;
  reject(error: unknown): void;
}

/** One branch's share. It has queued values or waiting requests, never both. */
export class Lane<Item, Value> {
  queue: { pulled: Pulled<Item>; value: Value }[] = [];
  requests: Request<Value>[] = [];
  open = true;
}

export const DONE = { done: true, value: undefined } as const;

export class Splitter<Item, Value> {
  readonly lanes: Lane<Item, Value>[];
  /** Undefined once the source has ended or been closed. */
  #source: Iterator<Item> | AsyncIterator<Item> | undefined;
  #failure: { error: unknown } | undefined;
  /** An item for which the buffer had no room. It goes out before the next is pulled. */
  #held: Held<Item, Value> | undefined;
  #buffered = 0;
  #pulling = false;

  constructor(
    source: Source<Item>,
    count: number,
    private readonly split: Split<Item, Value>,
    private readonly bufferSize: number,
    private readonly onDrop: ((item: Item) => void) | undefined,
  ) {
    const open =
      (source as AsyncIterable<Item>)[Symbol.asyncIterator] ?? (source as Iterable<Item>)[Symbol.iterator];
    this.#source = open.call(source);
    this.lanes = Array.from({ length: count }, () => new Lane());
  }

  request(lane: Lane<Item, Value>, request: Request<Value>): void {
    const next = lane.queue.shift();
    if (next) {
      next.pulled.consumed = true;
      this.#unqueue(next.pulled);
      request.resolve({ done: false, value: next.value });
    } else if (!lane.open) {
      request.resolve(DONE);
    } else {
      lane.requests.push(request);
      if (!this.#source) this.#endWaitingLanes();
      else if (!this.#pulling) void this.#pull();
    }
  }

  /** Ends a lane, and the whole pipe if it was the last. Rejects if closing the source fails. */
  async close(lane: Lane<Item, Value>): Promise<void> {
    lane.open = false;
    for (const request of lane.requests.splice(0)) request.resolve(DONE);
    this.#empty(lane);
    if (this.lanes.some(({ open }) => open)) return;
    const closing = this.#shutDown();
    // A generator answers `return` only after the `next` in flight, which may be never.
    if (this.#pulling) closing.catch(() => {});
    else await closing;
  }

  async #pull(): Promise<void> {
    this.#pulling = true;
    try {
      while (this.#source && this.lanes.some(({ requests }) => requests.length)) {
        if (!this.#held) this.#take(await this.#source.next());
        this.#deliver();
      }
    } catch (error) {
      this.#failure = { error };
      this.#shutDown().catch(() => {});
    }
    this.#pulling = false;
    if (!this.#source) this.#endWaitingLanes();
  }

  #take(result: IteratorResult<Item>): void {
    if (result.done) {
      this.#source = undefined;
    } else if (!this.#source) {
      this.#drop(result.value);
    } else {
      // Held first, so that it is dropped if `split` throws.
      const held: Held<Item, Value> = { item: result.value, shares: [] };
      this.#held = held;
      held.shares = this.split(held.item);
    }
  }

  #deliver(): void {
    if (!this.#held) return;
    const shares = this.#held.shares.filter(([index]) => this.lanes[index].open);
    if (this.#buffered >= this.bufferSize && shares.some(([index]) => !this.lanes[index].requests.length)) {
      return this.#refuseRequests();
    }
    const pulled = { item: this.#held.item, queued: 0, consumed: false };
    this.#held = undefined;
    for (const [index, value] of shares) {
      const request = this.lanes[index].requests.shift();
      if (request) {
        pulled.consumed = true;
        request.resolve({ done: false, value });
      } else {
        pulled.queued++;
        this.lanes[index].queue.push({ pulled, value });
      }
    }
    if (pulled.queued) this.#buffered++;
    else if (!pulled.consumed) this.#drop(pulled.item);
  }

  #refuseRequests(): void {
    const lengths = this.lanes.map(({ queue }) => queue.length);
    const slowest = lengths.indexOf(lengths.reduce((a, b) => Math.max(a, b)));
    const error = new PlateauError(
      'LIMIT',
      `The pipe's buffer of ${this.bufferSize} items is full: branch ${slowest} is ${lengths[slowest]} behind. ` +
        'Read or dispose that branch, or raise bufferSize.',
    );
    for (const lane of this.lanes) for (const request of lane.requests.splice(0)) request.reject(error);
  }

  /** Once the source is over: each lane meets its error once, as a generator's reader would. */
  #endWaitingLanes(): void {
    for (const lane of this.lanes.filter(({ requests }) => requests.length)) {
      if (this.#failure) lane.requests.shift()?.reject(this.#failure.error);
      void this.close(lane);
    }
  }

  async #shutDown(): Promise<void> {
    const [source, held] = [this.#source, this.#held];
    this.#source = this.#held = undefined;
    for (const lane of this.lanes) this.#empty(lane);
    if (held) this.#drop(held.item);
    await source?.return?.();
  }

  #empty(lane: Lane<Item, Value>): void {
    for (const { pulled } of lane.queue.splice(0)) this.#unqueue(pulled);
  }

  #unqueue(pulled: Pulled<Item>): void {
    if (--pulled.queued) return;
    this.#buffered--;
    if (!pulled.consumed) this.#drop(pulled.item);
  }

  #drop(item: Item): void {
    try {
      this.onDrop?.(item);
    } catch (error) {
      // The other items must still be dropped, and `dispose` never throws.
      console.error("A pipe's onDrop threw:", error);
    }
  }
}
