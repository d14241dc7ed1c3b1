import type { Resource } from '../types.js';
import type { Claim } from './claim.js';
import type { Context } from './context.js';

/** Where the engine has no `using`, compilers look for this symbol instead. */
export const DISPOSE: typeof Symbol.dispose = Symbol.dispose ?? (Symbol.for('Symbol.dispose') as never);

/** What a caller holds. Its inner workings are getters, so that printing or cloning it leaves the heap alone. */
export class Handle implements Resource {
  readonly #context: Context;
  readonly #claim: Claim;
  /** Refers to the scope that owns it, so that the scope is not collected while this handle is in use. */
  #scope: Handle | undefined;

  constructor(context: Context, claim: Claim) {
    this.#context = context;
    this.#claim = claim;
    if (claim !== context.root) context.watch(this, claim);
  }

  get context(): Context {
    return this.#context;
  }

  get claim(): Claim {
    return this.#claim;
  }

  get ownerScope(): Handle | undefined {
    return this.#scope;
  }

  /** Without a scope, the runtime becomes the owner. */
  moveTo(scope: Handle | undefined): void {
    this.#scope = scope;
    this.#claim.moveTo(scope?.claim ?? this.#context.root);
  }

  get disposed(): boolean {
    return this.#claim.disposed;
  }

  dispose(): void {
    this.#claim.end();
  }

  [DISPOSE](): void {
    this.#claim.end();
  }
}
