import { PlateauError } from '../errors.js';

export interface Dependent {
  end(): void;
}

/**
 * The record of something to be freed: a node in the tree of owners whose root is the runtime. It never
 * refers to the handle that the caller holds, so that a forgotten handle can be collected.
 */
export class Claim {
  readonly kind: string;
  readonly label: string;
  readonly bytes: number;
  disposed = false;
  /** The caller has had an array over its memory, which may outlive the handle. So only a dispose may free it. */
  exposed = false;
  owner: Claim | undefined;
  #owned: Set<Claim> | undefined;
  #dependents: Set<Dependent> | undefined;
  #free: (() => void) | undefined;

  constructor(kind: string, label: string, bytes: number, free?: () => void) {
    this.kind = kind;
    this.label = label;
    this.bytes = bytes;
    this.#free = free;
  }

  /** Oldest first. */
  get owned(): Set<Claim> {
    return (this.#owned ??= new Set());
  }

  /** What cannot outlive this, whoever owns it: streams, pending calls and pipes. */
  get dependents(): Set<Dependent> {
    return (this.#dependents ??= new Set());
  }

  moveTo(owner: Claim): void {
    this.owner?.owned.delete(this);
    this.owner = owner;
    owner.owned.add(this);
  }

  /** Everything that it owns, directly or not. */
  descendants(): Claim[] {
    const found = [...(this.#owned ?? [])];
    for (const claim of found) for (const child of claim.#owned ?? []) found.push(child);
    return found;
  }

  error(): PlateauError {
    return new PlateauError(
      'DISPOSED',
      `The ${this.kind}${this.label && ` (${this.label})`} has been disposed.`,
    );
  }

  check(): void {
    if (this.disposed) throw this.error();
  }

  /** Frees what it owns, newest first, and then itself. It loops, since scopes may nest too deep for recursion. */
  end(): void {
    const pending: (Claim | (() => void))[] = [this];
    for (let next = pending.pop(); next; next = pending.pop()) {
      if (typeof next === 'function') next();
      else if (!next.disposed) next.#close(pending);
    }
  }

  #close(pending: (Claim | (() => void))[]): void {
    this.disposed = true;
    this.owner?.owned.delete(this);
    if (this.#dependents) for (const dependent of [...this.#dependents]) dependent.end();
    if (this.#free) pending.push(this.#free);
    for (const claim of this.#owned ?? []) pending.push(claim);
    this.owner = this.#free = this.#owned = this.#dependents = undefined;
  }
}
