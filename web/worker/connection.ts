// The page's end of a worker: calls as promises, with progress, abort and the worker's questions.
import { abortedError, checkSignal } from '../abort.js';
import { startNodeWorker, startWebWorker } from '../binary/assets.js';
import { reasonOf } from '../binary/host.js';
import { checkFunction } from '../checks.js';
import { PlateauError } from '../errors.js';
import { type FromWorker, packError, type Parcel, type ToWorker, valueOf } from './messages.js';

/** What cannot be posted stays here. */
export interface Hooks {
  signal?: AbortSignal;
  onProgress?: (progress: never) => void;
  /** By topic. `signal` aborts when the call ends. */
  answers?: Record<string, (argument: never, signal: AbortSignal) => Parcel | Promise<Parcel>>;
}

interface Pending extends Hooks {
  resolve(value: unknown): void;
  reject(error: unknown): void;
  /** What the caller's `onProgress` threw, which is then the call's error. */
  thrown?: { error: unknown };
  /** Ends the work on its answers. */
  answering?: AbortController;
}

interface Port {
  postMessage(message: ToWorker, transfer: ArrayBuffer[]): void;
  terminate(): unknown;
  ref?(): void;
  unref?(): void;
}

const script = (): URL => new URL('./session.worker.js', import.meta.url);

export class Connection {
  readonly #port: Port;
  readonly #pending = new Map<number, Pending>();
  #lastId = 0;
  #endsWhenIdle: (() => PlateauError) | undefined;
  #ended: (() => PlateauError) | undefined;

  constructor() {
    try {
      this.#port = this.#start();
    } catch (cause) {
      throw new PlateauError('ENVIRONMENT', `A worker could not be started: ${reasonOf(cause)}.`, { cause });
    }
  }

  get ended(): boolean {
    return this.#ended !== undefined;
  }

  /** `pack` is called at once, unless the call is refused: a refused call transfers nothing. */
  async call<T>(method: string, pack: () => Parcel, hooks: Hooks = {}): Promise<T> {
    const { signal, onProgress, answers } = hooks;
    if (this.#ended) throw this.#ended();
    checkFunction(onProgress, 'onProgress');
    checkSignal(signal);
    if (signal?.aborted) throw abortedError(signal);

    const id = ++this.#lastId;
    const { content, transfer } = pack();
    this.#post({ kind: 'call', id, method, argument: content }, transfer);
    // Only the worker knows whether an abort came in time, so the call ends with its reply.
    const abort = (): void => this.#post({ kind: 'abort', id });
    signal?.addEventListener('abort', abort);
    this.#port.ref?.();
    try {
      return (await new Promise((resolve, reject) =>
        this.#pending.set(id, { onProgress, answers, resolve, reject }),
      )) as T;
    } finally {
      signal?.removeEventListener('abort', abort);
      this.#pending.get(id)?.answering?.abort();
      this.#pending.delete(id);
      if (this.#endsWhenIdle) this.endWhenIdle(this.#endsWhenIdle);
      // An idle worker does not keep Node alive.
      if (this.#pending.size === 0) this.#port.unref?.();
    }
  }

  /** Ends the worker. Calls that are pending, and all later ones, fail with `reason`. */
  end(reason: () => PlateauError): void {
    if (this.#ended) return;
    this.#ended = reason;
    this.#port.terminate();
    for (const { reject } of this.#pending.values()) reject(reason());
  }

  /** Ends the worker once no call is pending. */
  endWhenIdle(reason: () => PlateauError): void {
    this.#endsWhenIdle = reason;
    if (this.#pending.size === 0) this.end(reason);
  }

  #start(): Port {
    const fail = (reason: string): void =>
      this.end(() => new PlateauError('ENVIRONMENT', `The session's worker failed: ${reason}.`));
    const inNode = startNodeWorker(script);
    if (inNode) {
      return inNode
        .on('message', (message: FromWorker) => this.#receive(message))
        .on('error', (error) => fail(reasonOf(error)))
        .on('exit', (code) => fail(`it ended with code ${code}`));
    }
    const worker = startWebWorker(
      script,
      () => new Worker(new URL('./session.worker.js', import.meta.url), { type: 'module' }),
    );
    worker.onmessage = ({ data }: MessageEvent<FromWorker>) => this.#receive(data);
    worker.onmessageerror = () => fail('a message could not be read');
    worker.onerror = ({ message }) => fail(message || `${script().href} did not load`);
    return worker;
  }

  #post(message: ToWorker, transfer: Iterable<ArrayBuffer> = []): void {
    try {
      this.#port.postMessage(message, [...transfer]);
    } catch (cause) {
      throw new PlateauError('INVALID_INPUT', `An argument cannot be sent to a worker: ${reasonOf(cause)}.`, {
        cause,
      });
    }
  }

  #receive(message: FromWorker): void {
    const { id } = message;
    const call = this.#pending.get(id);
    if (!call) return;
    if (message.kind === 'question') return void this.#answer(id, call, message.topic, message.argument);
    try {
      if (message.kind === 'result') call.resolve(valueOf(message.outcome));
      else if (!call.thrown) call.onProgress?.(message.progress as never);
    } catch (error) {
      if (message.kind === 'result') return call.reject(call.thrown ? call.thrown.error : error);
      call.thrown = { error };
      this.#post({ kind: 'abort', id });
    }
  }

  async #answer(id: number, call: Pending, topic: string, argument: unknown): Promise<void> {
    const { answers = {} } = call;
    const { signal } = (call.answering ??= new AbortController());
    try {
      const { content, transfer } = await answers[topic](argument as never, signal);
      this.#post({ kind: 'answer', id, outcome: { value: content } }, transfer);
    } catch (error) {
      this.#post({ kind: 'answer', id, outcome: { error: packError(error) } });
    }
  }
}
