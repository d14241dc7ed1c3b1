// One run or step: checks the call, starts it, and hands over its outputs.
import { checkFunction, checkNames, checkObject, describe, invalid, sameDims, showDims } from '../checks.js';
import { allocating, countOf, type NumberArray } from '../elements.js';
import type { Request } from '../engine/host.js';
import type { Placed } from '../engine/reply.js';
import type { Claim } from '../lifetime/claim.js';
import type { Context } from '../lifetime/context.js';
import type { Handle } from '../lifetime/handle.js';
import { checkHoldable, HeapTensorHandle } from '../lifetime/heap-tensor.js';
import type { Job, Task } from '../lifetime/queue.js';
import { ScopeHandle } from '../lifetime/scope.js';
import { Tensor } from '../tensor.js';
import type { AsyncRunOptions, Feeds, Scope, TensorLike } from '../types.js';
import type { Compiled } from './compiled.js';
import {
  type Checked,
  type CheckedFeed,
  checkedTensor,
  elementsOf,
  type FeedReader,
  readFeeds,
} from './feeds.js';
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

type Destination = Checked & { tensor: TensorLike };

const NO_OPTIONS: CallOptions = {};

function overlap(a: NumberArray, b: NumberArray): boolean {
  return (
    a.buffer === b.buffer &&
    Math.max(a.byteOffset, b.byteOffset) < Math.min(a.byteOffset + a.byteLength, b.byteOffset + b.byteLength)
  );
}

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
      if (into !== undefined) this.#into = this.#checkInto(into);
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

  #checkInto(tensors: Record<string, TensorLike>): Destination[] {
    checkObject(tensors, 'into');
    const { outputs } = this.#target.model;
    const into: Destination[] = [];
    const taken = this.feeds.flatMap((feed) =>
      feed ? [elementsOf(this.context, feed as Checked) as NumberArray] : [],
    );
    for (const [name, tensor] of Object.entries(tensors)) {
      const index = outputs.indexOf(name);
      const what = `into['${name}']`;
      if (!this.wanted[index])
        throw invalid(`${what} is for an output that this call does not return. Name it in outputs.`);
      const checked = checkedTensor(this.context, tensor, what, true);
      const { type } = outputs.infos[index];
      if (checked.type.name !== type)
        throw invalid(`${what} must be ${type}, as the output is, but is ${checked.type.name}.`);
      const elements = elementsOf(this.context, checked);
      if (!Array.isArray(elements)) {
        if (taken.some((other) => overlap(elements, other)))
          throw invalid(`${what} overlaps a feed or another output.`);
        taken.push(elements);
      }
      into[index] = { ...checked, tensor };
    }
    return into;
  }

  /** What must stay undisposed while the run is paused. */
  claims(): Claim[] {
    const tensors = [...this.feeds, ...(this.#into ?? [])];
    return tensors.flatMap((tensor) => tensor?.heap?.claim ?? []);
  }

  /** To be followed by end(), whatever happens. */
  begin(isProfiled = false): void {
    const { engine } = this.context;
    engine.host.running = this;
    engine.call('beginRun', this.#target.model.address, this.#target.stream, +isProfiled);
  }

  /** Whether it has finished. */
  proceed(deadline: number): boolean {
    return this.context.engine.call('continueRun', this.#target.model.address, deadline) === 1;
  }

  end(): void {
    const { engine } = this.context;
    engine.destroy('endRun', this.#target.model.address);
    engine.host.running = undefined;
  }

  #output(index: number): Placed {
    return this.context.engine.ask('describeOutput', this.#target.model.address, index).tensor();
  }

  /** Of a run that has finished. All that can fail comes before the first write to the caller's tensors. */
  collect(): Outputs {
    const { model, stream } = this.#target;
    const { infos } = model.outputs;
    const results: TensorLike[] = [];
    this.#into?.forEach((into, index) => this.#checkFits(into as Destination, index));
    if (this.#scope) this.#hold(this.#scope, results);
    const outputs: Outputs = {};
    for (let index = 0; index < infos.length; index++) {
      if (!this.wanted[index]) continue;
      const tensor = this.#into?.[index]?.tensor ?? results[index] ?? this.#copy(this.#output(index));
      const { name } = infos[index];
      if (name !== '__proto__') outputs[name] = tensor;
      else Object.defineProperty(outputs, name, { value: tensor, enumerable: true });
    }
    this.#into?.forEach((into, index) => this.#write(into as Destination, this.#output(index)));
    if (stream !== 0) {
      this.context.engine.call('commitRun', model.address);
      if (this.#strings) this.#target.committed?.(this.#strings);
    }
    return outputs;
  }

  #checkFits(into: Destination, index: number): void {
    const { dims } = this.#output(index);
    const what = `into['${this.#target.model.outputs.infos[index].name}']`;
    if (!sameDims(into.dims, dims))
      throw invalid(`${what} has dims ${showDims(into.dims)}, but the output has dims ${showDims(dims)}.`);
    if (into.data && into.data.length !== countOf(dims))
      throw invalid(`${what} was detached or resized during the run.`);
  }

  #hold(scope: ScopeHandle, results: TensorLike[]): void {
    const { engine } = this.context;
    const { address, outputs } = this.#target.model;
    const indices = this.wanted.flatMap((isWanted, index) =>
      isWanted && !this.#into?.[index] ? [index] : [],
    );
    const placed = indices.map((index) => this.#output(index));
    placed.forEach(({ type }, at) =>
      checkHoldable(type, `${outputs.labels[indices[at]]}, to be held in a scope,`),
    );
    engine.send({ values: [indices.length, ...indices] }, 'holdOutputs', address);
    const reply = engine.reply();
    indices.forEach((index, at) => {
      const held = { ...placed[at], address: reply.number() };
      results[index] = scope.use(
        new HeapTensorHandle(this.context, held, reply.number(), outputs.infos[index].name),
      );
    });
  }

  #copy({ type, address, dims }: Placed): Tensor {
    const data = allocating(() => this.context.engine.host.copyOut(type, address, countOf(dims)));
    return new Tensor(
      type.name,
      type.name === 'string' ? this.strings().decode(data as Uint32Array) : data,
      dims,
    );
  }

  #write(into: Destination, { type, address, dims }: Placed): void {
    const from = this.context.engine.host.view(type, address, countOf(dims));
    const to = elementsOf(this.context, into);
    if (Array.isArray(to)) Object.assign(to, this.strings().decode(from as Uint32Array));
    else if (from.length > 0) (to as Uint8Array).set(from as Uint8Array);
  }
}

export function runNow(target: Target, feeds: Feeds, options?: CallOptions): Outputs {
  const call = new Call(target, feeds, options);
  call.context.queue.checkIdle();
  try {
    call.begin();
    call.proceed(Infinity);
    return call.collect();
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
      call.begin();
      while (target.epoch === epoch) {
        const isDone = call.proceed(task.deadline);
        if (onProgress) {
          const reply = context.engine.ask('describeRunProgress', address);
          const [done, total] = [reply.number(), reply.number()];
          yield { report: () => onProgress({ done: isDone ? total : done, total }) };
        } else if (!isDone) yield {};
        if (isDone && target.epoch === epoch) return call.collect();
      }
    } finally {
      call.end();
    }
  }
}
