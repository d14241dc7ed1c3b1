// What the language model's measurements share.
import { readFileSync } from 'node:fs';
import { modelPath } from '../../tests/models/catalog.js';
import { smolLmTokenizer } from '../../tests/models/smollm2.js';
import { referenceSession } from '../../tests/support/reference.js';

export const GENAI = 'smollm2-genai';

/** The first ids of Moby-Dick. */
export async function publicText(tokens) {
  const { text } = JSON.parse(readFileSync(await modelPath('moby-dick.json'), 'utf8'));
  return (await smolLmTokenizer()).encode(text).ids.slice(0, tokens);
}

/** On one thread, with all of its optimisations. */
export const nativeSession = async () =>
  referenceSession(await modelPath(`${GENAI}/model.onnx`), { graphOptimizationLevel: 'all' });
