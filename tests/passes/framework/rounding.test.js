import { bool, expectMatchesReference, f32, node, random, tensor, typeCode } from '../../support/index.js';
import { graphOf, stepsOfExpression } from '../steps.js';

// A pass may change how a result is rounded, and nothing else. The products here are exact, so onnxruntime,
// with its own rewrites off, gives just what the file says.
const rng = random(33);

/** Each way to copy `x`, of the given dims, with a product. Over 64 channels, passes cannot read a vector. */
const PRODUCTS = [8, 80].flatMap((channels) => {
  const identity = (dims) => f32((index) => (index % (channels + 1) === 0 ? 1 : 0), dims);
  const [matrix, filters] = [identity([channels, channels]), identity([channels, channels, 1, 1])];
  const image = [1, channels, 2, 3];
  return [
    ['MatMul', channels, ['MatMul', 'x', matrix], [6, channels], [channels]],
    ['Gemm', channels, ['Gemm', 'x', matrix, f32(0, [channels])], [6, channels], [channels]],
    ['Conv', channels, ['Conv', 'x', filters], image, [channels, 1, 1]],
    [
      'depthwise Conv',
      channels,
      ['Conv', 'x', f32(1, [channels, 1, 1, 1]), { group: channels }],
      image,
      [channels, 1, 1],
    ],
  ];
});

const SPECIAL = [NaN, Infinity, -Infinity, 0, -0, 3e38, -3e38, 1e-40, 100, -100];

function expectResult(expression, x, options) {
  return expectMatchesReference(graphOf(expression), { x }, options);
}
const expectExactly = (expression, x) => expectResult(expression, x, { atol: 0, rtol: 0 });

describe.each(PRODUCTS)('after %s of %i channels', (_, __, p, dims, channelDims) => {
  const multiplesOf = (step, from = 0) => f32((index) => from + step * (index % 23), dims);
  const perChannel = (value) => f32(value, channelDims);

  test('a quotient is exact', async () => {
    for (const divisor of [41, 47]) await expectExactly(['Div', p, divisor], multiplesOf(divisor));
  });

  test('a term that is added and taken away again rounds', async () => {
    const x = rng.f32(dims, { min: -9, max: 9 });
    for (const c of [12582912, perChannel(12582912), perChannel(100)]) {
      await expectExactly(['Sub', ['Add', p, c], c], x);
      await expectExactly(['Add', ['Relu', ['Add', p, c]], -12582912], x);
    }
  });

  test('a large offset is taken away before the scale applies', async () => {
    const scaled = ['Mul', ['Sub', p, 1.7e9], 1 / 600];
    await expectResult(scaled, multiplesOf(128, 1.7e9));
    await expectResult(['Clip', scaled, 0, 1], multiplesOf(128, 1.7e9));
    await expectResult(['Mul', ['Sub', p, 100], 99999], multiplesOf(2 ** -17, 100));
  });

  test('extreme factors are not multiplied together or into the weights', async () => {
    await expectResult(['Mul', ['Mul', p, 1e30], 1e30], multiplesOf(1e-30));
    await expectResult(['Mul', ['Mul', p, 1e-30], 1e-30], multiplesOf(1e30), { atol: 0 });
    for (const factor of [Infinity, NaN, 0]) await expectResult(['Mul', p, factor], multiplesOf(1, -3));
    await expectResult(['Div', p, 0], multiplesOf(1, -3));
  });

  test('a zero keeps the sign that a factor gives it', () =>
    expectExactly(['Reciprocal', ['Mul', p, -2]], multiplesOf(1)));

  test('ordinary arithmetic still becomes one step', async () => {
    const expression = [
      'Add',
      ['Mul', ['Relu', ['Add', ['Div', ['Mul', p, perChannel(0.3)], 4], 0.5]], 0.7],
      2,
    ];
    expect(await stepsOfExpression(expression, { x: rng.f32(dims) })).toHaveLength(1);
  });
});

describe('what reaches a jump is computed as the file says', () => {
  // Many of these sums are multiples of ten, where a tenth of them is a whole number.
  const x = f32(() => rng.int(0, 9), [200, 8]);
  const tenths = ['Add', ['Mul', ['MatMul', 'x', f32(() => rng.int(0, 9), [8, 8])], 0.1], 1];

  test.each([
    ['Floor', ['Floor', tenths]],
    ['Ceil, behind other nodes', ['Ceil', ['Transpose', ['Relu', ['Neg', ['Neg', tenths]]]]]],
    ['Round', ['Round', tenths]],
    ['Cast', ['Cast', tenths, { to: typeCode('int32') }]],
    ['Greater', ['Greater', tenths, 17]],
    ['Equal', ['Equal', tenths, 17]],
    ['Mod', ['Mod', tenths, 1, { fmod: 1 }]],
    ["Floor of a Gemm's alpha", ['Floor', ['Gemm', 'x', f32(1, [8, 8]), { alpha: 0.1 }]]],
    ['Floor of a ramp', ['Floor', ['Mul', ['Clip', ['Div', ['Sub', 'x', 2], 7], 0, 1], 7]]],
  ])('%s', (_, expression) => expectExactly(expression, x));

  test('in a subgraph', () => {
    const { nodes, initializers, outputs } = graphOf(tenths);
    const branch = (op) => ({ nodes: [node(op, outputs, op)], outputs: { [op]: 'float32' } });
    const choice = node('If', 'isDown', 'y', { then_branch: branch('Floor'), else_branch: branch('Ceil') });
    const graph = { nodes: [...nodes, choice], initializers, outputs: ['y'] };
    return expectMatchesReference(
      graph,
      [true, false].map((isDown) => ({ x, isDown: bool(isDown) })),
    );
  });

  test('after a subgraph', () => {
    const { nodes, initializers, outputs } = graphOf(tenths);
    const choice = node('If', 'scales', 'chosen', {
      then_branch: { nodes, outputs: { [outputs[0]]: 'float32' } },
      else_branch: { nodes: [node('Neg', 'x', 'negated')], outputs: { negated: 'float32' } },
    });
    const graph = { nodes: [choice, node('Floor', 'chosen', 'y')], initializers, outputs: ['y'] };
    return expectMatchesReference(graph, { x, scales: bool(true) });
  });

  test('in float16', () => {
    // The nearest float16 to a tenth is below it, but ten times that rounds to 1.
    const graph = graphOf(['Floor', ['Mul', 'x', 10]], { type: 'float16' });
    const expected = { [graph.outputs[0]]: tensor('float16', [1]) };
    return expectMatchesReference(graph, { x: tensor('float16', [0.1]) }, { expected });
  });

  test('but the layers before the last are still fused', async () => {
    const expression = ['Floor', ['MatMul', ['Relu', tenths], f32(0, [8, 8])]];
    expect(await stepsOfExpression(expression, { x })).toEqual([
      'plateau.Product',
      'plateau.Product',
      'Floor',
    ]);
  });
});

test.each([
  [['Clip', ['Div', ['Sub', 'x', 1.7e9], 600], 0, 1]],
  [['Div', ['Clip', ['Add', 'x', -1.7e9], 0, 600], 600]],
])('a ramp far from zero does not cancel, form %#', (expression) =>
  expectResult(
    expression,
    f32((index) => 1.7e9 + 128 * index, [8]),
  ),
);

test.each([
  ['Gelu', ['Mul', ['Mul', 'x', 0.5], ['Add', ['Erf', ['Div', 'x', Math.SQRT2]], 1]]],
  [
    'Gelu',
    [
      'Mul',
      ['Mul', 'x', 0.5],
      ['Add', ['Tanh', ['Mul', 0.7978846, ['Add', 'x', ['Mul', 0.044715, ['Pow', 'x', 3]]]]], 1],
    ],
  ],
  ['Swish', ['Mul', 'x', ['Sigmoid', 'x']]],
  ['HardSwish', ['Mul', 'x', ['Div', ['Clip', ['Add', 'x', 3], 0, 6], 6]]],
  ['HardSigmoid', ['Div', ['Clip', ['Add', 'x', 3], 0, 6], 6]],
])('%s keeps NaN, infinities and extremes, form %#', async (op, expression) => {
  expect(await stepsOfExpression(expression, { x: f32(SPECIAL) })).toEqual([op]);
});

test.each([[['Relu']], [['Clip', 0, 6]], [['LeakyRelu']], [['Tanh']]])(
  '%j keeps NaN and infinities inside a product',
  async ([op, ...bounds]) => {
    const expression = [op, ['MatMul', 'x', f32(1, [1, 8])], ...bounds];
    expect(await stepsOfExpression(expression, { x: f32(SPECIAL, [SPECIAL.length, 1]) })).toHaveLength(1);
  },
);

test('attention leaves extreme scales on its operands', () => {
  const scores = ['MatMul', ['Mul', 'x', 1e-25], ['Mul', ['Transpose', 'x'], 1e-25]];
  return expectResult(['MatMul', ['Softmax', scores], 'x'], rng.f32([5, 4], { min: 1e24, max: 1e25 }));
});
