import { loadGenerator } from 'plateau-onnx/generate';
import { model } from '../support/index.js';
import { collect, tableDecoder } from './decoders.js';

const DRAWS = 2000;
const PROBABILITIES = [0.1, 0.4, 0, 0.05, 0.25, 0.2];

/** Generates from a decoder that always gives the same logits. */
async function draw(logits, options, { prompt = [2], type } = {}) {
  const bytes = model(
    tableDecoder(
      logits.map(() => logits),
      type,
    ),
  );
  const generator = await loadGenerator(bytes, { maxTokens: DRAWS });
  try {
    return await collect(generator.generate(prompt, { maxNewTokens: DRAWS, ...options }));
  } finally {
    generator.dispose();
  }
}

const LOGITS = PROBABILITIES.map(Math.log);

test.each([
  [{ temperature: 1 }, PROBABILITIES],
  [{ temperature: 0.5 }, PROBABILITIES.map((p) => p ** 2)],
  [{ topK: 3 }, [0, 0.4, 0, 0, 0.25, 0.2]],
  [{ topK: 100 }, PROBABILITIES],
  [{ topP: 0.9 }, [0.1, 0.4, 0, 0, 0.25, 0.2]],
  [{ topP: 0.01 }, [0, 1, 0, 0, 0, 0]],
  // The first two are 0.76 of the three that top-k leaves, though only 0.65 of all.
  [{ topK: 3, topP: 0.7 }, [0, 0.4, 0, 0, 0.25, 0]],
  // After the temperature the first alone is 0.58.
  [{ temperature: 0.5, topP: 0.5 }, [0, 1, 0, 0, 0, 0]],
  [{ temperature: 0, topK: 3 }, [0, 1, 0, 0, 0, 0]],
])('%j draws in proportion to %j', async (options, weights) => {
  const ids = await draw(LOGITS, { ...options, seed: 1 });
  const total = weights.reduce((sum, weight) => sum + weight);
  weights.forEach((weight, id) => {
    const p = weight / total;
    const count = ids.filter((drawn) => drawn === id).length;
    // Four standard deviations of a binomial count.
    expect(Math.abs(count - p * DRAWS)).toBeLessThanOrEqual(4 * Math.sqrt(DRAWS * p * (1 - p)));
  });
});

test('a seed repeats the draws, and no seed does not', async () => {
  const drawn = (seed) => draw(LOGITS, { temperature: 1, maxNewTokens: 60, seed });
  expect(await drawn(7)).toEqual(await drawn(7));
  expect(await drawn(7)).not.toEqual(await drawn(8));
  expect(await drawn(7)).not.toEqual(await drawn(7 + 2 ** 32));
  expect(await drawn()).not.toEqual(await drawn());
});

test.each(['float32', 'float16'])(
  'the penalty acts once on each id of the prompt and the reply, in %s',
  async (type) => {
    const options = { repetitionPenalty: 2, maxNewTokens: 4 };
    expect(await draw([8, 7, 5, 3], options, { prompt: [0, 0], type })).toEqual([1, 2, 0, 0]);
    expect(await draw([-2, -2.5, -3, -5], options, { prompt: [0], type })).toEqual([1, 2, 0, 0]);
  },
);

test('logits that are all NaN are an error, not a token', () =>
  expect(draw([NaN, NaN, NaN], {})).rejects.toMatchObject({ code: 'INVALID_MODEL' }));
