import { closeResponse } from '../files/source.js';
import { Handle } from '../lifetime/handle.js';
import type {
  Feeds,
  InputShapes,
  MaxShapes,
  MemoryEstimate,
  ModelSource,
  Run,
  RunAsync,
  Runtime,
  Session,
  Stream,
  StreamOptions,
  ValueInfo,
} from '../types.js';
import type { Compiled } from './compiled.js';
import { Call, type CallOptions, runLater, runNow, type Target } from './run.js';
import { StreamHandle } from './stream.js';
import { saveWeights, type UpdateOptions, updateWeights } from './weights.js';

export class SessionHandle extends Handle implements Session {
  readonly runtime: Runtime;
  readonly inputs: readonly ValueInfo[];
  readonly outputs: readonly ValueInfo[];
  readonly metadata: Readonly<Record<string, string>>;
  readonly run: Run;
  readonly runAsync: RunAsync;
  readonly #target: Target;

  constructor(runtime: Runtime, model: Compiled) {
    const { context, address, inputs, outputs } = model;
    const names = ({ infos }: typeof inputs): string => infos.map(({ name }) => name).join(', ');
    const label = `${names(inputs)} -> ${names(outputs)}`.slice(0, 120);
    super(
      context,
      context.claim('session', label, context.engine.calls.sessionBytes(address), 'destroySession', address),
    );
    this.runtime = runtime;
    this.inputs = inputs.infos;
    this.outputs = outputs.infos;
    this.metadata = model.metadata;
    const target = (this.#target = {
      handle: this,
      model,
      stream: 0,
      returned: outputs.infos.map(() => true),
      epoch: 0,
      newStrings: () => model.newStrings(),
    });
    this.run = ((feeds: Feeds, options?: CallOptions) => runNow(target, feeds, options)) as Run;
    this.runAsync = ((feeds: Feeds, options?: CallOptions) => runLater(target, feeds, options)) as RunAsync;
  }

  /** Read again after any of the caller's code, such as a getter, has run. */
  get #model(): Compiled {
    this.claim.check();
    return this.#target.model;
  }

  outputShapes(inputs: InputShapes): Record<string, (number | null)[] | null> {
    const { engine } = this.context;
    const request = this.#model.request(inputs, 'The inputs');
    const shapes = engine.calls
      .forecast(this.#model.address, request)
      .map(({ hasRank, openAxes, shape }) =>
        hasRank ? shape.map((dim, axis) => (openAxes & (1 << axis) ? null : dim)) : null,
      );
    return Object.fromEntries(this.outputs.map(({ name }, index) => [name, shapes[index]]));
  }

  estimate(inputs: MaxShapes): MemoryEstimate {
    const workload = this.#model.workload({ maxShapes: inputs });
    return this.#model.estimate(workload);
  }

  stream(options: StreamOptions): Stream {
    return new StreamHandle(this, this.#model, options);
  }

  profile(feeds: Feeds): ReturnType<Session['profile']> {
    const call = new Call(this.#target, feeds);
    this.context.queue.checkIdle();
    try {
      return call.enter().profile(this.#target.model.address);
    } finally {
      call.end();
    }
  }

  updateWeights(weights: Feeds | ModelSource, options?: UpdateOptions): Promise<void> {
    return this.context.queue
      .add(() => updateWeights(this, this.#target.model, weights, options), [this.claim], options?.signal)
      .finally(() => closeResponse(weights));
  }

  saveWeights(): Uint8Array {
    return saveWeights(this.#model);
  }
}
