import { i64, random, typeCode } from '../../support/index.js';
import { dimension, sizes, stepsOfExpression } from '../steps.js';

const ROTARY = 'plateau.RotateHalves';
const rng = random(41);
const exactly = { atol: 0, rtol: 0 };

const END = i64([2n ** 63n - 1n]);
const slice = (x, from, to, axis, step = 1) => ['Slice', x, from, to, i64([axis]), i64([step])];
const part = (x, axis, divisor) => {
  const quotient = ['Div', ['Gather', ['Shape', x], i64(axis)], i64(divisor)];
  return ['Unsqueeze', ['Cast', quotient, { to: typeCode('int64') }], i64([0])];
};

function rotary(x, split, { axis = -1, sign = 'Neg', from = x } = {}) {
  const turned = ['Concat', [sign, slice(from, split, END, axis)], slice(x, i64([0]), split, axis), { axis }];
  return ['Add', ['Mul', x, 'cos'], ['Mul', turned, 'sin']];
}
const feedsOf = (x, cos, sin = cos) => ({ x: rng.f32(x), cos: rng.f32(cos), sin: rng.f32(sin) });

test.each([
  [
    [2, 3, 5, 16],
    [2, 1, 5, 16],
    [2, 1, 5, 16],
  ],
  [[1, 3, 1, 10], [10], [1, 10]],
  [[3, 7], [2, 1, 7], [7]],
  [[3, 6], [3, 1], []],
  [[3, 1], [3, 4], [4]],
  [[0, 4], [4], [4]],
])('is one step for %j, %j and %j', async (...shapes) => {
  for (const split of [part('x', -1, 2), i64([0]), i64([3]), i64([99])]) {
    expect(await stepsOfExpression(rotary('x', split), feedsOf(...shapes), exactly)).toEqual([ROTARY]);
  }
});

test.each([[[0, 2, 1, 3]], [[0, 3, 2, 1]]])('takes heads that are transposed by %j', async (perm) => {
  const x = ['Transpose', 'x', { perm }];
  const feeds = feedsOf([2, 8, 8, 8], [2, 1, 8, 8]);
  const steps = await stepsOfExpression(rotary(x, part(x, 3, 2), { axis: 3 }), feeds, exactly);
  expect(steps).toEqual(['Transpose', ROTARY]);
});

test.each([
  ['along another axis', rotary('x', i64([3]), { axis: 0 })],
  ['without the change of sign', rotary('x', i64([3]), { sign: 'Abs' })],
  ['of two tensors', rotary('x', i64([3]), { from: 'cos' })],
  ['from the end', rotary('x', i64([-2]))],
  ['at a third', rotary('x', part('x', 1, 3))],
  ['at half of another dimension', rotary('x', part('x', 0, 2))],
])('a turn %s keeps its meaning', async (_, expression) => {
  expect(await stepsOfExpression(expression, feedsOf([4, 6], [4, 6]))).not.toContain(ROTARY);
});

describe('the interleaved spelling', () => {
  const PAIRS = 'plateau.RotatePairs';
  const ownShape = (pairs, end = -2) => sizes(slice(['Shape', pairs], i64([0]), i64([end]), 0), -1);

  function interleaved(x, { target = ownShape, axis = -1, newAxis = -1, starts = [1, 0], end = END } = {}) {
    const [odds, evens] = starts.map((start) => slice(x, i64([start]), end, axis, 2));
    const columns = [['Neg', odds], evens].map((column) => ['Unsqueeze', column, i64([newAxis])]);
    const pairs = ['Concat', ...columns, { axis: newAxis }];
    return ['Add', ['Mul', x, 'cos'], ['Mul', ['Reshape', pairs, target(pairs)], 'sin']];
  }

  test.each([
    [
      [2, 5, 3, 16],
      [2, 5, 1, 16],
    ],
    [[1, 3, 1, 10], [10], [1, 10]],
    [[3, 2], [2, 1, 2], []],
    [
      [3, 6],
      [3, 1],
    ],
  ])('is one step for %j and %j', async (x, ...tables) => {
    const rank = x.length;
    for (const spelling of [
      {},
      { axis: rank - 1, newAxis: rank, target: (pairs) => ownShape(pairs, rank - 1) },
    ])
      expect(await stepsOfExpression(interleaved('x', spelling), feedsOf(x, ...tables), exactly)).toEqual([
        PAIRS,
      ]);
  });

  test('takes the first columns of transposed heads', async () => {
    const x = slice(['Transpose', 'x', { perm: [1, 0, 2] }], i64([0]), i64([4]), -1);
    const steps = await stepsOfExpression(interleaved(x), feedsOf([5, 3, 10], [5, 4]), exactly);
    expect(steps).toEqual(['Transpose', 'Slice', PAIRS]);
  });

  test.each([
    ['the same shape', [4, 6], [4, 6], sizes(dimension('sin', 0), 6)],
    ['another shape', [4, 1, 6], [6], sizes(1, -1, 6)],
  ])('takes sizes from elsewhere that give %s', async (_, x, tables, target) => {
    const expression = interleaved('x', { target: () => target });
    expect((await stepsOfExpression(expression, feedsOf(x, tables), exactly)).at(-1)).toBe(PAIRS);
  });

  test.each([
    ['with the other sign', { starts: [0, 1] }],
    ['of one half twice', { starts: [0, 0] }],
    ['along another axis', { axis: 0, target: () => sizes(4, 6) }],
    ['stacked along another axis', { newAxis: 1 }],
    ['of a part', { end: i64([2]), target: () => sizes(-1, 4, 1) }],
    ['that parts the pairs', { target: () => sizes(-1, 1, 1) }],
  ])('a turn %s keeps its meaning', async (_, spelling) => {
    expect(await stepsOfExpression(interleaved('x', spelling), feedsOf([4, 6], [4, 6]))).not.toContain(PAIRS);
  });
});
