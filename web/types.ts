// The public types. Their comments are written for the package's users.
import type { ErrorCode } from './errors.js';
import type { DataType, TensorData, TensorLike } from './tensor-types.js';
import type { Tensor } from './tensor.js';

export type { DataType, TensorData, TensorLike };

export interface RuntimeOptions {
  /** The size of the memory, from 1 MiB to 4 GiB. */
  heapBytes: number;
  /** Default 1, which needs no COOP/COEP headers. */
  threads?: number;
  /** Default 'auto': relaxed SIMD where the engine has it. 'simd' gives the same bits on every machine. */
  kernels?: 'auto' | 'simd' | 'relaxed';
  /** Overrides where the binary comes from. */
  wasm?: string | URL | Bytes | WebAssembly.Module;
  /** Ends the wait for the binary and the threads. */
  signal?: AbortSignal;
}

/** A URL, a file path (Node), or the bytes. The caller's bytes are never changed or kept. */
export type ModelSource = string | URL | Bytes | Blob | Response;
export type Bytes = ArrayBufferLike | ArrayBufferView;

export interface LoadOptions {
  /**
   * The largest inputs, or several such cases (portrait and landscape; prefill and decode). The heap is
   * sized for every input up to them; larger inputs run if they fit.
   */
  maxShapes?: MaxShapes | readonly MaxShapes[];
  /** Counts one such stream in the estimate. */
  stream?: StreamOptions;
  /** Default: files beside the model. */
  externalData?: Record<string, ModelSource> | ((location: string) => ModelSource | Promise<ModelSource>);
  /**
   * Which weights `updateWeights` may replace; true is every float initializer and Constant that
   * decides no shape or branch. They keep their originals, counted in `weightBytes`. Default: none.
   */
  updatable?: boolean | readonly string[];
  /** The most trips that all of a run's Loops may make together; past it, LIMIT. Default 1,000,000. */
  maxLoopTrips?: number;
  /**
   * Outputs that keep only their last position, on the last-but-one axis. The product that makes such an
   * output, a language model's logits above all, is then computed for that position alone.
   */
  lastPosition?: readonly string[];
  /** Lets every product with 4-bit weights round its input to 8 bits, as `accuracy_level` 4 does. Default false. */
  quantizeActivations?: boolean;
  signal?: AbortSignal;
  onProgress?: (progress: { phase: 'download' | 'prepare'; done: number; total?: number }) => void;
}
export type InputShapes = Record<string, readonly number[] | TensorLike>;
/**
 * By an input's name, its largest dims, or a tensor where its values decide shapes or branches. By a
 * dimension's name, its largest length. By an output's name, its largest dims, which bound a size that only
 * data decides. An input that is left out takes the lengths of its named dimensions from the others.
 */
export type MaxShapes = Record<string, readonly number[] | TensorLike | number>;

export interface MemoryEstimate {
  /** What to pass to `createRuntime` for this model alone: covers the load and every run, inputs and outputs included. */
  heapBytes: number;
  /** The least heap in which those runs succeed, computed in parts. Any heap from this up to `heapBytes` works. */
  minHeapBytes: number;
  weightBytes: number;
  runBytes: number;
  streamBytes: number;
  /**
   * 'exact': shapes alone decide the need, and the figures cover every input up to `maxShapes`. 'upper': some
   * size depends on data, and the figures cover any data. 'lower': nothing bounds some size, so they may not.
   */
  bound: 'exact' | 'upper' | 'lower';
  /** Whether `bound` is 'exact'. */
  exact: boolean;
  /** The nodes and inputs that make `bound` 'lower'. */
  unbounded: string[];
}

/** One reason that a model would not load. */
export interface ModelProblem {
  /** The code of the error that a load would give for it. */
  code: ErrorCode;
  message: string;
  /** The nodes that have this problem. Empty if it is the model's as a whole. */
  nodes: string[];
}

/** What a model's file declares. */
export interface ModelInfo {
  /** `type` may be one that a session refuses: 'int4', or 'unknown' for what is not a plain tensor. */
  inputs: (Omit<ValueInfo, 'type'> & { type: string })[];
  outputs: (Omit<ValueInfo, 'type'> & { type: string })[];
  metadata: Record<string, string>;
  /** The operators that the model uses and Plateau lacks. */
  missingOperators: string[];
  /** Every reason that it would not load, missing operators included. Empty for a model that loads. */
  problems: ModelProblem[];
  /** The locations of the files that hold its external data. */
  externalData: string[];
}

/** Dispose never throws and is harmless twice. Later use, and calls still pending, get DISPOSED. */
export interface Resource {
  readonly disposed: boolean;
  dispose(): void;
  [Symbol.dispose](): void;
}

export interface Runtime extends Resource {
  readonly kernels: 'simd' | 'relaxed';
  readonly threads: number;
  load(model: ModelSource, options?: LoadOptions): Promise<Session>;
  /** A zeroed tensor in the heap, to fill in place and pass as an input or in `into`. */
  tensor<T extends DataType>(type: T, dims: readonly number[]): HeapTensor<T>;
  scope(): Scope;
  memory(): MemoryStats;
  /** Lowers `peakBytes` to what is used now, so that it measures what follows. */
  resetPeak(): void;
  /** Everything not yet disposed, for finding what a program forgot. */
  liveResources(): { kind: string; label: string; bytes: number }[];
}

/** Read from the allocator and the WebAssembly.Memory, never tallied on the side. */
export interface MemoryStats {
  heapBytes: number;
  /** Everything taken, static data and stack included. */
  usedBytes: number;
  /** The most that was used since the runtime started, or since `resetPeak`. */
  peakBytes: number;
  /** The span that a run could use. */
  largestFreeBytes: number;
  /** Held by a run in progress: 0 between runs. */
  runBytes: number;
  /** Calls to the general allocator so far. */
  allocations: number;
}

export interface Session extends Resource {
  readonly runtime: Runtime;
  readonly inputs: readonly ValueInfo[];
  readonly outputs: readonly ValueInfo[];
  readonly metadata: Readonly<Record<string, string>>;

  readonly run: Run;
  readonly runAsync: RunAsync;

  /** The dims a run would give, without computing it; null for one that depends on data. */
  outputShapes(inputs: InputShapes): Record<string, (number | null)[] | null>;
  estimate(inputs: MaxShapes): MemoryEstimate;
  stream(options: StreamOptions): Stream;
  /** Runs once and reports each step. Nothing is recorded otherwise. */
  profile(feeds: Feeds): { name: string; op: string; milliseconds: number; bytes: number }[];

  /** Replaces weights in place, all or nothing, from tensors, a .safetensors file or an ONNX file. */
  updateWeights(
    weights: Feeds | ModelSource,
    options?: {
      /** Maps a checkpoint's name to the model's; null skips it. */ rename?: (name: string) => string | null;
      signal?: AbortSignal;
    },
  ): Promise<void>;
  /** The updatable weights as a .safetensors file, in the model's own names and layout. */
  saveWeights(): Uint8Array;
}

export type Feeds = Record<string, TensorLike>;
type Types = Record<string, DataType>;
/** Outputs are plain JavaScript tensors with nothing to dispose, unless `scope` or `into` is given. */
export interface Run {
  <O extends Types = Types>(
    feeds: Feeds,
    options: RunOptions & { scope: Scope },
  ): { [K in keyof O]: HeapTensor<O[K]> };
  <O extends Types = Types>(feeds: Feeds, options?: RunOptions): { [K in keyof O]: Tensor<O[K]> };
}
/**
 * Yields to the event loop as it goes. Async calls on one runtime (loads and weight updates too)
 * queue up, and feeds are read when their call starts: leave them unchanged until it settles.
 * While one is running, `run`, `step` and `profile` on that runtime throw BUSY; the rest works.
 */
export interface RunAsync {
  <O extends Types = Types>(
    feeds: Feeds,
    options: AsyncRunOptions & { scope: Scope },
  ): Promise<{ [K in keyof O]: HeapTensor<O[K]> }>;
  <O extends Types = Types>(
    feeds: Feeds,
    options?: AsyncRunOptions,
  ): Promise<{ [K in keyof O]: Tensor<O[K]> }>;
}
export interface RunOptions {
  /** Compute only these (and a stream's state). */
  outputs?: readonly string[];
  /** Write these outputs into the caller's tensors (exact type and dims, overlapping no feed), which are then returned. */
  into?: Record<string, TensorLike>;
}
export interface AsyncRunOptions extends RunOptions {
  signal?: AbortSignal;
  onProgress?: (progress: { done: number; total: number }) => void;
}
export interface ValueInfo {
  name: string;
  type: DataType;
  /** A string is a named dynamic dimension, null an unnamed one; dims is null where the rank is unknown. */
  dims: readonly (number | string | null)[] | null;
}

/** Owns what is put in it and disposes it in reverse order, child scopes included. */
export interface Scope extends Resource {
  scope(): Scope;
  tensor<T extends DataType>(type: T, dims: readonly number[]): HeapTensor<T>;
  use<T extends Resource>(resource: T): T;
  /** Hands a resource to the parent scope, or to the runtime. */
  keep<T extends Resource>(resource: T): T;
}

export interface StreamOptions {
  /** Input name -> the output that feeds it at the next step. That state never leaves the heap. */
  state: Record<string, string>;
  /** A tensor, or dims for zeros. Default: zeros, an open dimension being 1, or 0 on an axis that grows. */
  initial?: InputShapes;
  /** Inputs that are the same at every step. */
  feeds?: Feeds;
  /** Capacity of state that grows, such as a key-value cache. Past it, `step` throws LIMIT. */
  maxShapes?: InputShapes;
  /**
   * Keeps key-value caches in less memory than the model's own type takes, at some loss of precision.
   * Default 'float32', which leaves them as the model has them.
   */
  cache?: 'float32' | 'float16' | 'int8';
}
export interface Stream extends Resource {
  /** Returns the outputs that are not state. A step that fails leaves the state as it was. */
  readonly step: Run;
  readonly stepAsync: RunAsync;
  pipe(source: Iterable<Feeds> | AsyncIterable<Feeds>): AsyncIterableIterator<Record<string, Tensor>>;
  /** A copy of the state, fit for `initial`. */
  snapshot(): Record<string, Tensor>;
  reset(state?: InputShapes): void;
  /** How many tokens the state that grows holds now. 0 if no state grows. */
  readonly length: number;
  /** Drops the tokens from `length` on. Throws UNSUPPORTED if there is also state of a fixed size. */
  rewind(length: number): void;
}

export interface HeapTensor<T extends DataType = DataType> extends TensorLike, Resource {
  readonly type: T;
  /** A view of the heap, valid until dispose. `postMessage` would clone the whole heap with it: send a `copy()`. */
  readonly data: TensorData[T];
  /** The first elements under other dims, with no copy: one buffer for inputs of varying length. */
  view(dims: readonly number[]): TensorLike & { readonly data: TensorData[T] };
  copy(): Tensor<T>;
}
