import { describe, invalid } from '../checks.js';
import type { DataType, HeapTensor, Resource, Scope } from '../types.js';
import { Claim } from './claim.js';
import type { Context } from './context.js';
import { Handle } from './handle.js';
import { HeapTensorHandle } from './heap-tensor.js';

/** Stands for a resource that is not of this runtime, such as a pipe's branch. */
class Guest extends Claim {
  readonly resource: Resource;

  constructor(resource: Resource) {
    super('resource', '', 0, () => {
      try {
        resource.dispose();
      } catch (error) {
        console.warn('plateau-onnx: a resource in a scope threw from dispose().', error);
      }
    });
    this.resource = resource;
    this.exposed = true;
  }
}

const guests = new WeakMap<Resource, Guest>();

/** Guests do not tell us when they are disposed. */
export function forgetDisposedGuests(claims: Iterable<Claim>): void {
  for (const claim of claims) if (claim instanceof Guest && claim.resource.disposed) claim.end();
}

/** How much an owner may hold before its guests are looked over, so that disposed ones do not pile up. */
const sweepAt = new WeakMap<Claim, number>();

function host(guest: Guest, owner: Claim): void {
  guest.moveTo(owner);
  if (owner.owned.size < (sweepAt.get(owner) ?? 0)) return;
  forgetDisposedGuests(owner.owned);
  sweepAt.set(owner, 2 * owner.owned.size + 16);
}

export class ScopeHandle extends Handle implements Scope {
  constructor(context: Context) {
    context.root.check();
    super(context, context.group('scope'));
  }

  scope(): Scope {
    this.claim.check();
    const child = new ScopeHandle(this.context);
    child.moveTo(this);
    return child;
  }

  tensor<T extends DataType>(type: T, dims: readonly number[]): HeapTensor<T> {
    this.claim.check();
    return this.use(HeapTensorHandle.zeros(this.context, type, dims));
  }

  use<T extends Resource>(resource: T): T {
    const claim = this.#claimOf(resource, 'use');
    for (let owner: Claim | undefined = this.claim; owner; owner = owner.owner) {
      if (owner === claim) throw invalid(`A scope cannot own itself, or a ${claim.kind} that owns it.`);
    }
    if (!(claim instanceof Guest)) {
      (resource as Resource as Handle).moveTo(this);
      return resource;
    }
    host(claim, this.claim);
    return resource;
  }

  keep<T extends Resource>(resource: T): T {
    const claim = this.#claimOf(resource, 'keep');
    if (claim.owner !== this.claim)
      throw invalid(`keep() was given a ${claim.kind} that this scope does not own.`);
    if (claim instanceof Guest) host(claim, this.claim.owner as Claim);
    else (resource as Resource as Handle).moveTo(this.ownerScope);
    return resource;
  }

  #claimOf(resource: Resource, method: string): Claim {
    this.claim.check();
    if (typeof resource?.dispose !== 'function')
      throw invalid(`${method}() takes something with a dispose(), but got ${describe(resource)}.`);
    if (resource instanceof Handle) resource.claim.check();
    if (resource instanceof Handle && resource.context === this.context) return resource.claim;
    let guest = guests.get(resource);
    if (!guest || guest.disposed) guests.set(resource, (guest = new Guest(resource)));
    return guest;
  }
}
