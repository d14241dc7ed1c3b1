import { f32, importPlateau, model, node, typeCode, valuesOf, withSessions } from '../../support/index.js';

const COUNT = 20000;
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** The outputs of two runs of a new session. */
function drawTwice(op, attributes, x, type = 'float32') {
  const feeds = x ? { x } : {};
  const bytes = model({
    nodes: [node(op, Object.keys(feeds), 'y', attributes)],
    inputs: feeds,
    outputs: { y: type },
  });
  return withSessions(bytes, (session) =>
    [0, 1].map(() => Array.from(valuesOf(session.run(feeds).y), Number)),
  );
}

test('RandomNormal has the mean, spread and tails that it is given', async () => {
  const [values] = await drawTwice('RandomNormal', { shape: [COUNT], mean: 3, scale: 2, seed: 1 });
  expect(mean(values)).toBeCloseTo(3, 1);
  expect(Math.sqrt(mean(values.map((value) => (value - 3) ** 2)))).toBeCloseTo(2, 1);
  expect(mean(values.map((value) => Math.abs(value - 3) < 4))).toBeCloseTo(0.9545, 2);
});

test('RandomUniformLike stays below its upper bound after rounding', async () => {
  const attributes = { low: 1, high: 2, seed: 1, dtype: typeCode('float16') };
  const [values] = await drawTwice('RandomUniformLike', attributes, f32(0, [COUNT]), 'float16');
  expect(values.every((value) => value >= 1 && value < 2)).toBe(true);
  expect(mean(values)).toBeCloseTo(1.5, 1);
});

test('Bernoulli follows its probabilities', async () => {
  const [values] = await drawTwice(
    'Bernoulli',
    { seed: 1 },
    f32((index) => [0, 0.25, 1][index % 3], [3 * COUNT]),
  );
  const rate = (kind) => mean(values.filter((_, index) => index % 3 === kind));
  expect([rate(0), rate(2)]).toEqual([0, 1]);
  expect(rate(1)).toBeCloseTo(0.25, 1);
});

test('Multinomial follows its logits', async () => {
  const logits = f32(
    [0.2, 0, 0.8, 0].map((chance) => 500 + Math.log(chance)),
    [1, 4],
  );
  const [values] = await drawTwice('Multinomial', { sample_size: COUNT, seed: 1 }, logits, 'int32');
  expect(new Set(values)).toEqual(new Set([0, 2]));
  expect(mean(values.map((value) => value === 2))).toBeCloseTo(0.8, 1);
});

test('a seed fixes the series of runs, and without one each session has its own', async () => {
  const draw = (seed) => drawTwice('RandomUniform', { shape: [8], seed });
  const [first, second] = await draw(7);
  expect(second).not.toEqual(first);
  expect(await draw(7)).toEqual([first, second]);
  expect(await draw(8)).not.toEqual([first, second]);
  expect(await draw()).not.toEqual(await draw());
});

test('without a seed, each runtime has its own numbers', async () => {
  const { createRuntime } = await importPlateau();
  const bytes = model({ nodes: [node('RandomUniform', [], 'y', { shape: [8] })], outputs: { y: 'float32' } });
  async function draw() {
    const runtime = await createRuntime({ heapBytes: 16 << 20 });
    const values = [...(await runtime.load(bytes)).run({}).y.data];
    runtime.dispose();
    return values;
  }
  expect(await draw()).not.toEqual(await draw());
});
