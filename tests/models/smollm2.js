// Runs SmolLM2-135M step by step without the generator, for expected values and for the benchmark.
import { readFileSync } from 'node:fs';
import { Tokenizer } from '@huggingface/tokenizers';
import { f32, i64, mapValues } from '../support/tensors.js';
import { modelPath } from './catalog.js';

const PARTS = Array.from({ length: 30 }, (_, layer) => [`${layer}.key`, `${layer}.value`]).flat();
const STATE = Object.fromEntries(PARTS.map((part) => [`past_key_values.${part}`, `present.${part}`]));
const cacheDims = (tokens) => [1, 3, tokens, 64];

export async function smolLmTokenizer() {
  const read = async (name) => JSON.parse(readFileSync(await modelPath(`smollm2-genai/${name}`), 'utf8'));
  return new Tokenizer(await read('tokenizer.json'), await read('tokenizer_config.json'));
}

/** `name` is the catalog's: only Optimum's file takes positions. */
export const smolLmFeeds = (name, ids, cached) => ({
  input_ids: i64(ids, [1, ids.length]),
  attention_mask: i64(1, [1, cached + ids.length]),
  ...(name === 'smollm2-optimum' && { position_ids: i64((index) => cached + index, [1, ids.length]) }),
});

export const smolLmStream = (capacity) => ({
  state: STATE,
  initial: mapValues(STATE, () => cacheDims(0)),
  maxShapes: mapValues(STATE, () => cacheDims(capacity)),
});

/** Starts a conversation on a plain `run`. The result takes the next ids, and gives their logits. */
export function carryingCache(run, name) {
  let cache = mapValues(STATE, () => f32([], cacheDims(0)));
  let cached = 0;
  return async (ids) => {
    const outputs = await run({ ...smolLmFeeds(name, ids, cached), ...cache });
    cache = mapValues(STATE, (output) => outputs[output]);
    cached += ids.length;
    return outputs.logits;
  };
}
