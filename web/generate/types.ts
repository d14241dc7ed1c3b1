// The public types of plateau-onnx/generate. Their comments are written for the package's users.
import type { LoadOptions, Resource, Runtime, RuntimeOptions, StreamOptions } from '../types.js';

export interface GeneratorOptions
  extends Omit<LoadOptions, 'maxShapes' | 'stream' | 'lastPosition' | 'updatable'>, Partial<RuntimeOptions> {
  /** The most tokens that the cache holds, prompts and replies together. It sizes the heap. Default 2048. */
  maxTokens?: number;
  /** How keys and values are stored. Default: in the model's own type. */
  cache?: StreamOptions['cache'];
  /** Heap beyond the estimate, for your own tensors. Default 0, or 256 MiB where the estimate is only a lower bound. */
  headroomBytes?: number;
}

export interface SamplingOptions {
  /** 0 always takes the likeliest token. Default 0, or 1 if `topK` or `topP` is given. */
  temperature?: number;
  /** Draws from only this many of the likeliest tokens. */
  topK?: number;
  /** Draws from only the likeliest tokens whose probabilities add up to this, after `topK`. Above 0, up to 1. */
  topP?: number;
  /** Above 1, makes the tokens that are already in the conversation less likely. Default 1. */
  repetitionPenalty?: number;
  /** A whole number that makes the draws repeatable. */
  seed?: number;
}

export interface GenerateOptions extends SamplingOptions {
  /** Default: until a stop id comes, or the context is full. 0 only reads the prompt. */
  maxNewTokens?: number;
  /** Tokens that end the reply. They are not yielded. */
  stopIds?: TokenIds;
  signal?: AbortSignal;
  /** Tokens of the prompt that are in the cache: first those that are reused, then after each chunk. */
  onProgress?: (progress: { done: number; total: number }) => void;
}

export type TokenIds = ArrayLike<number> | ArrayLike<bigint>;

/** A language model and its cache, in a runtime of their own. */
export interface TokenGenerator extends Resource {
  readonly runtime: Runtime;
  readonly maxTokens: number;
  /** The tokens in the cache. The last one yielded joins them only when the next is asked for. */
  readonly length: number;
  /**
   * Continues a conversation. Give all of its ids each time: the part that is already cached is not read
   * again. Throws LIMIT where it would pass `maxTokens`, and keeps the cache.
   */
  generate(ids: TokenIds, options?: GenerateOptions): AsyncGenerator<number, void>;
  /** Keeps only the first `length` tokens in the cache. */
  rewind(length: number): void;
  reset(): void;
}
