// The public types of plateau-onnx/worker. Their comments are written for the package's users.
import type { TokenGenerator } from '../generate/types.js';
import type { Tensor } from '../tensor.js';
import type {
  AsyncRunOptions,
  DataType,
  Feeds,
  InputShapes,
  MaxShapes,
  MemoryEstimate,
  MemoryStats,
  ModelSource,
  Session,
  StreamOptions,
  ValueInfo,
} from '../types.js';

export interface TransferOption {
  /**
   * Moves the caller's buffers to the worker, which detaches them, instead of copying them. An array
   * that covers only part of its buffer is copied all the same. Default false.
   */
  transfer?: boolean;
}

export type WorkerRunOptions = Omit<AsyncRunOptions, 'into'> & TransferOption;

/** Feeds are copied or moved when the call is made, so the caller may reuse its arrays at once. */
export type WorkerRun = <O extends Record<string, DataType> = Record<string, DataType>>(
  feeds: Feeds,
  options?: WorkerRunOptions,
) => Promise<{ [K in keyof O]: Tensor<O[K]> }>;

/** Dispose never fails and is harmless twice. Later use, and calls still pending, get DISPOSED. */
export interface WorkerResource {
  readonly disposed: boolean;
  dispose(): Promise<void>;
  [Symbol.dispose](): void;
  [Symbol.asyncDispose](): Promise<void>;
}

/** A session in a worker of its own, which ends with it. Calls take effect in the order they are made. */
export interface WorkerSession extends WorkerResource {
  readonly inputs: readonly ValueInfo[];
  readonly outputs: readonly ValueInfo[];
  readonly metadata: Readonly<Record<string, string>>;
  readonly kernels: 'simd' | 'relaxed';
  readonly threads: number;
  readonly run: WorkerRun;
  stream(options: StreamOptions): Promise<WorkerStream>;
  estimate(inputs: MaxShapes): Promise<MemoryEstimate>;
  /** The dims a run would give, without computing it; null for one that depends on data. */
  outputShapes(inputs: InputShapes): Promise<ReturnType<Session['outputShapes']>>;
  /** Runs once and reports each step. */
  profile(feeds: Feeds): Promise<ReturnType<Session['profile']>>;
  /** Replaces weights in place, all or nothing, from tensors, a .safetensors file or an ONNX file. */
  updateWeights(
    weights: Feeds | ModelSource,
    options?: TransferOption & { rename?: (name: string) => string | null; signal?: AbortSignal },
  ): Promise<void>;
  /** The updatable weights as a .safetensors file. */
  saveWeights(): Promise<Uint8Array>;
  /** Answers without waiting for earlier calls. */
  memory(): Promise<MemoryStats>;
}

export interface WorkerStream extends WorkerResource {
  /** Returns the outputs that are not state. A step that fails leaves the state as it was. */
  readonly step: WorkerRun;
  /** A copy of the state, fit for `initial`. */
  snapshot(): Promise<Record<string, Tensor>>;
  reset(state?: InputShapes): Promise<void>;
  /** How many tokens the state that grows holds, as of the last call that has come back. */
  readonly length: number;
  /** Drops the tokens from `length` on. Fails with UNSUPPORTED if there is also state of a fixed size. */
  rewind(length: number): Promise<void>;
}

/** A generator in a worker of its own, which ends with it. Calls take effect in the order they are made. */
export interface WorkerGenerator extends WorkerResource, Pick<TokenGenerator, 'maxTokens' | 'generate'> {
  readonly kernels: 'simd' | 'relaxed';
  readonly threads: number;
  /** The tokens in the cache, as of the last token or call that has come back. */
  readonly length: number;
  rewind(length: number): Promise<void>;
  reset(): Promise<void>;
  /** Answers without waiting for earlier calls. */
  memory(): Promise<MemoryStats>;
}
