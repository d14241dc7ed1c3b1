// One wasm instance, and the way to call its bindings.
import { instantiate, type Instance, type InstanceOptions } from '../binary/index.js';
import { PlateauError } from '../errors.js';
import { Host, type Message } from './host.js';
import { failureOf, Reply } from './reply.js';

type Destructor = 'destroyAllocation' | 'destroyLoader' | 'destroySession' | 'destroyStream' | 'endRun';

/** The functions of bindings/. Each takes numbers, and returns its result or -1. */
type Binding =
  | Destructor
  | `create${'Block' | 'Loader' | 'Stream'}`
  | `describe${'Heap' | 'Operators' | 'File' | 'Locations' | 'Missing' | 'Checkpoint' | 'Session'}`
  | `describe${'Strings' | 'Weights' | 'LoadProgress' | 'RunProgress' | 'Outputs' | 'State'}`
  | `${'begin' | 'continue'}${'Load' | 'Run'}`
  | `${'begin' | 'finish'}Update`
  | `${'session' | 'stream'}Bytes`
  | 'markBaseline'
  | 'resetPeak'
  | 'seedRandom'
  | 'failNthRequest'
  | 'readCheckpointWeight'
  | 'compile'
  | 'estimate'
  | 'forecast'
  | 'run'
  | 'holdOutputs'
  | 'commitRun'
  | 'resetStream';

type Module = Record<Binding, (...args: number[]) => number> & { host: Host };

export class Engine {
  readonly kernels: 'simd' | 'relaxed';
  readonly threads: number;
  readonly compiled: WebAssembly.Module;
  #instance: Instance<Module> | undefined;

  static async start(options: InstanceOptions): Promise<Engine> {
    return new Engine(await instantiate<Module>(options));
  }

  private constructor(instance: Instance<Module>) {
    this.kernels = instance.kernels;
    this.threads = instance.threads;
    this.compiled = instance.compiled;
    this.#instance = instance;
    instance.module.host = new Host(instance.memory.buffer);
    this.call('seedRandom', Math.random() * Number.MAX_SAFE_INTEGER);
    this.call('markBaseline');
  }

  get #module(): Module {
    if (!this.#instance) throw new PlateauError('DISPOSED', 'The runtime has been disposed.');
    return this.#instance.module;
  }

  get host(): Host {
    return this.#module.host;
  }

  /** Returns the binding's result, or throws its failure. */
  call(binding: Binding, ...args: number[]): number {
    const module = this.#module;
    const result = module[binding](...args);
    if (result < 0) throw failureOf(module.host.reply.splice(0));
    return result;
  }

  /** `call`, for a binding that takes a message. */
  send(message: Message, binding: Binding, ...args: number[]): number {
    const { host } = this;
    host.message = { values: message.values?.slice().reverse(), requests: message.requests };
    try {
      return this.call(binding, ...args);
    } finally {
      host.message = undefined;
    }
  }

  /** Takes what the last call has put. */
  reply(): Reply {
    const { host } = this;
    const reply = new Reply(host.reply);
    host.reply = [];
    return reply;
  }

  ask(binding: Binding, ...args: number[]): Reply {
    this.call(binding, ...args);
    return this.reply();
  }

  /** Never throws: once the instance is gone, so is all that it held. */
  destroy(binding: Destructor, address: number): void {
    this.#instance?.module[binding](address);
  }

  /** Lets go of the memory, even if handles to this engine are kept. */
  close(): void {
    this.#instance?.terminate();
    this.#instance = undefined;
  }
}
