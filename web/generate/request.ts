// Checks and copies the arguments of generate(), so that the caller may change its own afterwards.
import { checkFunction, checkObject, checkWhole, describe, invalid } from '../checks.js';
import { checkSampling } from './sampler.js';
import type { GenerateOptions, TokenIds } from './types.js';

export interface GenerateRequest extends GenerateOptions {
  ids: number[];
  stopIds: number[];
}

function readIds(ids: TokenIds, what: string): number[] {
  if (!Array.isArray(ids) && !(ArrayBuffer.isView(ids) && 'length' in ids))
    throw invalid(`${what} must be an array of token ids, but got ${describe(ids)}.`);
  return Array.from(ids as ArrayLike<unknown>, (value, index) => {
    const id = typeof value === 'bigint' ? Number(value) : value;
    if (!Number.isSafeInteger(id) || (id as number) < 0)
      throw invalid(`${what} must hold whole numbers from 0 up, but element ${index} is ${describe(value)}.`);
    return id as number;
  });
}

export function readRequest(prompt: TokenIds, options: GenerateOptions = {}): GenerateRequest {
  checkObject(options, 'The options');
  const { maxNewTokens, temperature, topK, topP, repetitionPenalty, seed, signal, onProgress } = options;
  const sampling = { temperature, topK, topP, repetitionPenalty, seed };
  checkSampling(sampling);
  if (maxNewTokens !== Infinity) checkWhole(maxNewTokens, 'maxNewTokens', 0);
  checkFunction(onProgress, 'onProgress');
  if (signal != null && typeof signal.addEventListener !== 'function')
    throw invalid(`signal must be an AbortSignal, but got ${describe(signal)}.`);
  const ids = readIds(prompt, 'The prompt');
  if (ids.length === 0) throw invalid('The prompt needs at least one token id.');
  const stopIds = readIds(options.stopIds ?? [], 'stopIds');
  return { ...sampling, ids, stopIds, maxNewTokens, signal, onProgress };
}
