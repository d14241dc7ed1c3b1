// The worker's end of a generator. The page asks for one token at a time, so nothing runs ahead of its loop.
import type { GenerateRequest } from '../generate/request.js';
import type { GenerateOptions, TokenGenerator } from '../generate/types.js';

type Hooks = Pick<GenerateOptions, 'onProgress'> & { signal: AbortSignal };

interface Reply {
  tokens: AsyncGenerator<number, void>;
  abort: AbortController;
  /** Those of the page's latest call. */
  hooks?: Hooks;
}

export class GeneratorHost {
  readonly generator: TokenGenerator;
  /** By the id of the call that began each. */
  readonly #replies = new Map<number, Reply>();

  constructor(generator: TokenGenerator) {
    this.generator = generator;
  }

  begin(key: number, { ids, ...options }: GenerateRequest): number {
    const abort = new AbortController();
    const onProgress: Hooks['onProgress'] = (progress) =>
      this.#replies.get(key)?.hooks?.onProgress?.(progress);
    const tokens = this.generator.generate(ids, { ...options, signal: abort.signal, onProgress });
    this.#replies.set(key, { tokens, abort });
    return key;
  }

  /** `id` is undefined at the reply's end. */
  async next(key: number, hooks: Hooks): Promise<{ id: number | void; length: number }> {
    const reply = this.#replies.get(key) as Reply;
    reply.hooks = hooks;
    hooks.signal.addEventListener('abort', () => reply.abort.abort());
    const { value } = await reply.tokens.next();
    return { id: value, length: this.generator.length };
  }

  end(key: number): number {
    this.#replies.delete(key);
    return this.generator.length;
  }

  rewind(length: number): number {
    this.generator.rewind(length);
    return this.generator.length;
  }
}
