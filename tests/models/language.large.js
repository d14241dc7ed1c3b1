import { readFileSync } from 'node:fs';
import { Tokenizer } from '@huggingface/tokenizers';
import { mapValues, referenceSession } from '../support/index.js';
import { DOWNLOAD_TIMEOUT, modelPath } from './catalog.js';
import { expectModelMatches, lastToken, withEstimatedHeap } from './checks.js';
import { bertFeeds, gpt2Feeds, gpt2Stream } from './feeds.js';

test.each([
  ['minilm.onnx', 1e-3],
  ['minilm-fused.onnx', 1e-3],
  ['minilm-4bit.onnx', 1e-3],
  ['minilm-float16.onnx', 1e-3],
  // A last-bit difference before a quantisation becomes a whole step after it: onnxruntime's
  // own native and wasm builds are 0.024 apart on these inputs.
  ['minilm-int8.onnx', 0.05],
])(
  '%s, within %d of the range',
  (name, ofRange) =>
    expectModelMatches(name, [bertFeeds(1, 5), bertFeeds(3, 33), bertFeeds(1, 128)], { ofRange }),
  DOWNLOAD_TIMEOUT,
);

const NEW_TOKENS = 64;

/** Greedy decoding. `step` takes the feeds other than the cache, and gives the logits. */
async function generate(prompt, step) {
  const tokens = [...prompt];
  let cached = 0;
  while (tokens.length < prompt.length + NEW_TOKENS) {
    const logits = await step(gpt2Feeds(tokens.slice(cached), cached));
    cached = tokens.length;
    tokens.push(lastToken(logits));
  }
  return tokens;
}

test.each(['distilgpt2/model.onnx', 'distilgpt2-4bit.onnx'])(
  '%s generates the same 64 tokens as onnxruntime, through a Stream',
  async (name) => {
    const tokenizer = new Tokenizer(
      JSON.parse(readFileSync(await modelPath('distilgpt2/tokenizer.json'), 'utf8')),
      {},
    );
    const prompt = tokenizer.encode('The old lighthouse keeper opened the door and').ids;
    const capacity = prompt.length + NEW_TOKENS;
    const options = gpt2Stream(0, capacity);

    const reference = await referenceSession(await modelPath(name));
    let cache = options.initial;
    const expected = await generate(prompt, async (feeds) => {
      const outputs = await reference.run({ ...feeds, ...cache });
      cache = mapValues(options.state, (output) => outputs[output]);
      return outputs.logits;
    });
    await reference.release();

    const maxShapes = [{ ...gpt2Feeds(prompt, 0), ...options.initial }, gpt2Feeds([0], capacity - 1)];
    await withEstimatedHeap(name, { maxShapes, stream: options }, async (session) => {
      const stream = session.stream(options);
      const { usedBytes, allocations } = session.runtime.memory();
      expect(await generate(prompt, (feeds) => stream.step(feeds).logits)).toEqual(expected);
      expect(session.runtime.memory()).toMatchObject({ usedBytes, allocations, runBytes: 0 });
      stream.dispose();
    });
  },
  DOWNLOAD_TIMEOUT,
);
