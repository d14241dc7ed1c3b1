import type { Engine } from '../engine/engine.js';
import { Claim } from './claim.js';
import { Queue } from './queue.js';

/** What the handles of one runtime share. */
export class Context {
  readonly engine: Engine;
  readonly root: Claim;
  readonly queue = new Queue();
  /** Tells of handles that were collected without a dispose. It is only a safety net, and some hosts lack it. */
  readonly #forgotten =
    typeof FinalizationRegistry === 'undefined'
      ? undefined
      : new FinalizationRegistry<Claim>((claim) => this.#reclaim(claim));
  /** The claim whose dispose also disposes the runtime. */
  keystone: Claim | undefined;
  /** Resolved as each ends: the loads that hold room in the heap while they wait for their weights. */
  readonly waitingLoads = new Set<Promise<void>>();
  #warned = false;

  constructor(engine: Engine) {
    this.engine = engine;
    this.root = new Claim('runtime', '', 0, () => engine.close());
  }

  /** A claim on something in the heap, which the runtime owns for now. */
  claim(
    kind: string,
    label: string,
    bytes: number,
    destructor: Parameters<Engine['destroy']>[0],
    address: number,
  ): Claim {
    const claim: Claim = new Claim(kind, label, bytes, () => {
      this.engine.destroy(destructor, address);
      this.#forgotten?.unregister(claim);
      if (claim === this.keystone) this.root.end();
    });
    claim.moveTo(this.root);
    return claim;
  }

  /** A claim that holds only other claims. */
  group(kind: string): Claim {
    const claim: Claim = new Claim(kind, '', 0, () => this.#forgotten?.unregister(claim));
    claim.moveTo(this.root);
    return claim;
  }

  /** Returns the function to call when the load ends. */
  beginWaitingLoad(): () => void {
    let resolve: () => void;
    const ended = new Promise<void>((settle) => (resolve = settle));
    this.waitingLoads.add(ended);
    return () => {
      this.waitingLoads.delete(ended);
      resolve();
    };
  }

  watch(handle: object, claim: Claim): void {
    this.#forgotten?.register(handle, claim, claim);
  }

  /** The safety net for a handle that was collected without a dispose. What a scope owns waits for the scope. */
  #reclaim(claim: Claim): void {
    if (claim.owner !== this.root) return;
    const claims = [claim, ...claim.descendants()];
    const kept = claims.filter(({ exposed }) => exposed);
    for (const each of kept) each.moveTo(this.root);
    // Disposing this session would end its runtime too, whose heap tensors the caller may still be using.
    if (this.keystone && claims.includes(this.keystone)) this.keystone = undefined;
    if (!claim.exposed) claim.end();
    if (this.#warned) return;
    this.#warned = true;
    const outcome =
      kept.length > 0 ? 'Memory whose `data` was read cannot be reclaimed' : 'It has been freed';
    console.warn(
      `plateau-onnx: a ${claim.kind}${claim.label && ` (${claim.label})`} was garbage-collected without dispose(). ` +
        `${outcome}. runtime.liveResources() lists what is not disposed. This is said once for each runtime.`,
    );
  }
}
