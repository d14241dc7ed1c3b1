// One wasm instance, and the way to call its bindings.
import { instantiate, type Instance, type InstanceOptions } from '../binary/index.js';
import { PlateauError } from '../errors.js';
import { failureOf } from './failure.js';
import { type Bindings, type Calls, callsOver } from './generated/protocol.js';
import { Host } from './host.js';
import { type Line, type Message, type Read, readTensor, type Write } from './wire.js';

type Destructor = Extract<keyof Calls, `destroy${string}` | 'endRun'>;
type Module = Bindings & { host: Host };

export class Engine implements Line<Bindings> {
  /** The calls of bindings/protocol.mjs. Each returns its result, or throws its failure. */
  readonly calls: Calls = callsOver(this);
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
    this.calls.seedRandom(Math.random() * Number.MAX_SAFE_INTEGER);
    this.calls.markBaseline();
  }

  get bindings(): Module {
    if (!this.#instance) throw new PlateauError('DISPOSED', 'The runtime has been disposed.');
    return this.#instance.module;
  }

  get host(): Host {
    return this.bindings.host;
  }

  check(result: number): number {
    if (result < 0) throw failureOf(this.host.reply.splice(0));
    return result;
  }

  send<T>(write: Write<T>, taken: T, call: () => number): number {
    const { host } = this;
    const message: Message = { values: [], requests: [] };
    write(message, taken);
    message.values.reverse();
    host.message = message;
    try {
      return call();
    } finally {
      host.message = undefined;
    }
  }

  read<T>(read: Read<T>): T {
    return read({ values: this.host.reply.splice(0), next: 0 });
  }

  readEach<T>(read: Read<T>): T[] {
    const { host } = this;
    const reply = { values: host.reply, next: 0 };
    host.reply = [];
    // Each tensor is one value already, so a run builds no second list.
    if (read === readTensor) return reply.values as T[];
    const items: T[] = [];
    while (reply.next < reply.values.length) items.push(read(reply));
    return items;
  }

  /** Never throws. After `close` it does nothing, since the whole heap is gone. */
  destroy(binding: Destructor, address: number): void {
    this.#instance?.module[binding](address);
  }

  /** Lets go of the memory, even if handles to this engine are kept. */
  close(): void {
    this.#instance?.terminate();
    this.#instance = undefined;
  }
}
