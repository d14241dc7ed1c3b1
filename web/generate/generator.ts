// Keeps a stream's cache in step with a conversation, and draws tokens from it.
import { checkWhole, invalid } from '../checks.js';
import { PlateauError } from '../errors.js';
import { halfValue } from '../half.js';
import { DISPOSE } from '../lifetime/handle.js';
import type { HeapTensor, Runtime, Session, Stream } from '../types.js';
import { LOGITS } from './decoder.js';
import type { Plan } from './plan.js';
import { type GenerateRequest, readRequest } from './request.js';
import { Sampler } from './sampler.js';
import { stepFeeds } from './step-inputs.js';
import type { GenerateOptions, TokenGenerator, TokenIds } from './types.js';

export class GeneratorHandle implements TokenGenerator {
  readonly runtime: Runtime;
  readonly maxTokens: number;
  readonly #plan: Plan;
  /** Held so that it is not collected as forgotten. */
  readonly #session: Session;
  readonly #stream: Stream;
  readonly #logits: HeapTensor<'float32' | 'float16'>;
  /** The ids in the cache, up to the stream's length. A step writes its ids first, so a failure needs no undoing. */
  readonly #cached: Int32Array;
  #widened: Float32Array | undefined;
  /** The request for which a token is being computed. */
  #working: GenerateRequest | undefined;

  constructor(session: Session, plan: Plan) {
    this.runtime = session.runtime;
    this.maxTokens = plan.maxTokens;
    this.#plan = plan;
    this.#session = session;
    this.#stream = session.stream(plan.stream);
    this.#logits = session.runtime.tensor(plan.logits.type, plan.logits.dims);
    this.#cached = new Int32Array(plan.maxTokens);
  }

  get length(): number {
    return this.disposed ? 0 : this.#stream.length;
  }

  get disposed(): boolean {
    return this.#session.disposed;
  }

  dispose(): void {
    this.runtime.dispose();
  }

  [DISPOSE](): void {
    this.dispose();
  }

  reset(): void {
    this.rewind(0);
  }

  rewind(length: number): void {
    this.#checkIdle();
    checkWhole(length ?? null, 'The length', 0);
    if (length > this.length)
      throw invalid(`The cache holds ${this.length} tokens, so it cannot go back to ${length}.`);
    this.#keep(length);
  }

  generate(ids: TokenIds, options?: GenerateOptions): AsyncGenerator<number, void> {
    const request = readRequest(ids, options);
    const vocabulary = this.#plan.logits.dims.at(-1) as number;
    const stranger = request.ids.find((id) => id >= vocabulary);
    if (stranger !== undefined)
      throw invalid(`The prompt has the id ${stranger}, but the model's ids end at ${vocabulary - 1}.`);
    return this.#tokens(request);
  }

  async *#tokens(request: GenerateRequest): AsyncGenerator<number, void> {
    const { ids, stopIds, maxNewTokens = Infinity } = request;
    const sampler = new Sampler(request, ids);
    let count = 0;
    do {
      const id = await this.#next(request, sampler, count === 0 ? request.onProgress : undefined);
      if (maxNewTokens === 0 || stopIds.includes(id)) return;
      ids.push(id);
      yield id;
    } while (++count < maxNewTokens);
  }

  /**
   * Brings the cache to the request's ids, and chooses the token after them. It assumes nothing about the
   * cache, so a rewind or another conversation between two tokens costs time but changes no result.
   */
  async #next(
    request: GenerateRequest,
    sampler: Sampler,
    report: GenerateOptions['onProgress'],
  ): Promise<number> {
    const { ids, signal } = request;
    this.#checkIdle();
    this.#checkWanted(request);
    if (ids.length > this.maxTokens) {
      const message =
        `The conversation has ${ids.length} tokens, and the context is full at ${this.maxTokens}. ` +
        'Leave out earlier turns, or load the generator with a larger maxTokens.';
      throw new PlateauError('LIMIT', message);
    }
    this.#working = request;
    try {
      // The last token is always read, since the logits come from that step.
      const most = Math.min(this.length, ids.length - 1);
      let shared = 0;
      while (shared < most && this.#cached[shared] === ids[shared]) shared++;
      this.#keep(shared);
      for (;;) {
        const done = this.length;
        report?.({ done, total: ids.length });
        this.#checkWanted(request);
        if (done === ids.length) return sampler.choose(this.#scores());
        await this.#readChunk(ids, signal);
        this.#checkWanted(request);
      }
    } finally {
      if (this.#working === request) this.#working = undefined;
    }
  }

  #readChunk(ids: number[], signal: AbortSignal | undefined): Promise<unknown> {
    const { chunks, stepInputs } = this.#plan;
    const cached = this.length;
    const end = Math.min(ids.length, cached + (cached === 0 ? chunks.first : chunks.later));
    this.#cached.set(ids.slice(cached, end), cached);
    const wanted =
      end < ids.length ? { outputs: [] } : { outputs: [LOGITS], into: { [LOGITS]: this.#logits } };
    return this.#stream.stepAsync(stepFeeds(stepInputs, cached, end - cached, ids), { ...wanted, signal });
  }

  /** Float32 logits are read where they lie, in the heap. */
  #scores(): Float32Array {
    const { type, data } = this.#logits;
    if (type === 'float32') return data as Float32Array;
    const widened = (this.#widened ??= new Float32Array(data.length));
    for (let id = 0; id < data.length; id++) widened[id] = halfValue(data[id]);
    return widened;
  }

  /** State of a fixed size cannot go back, so such a model forgets everything and reads the prompt again. */
  #keep(length: number): void {
    if (length === this.#stream.length) return;
    if (this.#plan.state.every(({ tokenAxis }) => tokenAxis >= 0)) this.#stream.rewind(length);
    else this.#stream.reset();
  }

  #checkWanted({ signal }: GenerateRequest): void {
    if (this.disposed) throw new PlateauError('DISPOSED', 'The generator has been disposed.');
    if (signal?.aborted) throw new PlateauError('ABORTED', 'The call was aborted.', { cause: signal.reason });
  }

  /** An aborted request lets go of the stream at once, though it hears of that only later. */
  #checkIdle(): void {
    if (this.disposed) throw new PlateauError('DISPOSED', 'The generator has been disposed.');
    if (this.#working && !this.#working.signal?.aborted)
      throw new PlateauError('BUSY', 'The generator is computing a token. Await it or abort it first.');
  }
}
