import { type ErrorCode, type ErrorFields, PlateauError } from '../errors.js';
import type { Answer, Placed } from './host.js';

/** Reads what a binding has put, in order. */
export class Reply {
  readonly #values: Answer[];
  #next = 0;

  constructor(values: Answer[]) {
    this.#values = values;
  }

  get done(): boolean {
    return this.#next === this.#values.length;
  }

  number(): number {
    return this.#values[this.#next++] as number;
  }

  text(): string {
    return this.#values[this.#next++] as string;
  }

  list<T>(read: () => T): T[] {
    return Array.from({ length: this.number() }, read);
  }

  dims(): number[] {
    const dims: number[] = [];
    for (let rank = this.number(); rank > 0; rank--) dims.push(this.number());
    return dims;
  }

  texts(): string[] {
    return this.list(() => this.text());
  }

  tensor(): Placed {
    return this.#values[this.#next++] as Placed;
  }
}

// As in src/core/error.h.
const CODES: ErrorCode[] = ['OUT_OF_MEMORY', 'INVALID_MODEL', 'UNSUPPORTED', 'INVALID_INPUT', 'LIMIT'];
const FAILURE_VALUES = 6;

/** The error that a failed binding put last. */
export function failureOf(values: Answer[]): PlateauError {
  const reply = new Reply(values.slice(-FAILURE_VALUES));
  const [code, message, node, op] = [CODES[reply.number()], reply.text(), reply.text(), reply.text()];
  const fields: ErrorFields = node ? { node } : {};
  if (code === 'UNSUPPORTED') fields.operators = op ? [op] : [];
  if (code === 'OUT_OF_MEMORY')
    Object.assign(fields, { neededBytes: reply.number(), exact: !!reply.number() });
  // With a node, it starts with the operator's name, which keeps its spelling.
  const sentence = node ? message : message.replace(/^./, (first) => first.toUpperCase());
  return new PlateauError(code, sentence.replace(/\.?$/, '.'), fields);
}
