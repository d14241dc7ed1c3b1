import { type ErrorFields, PlateauError } from '../errors.js';
import { FAILURE_VALUES, readFailure } from './generated/protocol.js';
import type { Answer } from './wire.js';

/** The error that a failed call gave last, after any part of its result. */
export function failureOf(values: Answer[]): PlateauError {
  const { code, message, node, op, neededBytes, exact } = readFailure({
    values,
    next: values.length - FAILURE_VALUES,
  });
  const fields: ErrorFields = node ? { node } : {};
  if (code === 'UNSUPPORTED') fields.operators = op ? [op] : [];
  if (code === 'OUT_OF_MEMORY') Object.assign(fields, { neededBytes, exact });
  // With a node, the message starts with the operator's name, which keeps its spelling.
  const sentence = node ? message : message.replace(/^./, (first) => first.toUpperCase());
  return new PlateauError(code, sentence.replace(/\.?$/, '.'), fields);
}
