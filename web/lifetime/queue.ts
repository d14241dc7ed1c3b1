// Runs a runtime's async calls one at a time, in slices. A call is a generator, so that cancelling it runs
// its `finally` blocks at once: when dispose() or abort() returns, the call's memory is back.
import { abortedError, checkSignal, newController } from '../abort.js';
import { now } from '../engine/host.js';
import { PlateauError } from '../errors.js';
import type { Claim, Dependent } from './claim.js';

const SLICE_MILLISECONDS = 10;

/** What a job yields when it pauses. Without `wait`, it goes on at once, or after a turn of the event loop. */
export interface Pause {
  /** The caller's code, which may cancel the job and so must run outside it. */
  report?: () => void;
  /** Work outside the heap. `signal` aborts if the job is cancelled meanwhile. */
  wait?: (signal: AbortSignal | undefined) => Promise<unknown>;
  /** Whether later calls stay behind this one during the wait. */
  keepsPlace?: boolean;
}

export type Job<T> = Generator<Pause, T, unknown>;

export function* waitFor<T>(
  wait: (signal: AbortSignal | undefined) => Promise<T>,
  keepsPlace: boolean,
): Job<T> {
  return (yield { wait, keepsPlace }) as T;
}

/**
 * Lets the event loop take a turn. A timer would add a delay of its own, so this uses setImmediate or a message. An
 * AudioWorklet has neither, and there the job simply goes on.
 */
function nextTurn(): Promise<unknown> {
  return new Promise((resolve) => {
    if (typeof setImmediate === 'function') return void setImmediate(resolve);
    if (typeof MessageChannel === 'undefined') return resolve(undefined);
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(0);
  });
}

/** One listener serves all the calls that share a signal. */
const listening = new WeakMap<AbortSignal, Set<Task>>();

function onAbort(this: AbortSignal): void {
  for (const task of [...(listening.get(this) ?? [])]) task.end();
}

export class Task implements Dependent {
  job!: Job<unknown>;
  settled = false;
  /** Set while it waits and keeps its place in the queue. Synchronous runs may use the heap until this resolves. */
  waiting: Promise<void> | undefined;
  readonly #queue: Queue;
  readonly #signal: AbortSignal | undefined;
  readonly #needs = new Set<Claim>();
  readonly #resolve: (value: never) => void;
  readonly #reject: (error: unknown) => void;
  #stopWaiting: (() => void) | undefined;
  #isInside = false;
  #resume: () => IteratorResult<Pause> = () => this.job.next();

  constructor(
    queue: Queue,
    signal: AbortSignal | undefined,
    resolve: (value: never) => void,
    reject: (error: unknown) => void,
  ) {
    this.#queue = queue;
    this.#signal = signal;
    this.#resolve = resolve;
    this.#reject = reject;
    if (!signal) return;
    if (!listening.has(signal)) listening.set(signal, new Set());
    listening.get(signal)?.add(this);
    signal.addEventListener('abort', onAbort);
  }

  /** When the slice ends. */
  get deadline(): number {
    return this.#queue.deadline;
  }

  /** The call fails with DISPOSED as soon as `claim` ends. */
  need(claim: Claim): void {
    this.#needs.add(claim);
    if (!claim.disposed) claim.dependents.add(this);
  }

  /** Cancels the call if it has been aborted or has lost what it needs. */
  end(): void {
    for (const claim of this.#needs) if (claim.disposed) return this.#cancel(claim.error());
    if (this.#signal?.aborted) this.#cancel(abortedError(this.#signal));
  }

  #cancel(error: unknown): void {
    // A running generator cannot be ended. If a getter or `rename` cancels its own call, advance() does so
    // when the job next pauses.
    if (this.settled || this.#isInside) return;
    this.job.return(undefined);
    this.#settle();
    this.#reject(error);
  }

  #settle(): void {
    this.settled = true;
    this.#queue.leave(this);
    this.#stopWaiting?.();
    for (const claim of this.#needs) if (!claim.disposed) claim.dependents.delete(this);
    const others = this.#signal && listening.get(this.#signal);
    others?.delete(this);
    if (others?.size === 0) this.#signal?.removeEventListener('abort', onAbort);
  }

  /** Goes on to the job's next pause. */
  advance(): void {
    try {
      this.#isInside = true;
      const step = this.#resume();
      this.#isInside = false;
      this.#resume = () => this.job.next();
      if (step.done) {
        this.#settle();
        return this.#resolve(step.value as never);
      }
      this.end();
      if (!this.settled) step.value.report?.();
      if (!this.settled && step.value.wait) this.#wait(step.value.wait, step.value.keepsPlace);
    } catch (error) {
      this.#isInside = false;
      this.#cancel(error);
    }
  }

  #wait(work: NonNullable<Pause['wait']>, keepsPlace = false): void {
    const controller = newController();
    let wake: (() => void) | undefined;
    if (keepsPlace) this.waiting = new Promise((resolve) => (wake = resolve));
    else this.#queue.leave(this);
    this.#stopWaiting = () => {
      controller?.abort();
      wake?.();
    };
    work(controller?.signal).then(
      (value) => {
        this.waiting = this.#stopWaiting = undefined;
        this.#resume = () => this.job.next(value);
        if (!this.settled) this.#queue.join(this);
        wake?.();
      },
      (error) => this.#cancel(error),
    );
  }
}

export class Queue {
  deadline = now() + SLICE_MILLISECONDS;
  readonly #tasks = new Set<Task>();
  #current: Task | undefined;
  #isDraining = false;

  add<T>(start: (task: Task) => Job<T>, needs: readonly Claim[], signal?: AbortSignal): Promise<T> {
    return new Promise((resolve, reject) => {
      checkSignal(signal);
      const task = new Task(this, signal, resolve, reject);
      task.job = start(task);
      for (const claim of needs) task.need(claim);
      task.end();
      if (!task.settled) this.join(task);
    });
  }

  /** A synchronous run cannot wait for its turn, so it fails while an async call is using the heap. */
  checkIdle(): void {
    if (this.#tasks.size === 0 || (this.#current?.waiting && !this.#current.settled)) return;
    const message =
      'An async call is running on this runtime. Await it first, or use runAsync or stepAsync, which queue.';
    throw new PlateauError('BUSY', message);
  }

  join(task: Task): void {
    this.#tasks.add(task);
    if (!this.#isDraining) void this.#drain();
  }

  leave(task: Task): void {
    this.#tasks.delete(task);
  }

  async #drain(): Promise<void> {
    this.#isDraining = true;
    await Promise.resolve();
    for (const task of this.#tasks) {
      this.#current = task;
      while (this.#tasks.has(task)) {
        // The slice does not start anew for each call: a long series of short calls must yield too.
        if (now() >= this.deadline) {
          await nextTurn();
          this.deadline = now() + SLICE_MILLISECONDS;
        }
        if (!task.settled) task.advance();
        if (task.waiting) await task.waiting;
      }
    }
    this.#current = undefined;
    this.#isDraining = false;
  }
}
