// SmolLM2-135M-Instruct in 4 bits, from both exporters, through the generator.
import { spawnSync } from 'node:child_process';
import path from 'node:path';
import { estimateGenerator, loadGenerator } from 'plateau-onnx/generate';
import { root } from '../../scripts/lib/system.mjs';
import { collect } from '../generate/decoders.js';
import { runRecipe } from '../generate/recipe.js';
import { referenceSession } from '../support/index.js';
import { DOWNLOAD_TIMEOUT, modelPath } from './catalog.js';
import { lastToken } from './checks.js';
import { carryingCache, smolLmTokenizer } from './smollm2.js';

// Long enough for two chunks, and with one clear continuation, so that rounding does not choose among near ties.
const SENTENCE = 'The old lighthouse keeper opened the door, lit the lamp and counted the ships in the bay. ';
const TEXT = SENTENCE.repeat(8) + 'The old lighthouse';
const NEW_TOKENS = 24;

describe.each(['smollm2-genai', 'smollm2-optimum'])('%s', (name) => {
  let file, prompt, expected;
  beforeAll(async () => {
    file = await modelPath(`${name}/model.onnx`);
    prompt = (await smolLmTokenizer()).encode(TEXT).ids;
    const reference = await referenceSession(file);
    const step = carryingCache(reference.run, name);
    expected = [lastToken(await step(prompt))];
    while (expected.length < NEW_TOKENS) expected.push(lastToken(await step([expected.at(-1)])));
    await reference.release();
  }, DOWNLOAD_TIMEOUT);

  test.each([
    ['float32', 1],
    ['float16', 2],
    ['int8', 1],
  ])(
    "with a %s cache and %i threads, gives onnxruntime's tokens and fills the estimated heap's context",
    async (cache, threads) => {
      const options = { maxTokens: prompt.length + NEW_TOKENS - 1, cache, threads };
      const { heapBytes, unbounded } = await estimateGenerator(file, options);
      expect(unbounded).toEqual([]);
      const generator = await loadGenerator(file, options);
      try {
        const { usedBytes, allocations } = generator.runtime.memory();
        const given = [];
        await expect(collect(generator.generate(prompt), given)).rejects.toMatchObject({ code: 'LIMIT' });
        expect(given).toEqual(expected);
        expect(generator.runtime.memory()).toMatchObject({ heapBytes, usedBytes, allocations, runBytes: 0 });
      } finally {
        generator.dispose();
      }
    },
    DOWNLOAD_TIMEOUT,
  );
});

test(
  "the docs' recipe and plateau chat hold a conversation",
  async () => {
    const folder = await modelPath('smollm2-genai');
    expect(runRecipe(folder)).toMatch(/Paris.*Tokyo/s);
    const input = 'What is the capital of France?\nAnd the capital of Japan?\n';
    const args = [path.join(root, 'dist/cli.js'), 'chat', folder, '--max-new-tokens', '40'];
    expect(spawnSync(process.execPath, args, { input, encoding: 'utf8' })).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/Paris.*Tokyo/s),
    });
  },
  DOWNLOAD_TIMEOUT,
);
