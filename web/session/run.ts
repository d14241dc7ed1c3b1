// One run or step: checks the call, starts it, and hands over its outputs.
import { checkFunction, checkNames, checkObject, describe, invalid } from '../checks.js';
import type { Calls } from '../engine/generated/protocol.js';
import type { Placed, Request } from '../engine/wire.js';
import { PlateauError } from '../errors.js';
import type { Claim } from '../lifetime/claim.js';
import type { Context } from '../lifetime/context.js';
import type { Handle } from '../lifetime/handle.js';
import { checkHoldable, HeapTensorHandle } from '../lifetime/heap-tensor.js';
import type { Job, Task } from '../lifetime/queue.js';
import { ScopeHandle } from '../lifetime/scope.js';
import { type Tensor, trustedTensor } from '../tensor.js';
import type { AsyncRunOptions, Feeds, Scope, TensorLike } from '../types.js';
import type { Compiled } from './compiled.js';
import { type CheckedFeed, elementsOf, type FeedReader, readFeeds } from './feeds.js';
import { checkFits, type Destination, readDestinations } from './into.js';
import type { Ports } from './signature.js';
import type { Strings } from './strings.js';

export type CallOptions = AsyncRunOptions & { scope?: Scope };
export type Outputs = Record<string, TensorLike>;

/** A session, or a stream of one. */
export interface Target {
  /** Kept alive for as long as a call is pending. */
  readonly handle: Handle;
  readonly model: Compiled;
  /** 0 for a session. */
  readonly stream: number;
  /** By output: what a call returns unless it names others. */
  readonly returned: readonly boolean[];
  /** Counts a stream's resets. */
  readonly epoch: number;
  newStrings(): Strings;
  /** Told of a step that succeeded, with the strings that its state may now hold. */
  committed?(strings: Strings): void;
}

const NO_OPTIONS: CallOptions = {};

export class Call implements FeedReader, Request {
  readonly context: Context;
  readonly inputs: Ports;
  readonly feeds: (CheckedFeed | undefined)[];
  readonly wanted: readonly boolean[];
  readonly #target: Target;
  readonly #scope: ScopeHandle | undefined;
  readonly #into: (Destination | undefined)[] | undefined;
  #strings: Strings | undefined;

  constructor(target: Target, feeds: Feeds, options: CallOptions = NO_OPTIONS) {
    const { model, handle } = target;
    handle.claim.check();
    this.#target = target;
    this.context = model.context;
    this.inputs = model.inputs;
    this.feeds = readFeeds(this, feeds, 'The feeds', false);
    this.wanted = target.returned;
    if (options !== NO_OPTIONS) {
      checkObject(options, 'The options');
      const { outputs, into, scope } = options;
      if (outputs !== undefined) this.wanted = this.#choose(outputs);
      if (into !== undefined) this.#into = readDestinations(this, model.outputs, into);
      if (scope !== undefined) this.#scope = this.#checkScope(scope);
    }
    // A getter of the caller's may have disposed it.
    handle.claim.check();
  }

  strings(): Strings {
    return (this.#strings ??= this.#target.newStrings());
  }

  #choose(names: readonly string[]): boolean[] {
    checkNames(names, 'outputs');
    const wanted = this.wanted.map(() => false);
    for (const name of names) wanted[this.#target.model.outputs.indexOf(name)] = true;
    return wanted;
  }

  #checkScope(scope: Scope): ScopeHandle {
    if (!(scope instanceof ScopeHandle) || scope.context !== this.context)
      throw invalid(`scope must come from this runtime's scope(), but got ${describe(scope)} that does not.`);
    scope.claim.check();
    return scope;
  }

  /** What must stay undisposed while the run is paused. */
  claims(): Claim[] {
    const tensors = [...this.feeds, ...(this.#into ?? []).map((into) => into?.checked)];
    return tensors.flatMap((tensor) => tensor?.heap?.claim ?? []);
  }

  /** Makes this the run whose feeds the wasm asks about. Call end() whatever happens. */
  enter(): Calls {
    const { engine } = this.context;
    engine.host.running = this;
    return engine.calls;
  }

  end(): void {
    const { engine } = this.context;
    engine.destroy('endRun', this.#target.model.address);
    engine.host.running = undefined;
  }

  /** By output, for those that are wanted. */
  #results(given = this.context.engine.calls.describeOutputs(this.#target.model.address)): Placed[] {
    const { outputs } = this.#target.model;
    const results: Placed[] = [];
    for (let index = 0, next = 0; index < this.wanted.length; index++) {
      if (!this.wanted[index] || (results[index] = given[next++]).type) continue;
      const message = `${outputs.labels[index]} is an empty optional, which works only inside a graph.`;
      throw new PlateauError('UNSUPPORTED', message, { operators: [] });
    }
    return results;
  }

  /** Of a run that has finished. All that can fail comes before the first write to the caller's tensors. */
  collect(described?: Placed[]): Outputs {
    const { model, stream } = this.#target;
    const { infos } = model.outputs;
    let results = this.#results(described);
    this.#into?.forEach((into, index) => checkFits(into as Destination, results[index].dims));
    const held = this.#scope && this.#hold(this.#scope, results);
    // Holding moves what is left in the run's memory.
    if (held && this.#into) results = this.#results();
    const outputs: Outputs = {};
    for (let index = 0; index < infos.length; index++) {
      if (!this.wanted[index]) continue;
      const tensor = this.#into?.[index]?.tensor ?? held?.[index] ?? this.#copy(results[index]);
      const { name } = infos[index];
      if (name !== '__proto__') outputs[name] = tensor;
      else Object.defineProperty(outputs, name, { value: tensor, enumerable: true });
    }
    this.#into?.forEach((into, index) => this.#write(into as Destination, results[index]));
    if (stream !== 0) {
      this.context.engine.calls.commitRun(model.address);
      if (this.#strings) this.#target.committed?.(this.#strings);
    }
    return outputs;
  }

  /** By output: heap tensors for those that have no other place to go. */
  #hold(scope: ScopeHandle, results: Placed[]): TensorLike[] {
    const { engine } = this.context;
    const { address, outputs } = this.#target.model;
    const indices = results.flatMap((_, index) => (this.#into?.[index] ? [] : [index]));
    for (const index of indices)
      checkHoldable(results[index].type, `${outputs.labels[index]}, to be held in a scope,`);
    const places = engine.calls.holdOutputs(address, indices);
    const held: TensorLike[] = [];
    for (const [at, index] of indices.entries()) {
      const { type, dims } = results[index];
      const placed = { type, dims, address: places[at].address };
      held[index] = scope.use(
        new HeapTensorHandle(this.context, placed, places[at].allocation, outputs.infos[index].name),
      );
    }
    return held;
  }

  #copy(result: Placed): Tensor {
    const { name } = result.type;
    const data = this.context.engine.host.copyOut(result);
    return trustedTensor(
      name,
      name === 'string' ? this.strings().decode(data as Uint32Array) : data,
      result.dims,
    );
  }

  #write({ checked }: Destination, result: Placed): void {
    const to = elementsOf(this.context, checked);
    if (Array.isArray(to)) Object.assign(to, this.#copy(result).data);
    else this.context.engine.host.copyTo(result, to);
  }
}

export function runNow(target: Target, feeds: Feeds, options?: CallOptions): Outputs {
  const call = new Call(target, feeds, options);
  call.context.queue.checkIdle();
  try {
    return call.collect(call.enter().run(target.model.address, target.stream));
  } finally {
    call.end();
  }
}

export function runLater(target: Target, feeds: Feeds, options?: CallOptions): Promise<Outputs> {
  const { context } = target.model;
  const needs = [target.handle.claim];
  if (options?.scope instanceof ScopeHandle) needs.push(options.scope.claim);
  return context.queue.add((task) => runInSlices(task, target, feeds, options), needs, options?.signal);
}

function* runInSlices(
  task: Task,
  target: Target,
  feeds: Feeds,
  options: CallOptions | undefined,
): Job<Outputs> {
  const { context, address } = target.model;
  const onProgress = options?.onProgress;
  checkFunction(onProgress, 'onProgress');
  // A stream that is reset under a step starts the step again, as if it had still been in the queue.
  for (;;) {
    const call = new Call(target, feeds, options);
    const { epoch } = target;
    for (const claim of call.claims()) task.need(claim);
    try {
      call.enter().beginRun(address, target.stream);
      while (target.epoch === epoch) {
        const isDone = context.engine.calls.continueRun(address, task.deadline) === 1;
        if (onProgress) {
          const { done, total } = context.engine.calls.describeRunProgress(address);
          yield { report: () => onProgress({ done: isDone ? total : done, total }) };
        } else if (!isDone) yield {};
        if (isDone && target.epoch === epoch) return call.collect();
      }
    } finally {
      call.end();
    }
  }
}
