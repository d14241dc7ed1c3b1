import { f32, i64, random } from '../../support/index.js';
import { dimension, sizes, stepsOfExpression } from '../steps.js';

const ATTENTION = 'plateau.Attention';
const rng = random(42);

const split = (x, list) => ['Expand', ['Unsqueeze', x, i64([2])], list];

/** As PyTorch's older exporter writes it: every size comes from `x`, and an Expand's -1s are replaced. */
function traced(x, group) {
  const [batch, heads, length, depth] = [0, 1, 2, 3].map((axis) => dimension(x, axis));
  const list = ['Reshape', sizes(batch, heads, group, length, depth), i64([-1])];
  const ones = ['ConstantOfShape', ['Shape', list], { value: i64([1]) }];
  const wanted = ['Where', ['Equal', list, ['Mul', ones, i64(-1)]], ones, list];
  return ['Reshape', split(x, wanted), sizes(batch, ['Mul', heads, i64([group])], length, depth)];
}

/** As the dynamo exporter does: sizes are constants, or come from whichever tensor has them. */
function exported(x, group) {
  const batch = ['Shape', 'q', { end: 1 }];
  const lengthOf = (name) => ['Squeeze', ['Shape', name, { start: 2, end: 3 }]];
  const length = ['Reshape', ['Add', lengthOf('past'), lengthOf('k')], i64([-1])];
  return [
    'Reshape',
    split(x, sizes(batch, 2, group, length, 8)),
    sizes(batch, 2 * group, length, 8),
    { allowzero: 1 },
  ];
}

const transposed = (x) => ['Transpose', x, { perm: [0, 1, 3, 2] }];

function transposedAsMatrices(x) {
  const shape = ['Shape', x];
  const [batch, rows, columns] = [
    [-99, -2],
    [-2, -1],
    [-1, 99],
  ].map(([from, to]) => ['Slice', shape, i64([from]), i64([to])]);
  const matrices = ['Transpose', ['Reshape', x, sizes(-1, rows, columns)], { perm: [0, 2, 1] }];
  return ['Reshape', matrices, sizes(batch, columns, rows)];
}

const cache = (added) => ['Concat', 'past', added, { axis: -2 }];

/** The mask is cut to the length of the repeated keys, as Transformers does. */
function attention(key, value, transpose = transposed) {
  const mask = ['Slice', 'mask', i64([0]), dimension(key, 2), i64([-1])];
  const scores = ['Add', ['MatMul', ['Mul', 'q', 0.5], ['Mul', transpose(key), 0.5]], mask];
  return ['MatMul', ['Softmax', scores], value];
}

function feedsOf({ batch = 2, cacheBatch = batch, heads = 2, queries = 3, past = 5, type = 'float32' }) {
  const make = (dims) => rng.tensor(type, dims, { min: -1, max: 1 });
  return {
    q: make([batch, 3 * heads, queries, 8]),
    past: make([cacheBatch, heads, past, 8]),
    k: make([cacheBatch, heads, queries, 8]),
    v: make([cacheBatch, heads, queries, 8]),
    mask: make([batch, 1, queries, 300]),
  };
}

async function expectSharedHeads(expression, feeds, options) {
  const steps = await stepsOfExpression(expression, feeds, options);
  expect(steps).not.toContain('plateau.RepeatHeads');
  expect(steps.filter((op) => op.endsWith('Attention'))).toHaveLength(1);
  return steps;
}

describe.each([{}, { queries: 1, past: 200 }, { queries: 40, past: 0 }, { type: 'float16' }])(
  'with %j',
  (sizing) => {
    const feeds = feedsOf(sizing);
    const options = { type: sizing.type };

    test('attention reads each head of a traced model once', async () => {
      const steps = await expectSharedHeads(
        attention(traced(cache('k'), 3), traced(cache('v'), 3)),
        feeds,
        options,
      );
      expect(steps).toContain(ATTENTION);
      for (const op of ['Expand', 'Reshape', 'Where']) expect(steps).not.toContain(op);
    });

    test('and of an exported one', async () => {
      const expression = attention(exported(cache('k'), 3), exported(cache('v'), 3), transposedAsMatrices);
      const steps = await expectSharedHeads(expression, feeds, options);
      expect(steps.filter((op) => op === 'Transpose')).toHaveLength(1);
    });
  },
);

test('one head serves all', () =>
  expectSharedHeads(attention(traced(cache('k'), 3), traced(cache('v'), 3)), feedsOf({ heads: 1 })));

test('the Expand may broadcast the batch as well', async () => {
  const feeds = feedsOf({ cacheBatch: 1 });
  await expectSharedHeads(attention(exported(cache('k'), 3), exported(cache('v'), 3)), feeds);
  expect(await stepsOfExpression(exported(cache('k'), 3), feeds)).toContain('plateau.RepeatHeads');
});

test("ONNX's Attention shares the heads too", async () => {
  const expression = ['Attention', 'q', traced(cache('k'), 3), traced(cache('v'), 3)];
  expect(await expectSharedHeads(expression, feedsOf({}), { opset: 23 })).not.toContain('Reshape');
});

test('keys and values in different groups are repeated', async () => {
  const feeds = { ...feedsOf({}), v: rng.f32([2, 3, 8, 8]) };
  expect(await stepsOfExpression(attention(traced(cache('k'), 3), traced('v', 2)), feeds)).toContain(
    'plateau.RepeatHeads',
  );
});

test.each([
  ['the group joins the length', split('x', i64([2, 2, 3, 4, 4])), [2, 2, 12, 4]],
  ['the batch joins the heads', split('x', i64([2, 2, 3, 4, 4])), [1, 12, 4, 4]],
  [
    'whole sets of heads repeat',
    ['Expand', ['Unsqueeze', 'x', i64([1])], i64([2, 3, 2, 4, 4])],
    [2, 6, 4, 4],
  ],
])('it is no repetition of heads if %s', async (_, expanded, dims) => {
  const x = f32((index) => index, [2, 2, 4, 4]);
  expect(await stepsOfExpression(['Reshape', expanded, i64(dims)], { x })).toContain('Reshape');
});
