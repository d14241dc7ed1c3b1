// What passes between a page and its session's worker.
import { reasonOf } from '../binary/host.js';
import { type ErrorCode, type ErrorFields, PlateauError } from '../errors.js';

export interface PortableError extends ErrorFields {
  code: ErrorCode;
  message: string;
}

export type Outcome = { value: unknown } | { error: PortableError };

/** `id` numbers the calls. A call has at most one open question. */
export type ToWorker = { id: number } & (
  | { kind: 'call'; method: string; argument: unknown }
  | { kind: 'abort' }
  | { kind: 'answer'; outcome: Outcome }
);

export type FromWorker = { id: number } & (
  | { kind: 'result'; outcome: Outcome }
  | { kind: 'progress'; progress: unknown }
  | { kind: 'question'; topic: string; argument: unknown }
);

/** A message's content, and the buffers that move with it. */
export interface Parcel<T = unknown> {
  content: T;
  transfer: Iterable<ArrayBuffer>;
}

/** Every reply about a stream brings its length, so that the page knows it without asking. */
export interface StreamReply<T> {
  value: T;
  length: number;
}

/** A structured clone would drop an error's class and its fields. */
export function packError(error: unknown): PortableError {
  if (!(error instanceof PlateauError)) return { code: 'ENVIRONMENT', message: reasonOf(error) };
  const { code, message, node, neededBytes, exact, operators } = error;
  const fields = Object.entries({ node, neededBytes, exact, operators }).filter(
    ([, value]) => value !== undefined,
  );
  return { code, message, ...Object.fromEntries(fields) };
}

export function valueOf(outcome: Outcome): unknown {
  if ('value' in outcome) return outcome.value;
  const { code, message, ...fields } = outcome.error;
  throw new PlateauError(code, message, fields);
}
