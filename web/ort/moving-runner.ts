// An app written for onnxruntime-web expects memory to grow. A heap never does, so when a run does not
// fit even in parts, the model is loaded again into a larger heap and the old one is freed.
import { MAX_HEAP_BYTES } from '../binary/index.js';
import { PlateauError } from '../errors.js';
import type { Feeds, MemoryStats, RunOptions } from '../types.js';
import { isOutOfMemory, type Runner } from './runner.js';

const MIB = 2 ** 20;

export class MovingRunner implements Runner {
  readonly inputs: Runner['inputs'];
  readonly outputs: Runner['outputs'];
  #current: Runner;
  /** Holds a copy of the model's files, until dispose. */
  #loadAgain: ((heapBytes: number) => Promise<Runner>) | undefined;
  #move: Promise<void> | undefined;
  #hasWarned = false;

  constructor(first: Runner, loadAgain: (heapBytes: number) => Promise<Runner>) {
    this.inputs = first.inputs;
    this.outputs = first.outputs;
    this.#current = first;
    this.#loadAgain = loadAgain;
  }

  run(feeds: Feeds, options: RunOptions): Promise<Feeds> {
    return this.#withRoom((runner) => runner.run(feeds, options));
  }

  memory(): Promise<MemoryStats> {
    return this.#withRoom((runner) => runner.memory());
  }

  dispose(): Promise<void> {
    this.#loadAgain = undefined;
    return this.#current.dispose();
  }

  async #withRoom<T>(call: (runner: Runner) => Promise<T>): Promise<T> {
    for (;;) {
      const runner = this.#current;
      try {
        return await call(runner);
      } catch (error) {
        // Another call has moved the model while this one waited its turn.
        if (runner !== this.#current) continue;
        if (!(error instanceof PlateauError) || !error.neededBytes) throw error;
        await (this.#move ??= this.#moveFor(error, error.neededBytes).finally(
          () => (this.#move = undefined),
        ));
      }
    }
  }

  /** If this fails, the model stays in the heap that it has. */
  async #moveFor(failure: PlateauError, neededBytes: number): Promise<void> {
    const old = this.#current;
    const { heapBytes } = await old.memory();
    if (neededBytes > MAX_HEAP_BYTES || heapBytes >= MAX_HEAP_BYTES) throw failure;
    // neededBytes is the least heap. With room to spare, parts are large enough to be fast, and inputs that grow
    // a little at each run do not move the model at each run.
    const roomy = Math.min(Math.ceil((1.5 * Math.max(neededBytes, heapBytes)) / MIB) * MIB, MAX_HEAP_BYTES);
    const larger = await this.#loadAgain?.(roomy).catch((error: unknown) => {
      if (!isOutOfMemory(error) || neededBytes <= heapBytes) throw error;
      return this.#loadAgain?.(neededBytes);
    });
    if (!larger || !this.#loadAgain) return larger?.dispose();
    this.#current = larger;
    await old.dispose();
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    console.warn(
      `plateau-onnx: a run did not fit its session's heap of ${Math.ceil(heapBytes / MIB)} MiB, so the model was loaded again ` +
        `into a larger one. To spare that, set ort.env.wasm.heapBytes to ${roomy} before the session is created. ` +
        'This is said once for each session.',
    );
  }
}
