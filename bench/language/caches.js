// What each type of cache costs in heap and in perplexity. Other load on the machine changes none of this.
import { modelPath } from '../../tests/models/catalog.js';
import { carryingCache, smolLmFeeds, smolLmStream } from '../../tests/models/smollm2.js';
import { importPlateau } from '../../tests/support/runtimes.js';
import { mebibytes, table } from '../format.js';
import { GENAI, nativeSession, publicText } from './inputs.js';

const CACHES = ['float32', 'float16', 'int8'];
const MAX_TOKENS = 2048;
const TURNS = 1000;
const SCORED_TOKENS = 1024;
/** Small, so that nearly every key that a token sees has been through the cache. */
const STEP_TOKENS = 16;

function surprise(logits, id) {
  const highest = logits.reduce((most, logit) => Math.max(most, logit));
  let sum = 0;
  for (const logit of logits) sum += Math.exp(logit - highest);
  return highest + Math.log(sum) - logits[id];
}

/** `step` takes the next ids, and gives the logits of each. */
async function perplexity(ids, step) {
  let total = 0;
  for (let start = 0; start < SCORED_TOKENS; start += STEP_TOKENS) {
    const { data, dims } = await step(ids.slice(start, start + STEP_TOKENS));
    for (let row = 0; row < STEP_TOKENS; row++)
      total += surprise(data.subarray(row * dims[2], (row + 1) * dims[2]), ids[start + row + 1]);
  }
  return Math.exp(total / SCORED_TOKENS);
}

/** On a stream, since the generator keeps the logits of the last position only. */
async function plateauPerplexity(file, ids, cache) {
  const { loadSession } = await importPlateau();
  const session = await loadSession(file, { heapBytes: 256 << 20, quantizeActivations: true });
  const stream = session.stream({ ...smolLmStream(SCORED_TOKENS), cache });
  const result = await perplexity(ids, (next) => stream.step(smolLmFeeds(GENAI, next, stream.length)).logits);
  session.dispose();
  return result;
}

/** Each turn adds three tokens of the text and asks for one. A full context goes back to a quarter. */
async function driftOverTurns(generator, ids) {
  const before = generator.runtime.memory().usedBytes;
  let [length, drift] = [MAX_TOKENS / 4, 0];
  for (let turn = 0; turn < TURNS; turn++) {
    await generator.generate(ids.slice(0, length)).next();
    drift = Math.max(drift, Math.abs(generator.runtime.memory().usedBytes - before));
    length = length === MAX_TOKENS ? MAX_TOKENS / 4 : Math.min(length + 3, MAX_TOKENS);
  }
  return drift;
}

export function cacheTable({ native, caches, drift }) {
  const lines = Object.entries(caches).map(([cache, figures]) => {
    const change = 100 * (figures.perplexity / native - 1);
    return [
      cache,
      mebibytes(figures.heapBytes),
      figures.perplexity.toFixed(2),
      `${change < 0 ? '' : '+'}${change.toFixed(2)}%`,
    ];
  });
  const head = [
    'cache',
    `heap for ${MAX_TOKENS.toLocaleString('en-US')} tokens, MiB`,
    'perplexity',
    `against native onnxruntime's ${native.toFixed(2)}`,
  ];
  const turns = `Over ${TURNS.toLocaleString('en-US')} turns that fill a float16 cache, the heap in use moved by ${drift} bytes.`;
  return `${table(head, lines)}\n\n${turns}`;
}

export async function measureCaches() {
  const { estimateGenerator, loadGenerator } = await import('../../dist/generate.js');
  const file = await modelPath(`${GENAI}/model.onnx`);
  const ids = await publicText(MAX_TOKENS);
  const native = await perplexity(ids, carryingCache((await nativeSession()).run, GENAI));
  const caches = {};
  for (const cache of CACHES) {
    const { heapBytes } = await estimateGenerator(file, { maxTokens: MAX_TOKENS, cache });
    caches[cache] = { heapBytes, perplexity: await plateauPerplexity(file, ids, cache) };
  }
  const generator = await loadGenerator(file, { maxTokens: MAX_TOKENS, cache: 'float16' });
  const figures = { native, caches, drift: await driftOverTurns(generator, ids) };
  generator.dispose();
  console.log(cacheTable(figures));
  return figures;
}
