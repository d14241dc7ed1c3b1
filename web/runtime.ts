import { ModelFiles } from './files/model-files.js';
import type { Context } from './lifetime/context.js';
import { Handle } from './lifetime/handle.js';
import { HeapTensorHandle } from './lifetime/heap-tensor.js';
import type { Job, Task } from './lifetime/queue.js';
import { forgetDisposedGuests, ScopeHandle } from './lifetime/scope.js';
import { Compiled } from './session/compiled.js';
import { compile } from './session/loader.js';
import { namingNeededBytes } from './session/scratch.js';
import { SessionHandle } from './session/session.js';
import { loadWeights } from './session/weight-load.js';
import type {
  DataType,
  HeapTensor,
  LoadOptions,
  MemoryStats,
  ModelSource,
  Runtime,
  Scope,
  Session,
} from './types.js';

export class RuntimeHandle extends Handle implements Runtime {
  readonly kernels: 'simd' | 'relaxed';
  readonly threads: number;

  constructor(context: Context) {
    super(context, context.root);
    this.kernels = context.engine.kernels;
    this.threads = context.engine.threads;
  }

  async load(model: ModelSource, options: LoadOptions = {}): Promise<Session> {
    return this.loadFiles(new ModelFiles(model, options), options);
  }

  loadFiles(files: ModelFiles, options: LoadOptions): Promise<SessionHandle> {
    const job = (task: Task): Job<SessionHandle> =>
      namingNeededBytes(this.context, files, options, this.#load(task, files, options));
    return this.context.queue.add(job, [this.claim], options.signal).finally(() => files.release());
  }

  *#load(task: Task, files: ModelFiles, options: LoadOptions): Job<SessionHandle> {
    const { engine } = this.context;
    const address = yield* compile(this.context, files, options);
    let session: SessionHandle | undefined;
    try {
      const model = new Compiled(this.context, address);
      const workload = model.workload(options);
      if (options.maxShapes ?? options.stream) this.context.engine.calls.checkWorkload(address, workload);
      yield* loadWeights(task, this.context, address, files, options);
      return (session = new SessionHandle(this, model));
    } finally {
      if (!session) engine.destroy('destroySession', address);
    }
  }

  tensor<T extends DataType>(type: T, dims: readonly number[]): HeapTensor<T> {
    return HeapTensorHandle.zeros(this.context, type, dims);
  }

  scope(): Scope {
    return new ScopeHandle(this.context);
  }

  memory(): MemoryStats {
    const { engine } = this.context;
    return { heapBytes: engine.host.bytes.buffer.byteLength, ...engine.calls.describeHeap() };
  }

  resetPeak(): void {
    this.context.engine.calls.resetPeak();
  }

  liveResources(): ReturnType<Runtime['liveResources']> {
    this.claim.check();
    forgetDisposedGuests(this.claim.descendants());
    return this.claim.descendants().map(({ kind, label, bytes }) => ({ kind, label, bytes }));
  }

  /** For tests: the nth request to the heap from now finds no room. 0 turns that off. */
  [Symbol.for('plateau.failNthRequest')](n: number): void {
    this.context.engine.calls.failNthRequest(n);
  }

  /** For tests and the docs: the operators that a file may name. */
  [Symbol.for('plateau.operators')](): string[] {
    return this.context.engine.calls.describeOperators().sort();
  }
}
