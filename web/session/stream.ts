import { describe, invalid } from '../checks.js';
import { allocating, countOf } from '../elements.js';
import type { StreamSpec } from '../engine/generated/protocol.js';
import type { Placed } from '../engine/wire.js';
import type { Claim } from '../lifetime/claim.js';
import { Handle } from '../lifetime/handle.js';
import { Tensor } from '../tensor.js';
import type { Feeds, InputShapes, Run, RunAsync, Stream, StreamOptions } from '../types.js';
import type { Compiled } from './compiled.js';
import { type CallOptions, runLater, runNow, type Target } from './run.js';
import { Strings } from './strings.js';

/** Apart from the handle, so that its closure does not keep the handle alive. */
function tieTo(session: Claim, stream: Claim): void {
  session.dependents.add(stream);
  stream.dependents.add({ end: () => session.dependents.delete(stream) });
}

export class StreamHandle extends Handle implements Stream {
  readonly step: Run;
  readonly stepAsync: RunAsync;
  readonly #target: Target & { epoch: number; session: Handle };
  readonly #state: StreamSpec['state'];
  /** The strings of the first state and the fixed feeds. */
  readonly #firstStrings: Strings;
  /** Those, and the strings in today's state. */
  #strings: Strings;

  constructor(session: Handle, model: Compiled, options: StreamOptions) {
    const { context } = model;
    const strings = model.newStrings();
    const spec = model.streamSpec(options, strings);
    session.claim.check();
    const address = context.engine.calls.createStream(model.address, spec);
    const label = spec.state.map(({ input }) => model.inputs.infos[input].name).join(', ');
    super(
      context,
      context.claim('stream', label, context.engine.calls.streamBytes(address), 'destroyStream', address),
    );
    tieTo(session.claim, this.claim);
    this.#state = spec.state;
    this.#strings = this.#firstStrings = strings;
    const target = (this.#target = {
      handle: this,
      session,
      model,
      stream: address,
      returned: model.outputs.infos.map((_, index) => !spec.state.some(({ output }) => output === index)),
      epoch: 0,
      newStrings: () => new Strings(this.#strings),
      committed: (used: Strings) => this.#keepStrings(used),
    });
    this.step = ((feeds: Feeds, options?: CallOptions) => runNow(target, feeds, options)) as Run;
    this.stepAsync = ((feeds: Feeds, options?: CallOptions) => runLater(target, feeds, options)) as RunAsync;
  }

  #held(index: number): Placed {
    return this.context.engine.calls.describeState(this.#target.stream, index);
  }

  /** Only those that the state holds, so that none pile up. */
  #keepStrings(used: Strings): void {
    const kept = new Strings(this.#firstStrings);
    this.#state.forEach(({ input }, index) => {
      if (this.#target.model.inputs.infos[input].type !== 'string') return;
      const numbers = this.context.engine.host.copyOut(this.#held(index)) as Uint32Array;
      used.decode(numbers).forEach((text, at) => kept.add(numbers[at], text));
    });
    this.#strings = kept;
  }

  #copyState(index: number): Tensor {
    const { calls, host } = this.context.engine;
    const { type } = this.#target.model.inputs.infos[this.#state[index].input];
    const held = this.#held(index);
    // A cache in another form than the model's has no address, and is decoded in parts.
    if (held.address === 0 && type !== 'string') {
      const data = allocating(() => new held.type.Array(countOf(held.dims)));
      for (let at = 0; at < data.length;) {
        const part = calls.decodeState(this.#target.stream, index, at);
        at += host.copyTo(part, data.subarray(at, at + countOf(part.dims))).length;
      }
      return new Tensor(type, data, held.dims);
    }
    const data = host.copyOut(held);
    return new Tensor(type, type === 'string' ? this.#strings.decode(data as Uint32Array) : data, held.dims);
  }

  snapshot(): Record<string, Tensor> {
    this.claim.check();
    const { calls } = this.context.engine;
    const { infos } = this.#target.model.inputs;
    calls.beginSnapshot(this.#target.stream);
    try {
      return Object.fromEntries(
        this.#state.map(({ input }, index) => [infos[input].name, this.#copyState(index)]),
      );
    } finally {
      calls.endSnapshot(this.#target.stream);
    }
  }

  get length(): number {
    return this.disposed ? 0 : this.context.engine.calls.streamLength(this.#target.stream);
  }

  rewind(length: number): void {
    this.claim.check();
    if (!Number.isSafeInteger(length) || length < 0)
      throw invalid(`rewind() takes a whole number from 0 up, but got ${describe(length)}.`);
    this.context.engine.calls.rewindStream(this.#target.stream, length);
    this.#target.epoch++;
  }

  reset(state: InputShapes = {}): void {
    this.claim.check();
    const strings = new Strings(this.#firstStrings);
    const request = this.#target.model.stateRequest(this.#state, state, 'the state given to reset', strings);
    this.claim.check();
    this.context.engine.calls.resetStream(this.#target.stream, request);
    this.#strings = strings;
    this.#target.epoch++;
  }

  pipe(source: Iterable<Feeds> | AsyncIterable<Feeds>): AsyncIterableIterator<Record<string, Tensor>> {
    this.claim.check();
    const { [Symbol.asyncIterator]: openAsync, [Symbol.iterator]: open } = Object(source) as Iterable<Feeds> &
      AsyncIterable<Feeds>;
    if (!(openAsync ?? open))
      throw invalid(`pipe() takes an iterable or async iterable of feeds, but got ${describe(source)}.`);
    return this.#steps(() => (openAsync ?? open).call(source));
  }

  async *#steps(open: () => AsyncIterator<Feeds>): AsyncGenerator<Record<string, Tensor>> {
    this.claim.check();
    let source: AsyncIterator<Feeds> | undefined = open();
    const close = async (): Promise<unknown> => {
      const closing = source;
      source = undefined;
      return closing?.return?.();
    };
    // A dispose closes the source and fails a pending read at once, even if the source is silent.
    let interrupt: ((error: unknown) => void) | undefined;
    const watcher = {
      end: () => {
        interrupt?.(this.claim.error());
        close().catch(() => {});
      },
    };
    this.claim.dependents.add(watcher);
    try {
      for (;;) {
        this.claim.check();
        const item = await new Promise<IteratorResult<Feeds>>((resolve, reject) => {
          interrupt = reject;
          Promise.resolve(source?.next() as Promise<IteratorResult<Feeds>>).then(resolve, reject);
        });
        if (item.done) return void (source = undefined);
        yield await this.stepAsync(item.value);
      }
    } finally {
      this.claim.dependents.delete(watcher);
      await close();
    }
  }
}
