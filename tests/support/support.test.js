// The other tests are only as good as these helpers.
import { difference, f32, float, fromHalf, i64, model, node, random, ref, runReference } from './index.js';
import { bool, tensor, toHalf } from './tensors.js';

test('the comparison sees values, NaN, infinity, types and dims', () => {
  expect(difference(f32([1, NaN, Infinity]), f32([1.00001, NaN, Infinity]))).toBeNull();
  expect(difference(f32([1.01]), f32([1]))).toMatch('differs in 1 of 1');
  expect(difference(f32([NaN, 0, -Infinity]), f32([0, NaN, Infinity]))).toMatch('differs in 3 of 3');
  expect(difference(i64([2n ** 60n]), i64([2n ** 60n + 1n]))).toMatch('differs');
  expect(difference(i64([1]), f32([1]))).toMatch('is int64[1], expected float32[1]');
  expect(difference(f32(1), f32([1]))).toMatch('is float32[], expected float32[1]');
  expect(difference(f32([0.09, 100]), f32([0, 100]), { ofRange: 1e-3 })).toBeNull();
  expect(difference(f32([0.11, 100]), f32([0, 100]), { ofRange: 1e-3 })).toMatch('differs');
});

test('float16 bits survive a round trip', () => {
  const numbers = Array.from({ length: 65536 }, (_, bits) => bits).filter(
    (bits) => (bits & 0x7fff) <= 0x7c00,
  );
  expect(numbers.filter((bits) => toHalf(fromHalf(bits)) !== bits)).toEqual([]);
});

test('a seed fixes the random tensors', () => {
  expect(random(7).f32([5])).toEqual(random(7).f32([5]));
  expect(random(7).f32([5])).not.toEqual(random(8).f32([5]));
});

test('onnxruntime runs a built model with a subgraph, a function and typed weights', async () => {
  const branch = (op) => ({ nodes: [node(op, ['leaky', 'w'], op)], outputs: { [op]: 'float32' } });
  const bytes = model({
    inputs: { x: ['float32', ['n']], flag: 'bool' },
    initializers: { w: { ...f32([10]), typed: true } },
    functions: [
      {
        name: 'local.Leaky',
        inputs: 'a',
        outputs: 'b',
        attributes: ['slope'],
        nodes: [node('LeakyRelu', 'a', 'b', { alpha: ref('slope', 'FLOAT') })],
      },
    ],
    nodes: [
      node('local.Leaky', 'x', 'leaky', { slope: float(2) }),
      node('If', 'flag', 'y', { then_branch: branch('Add'), else_branch: branch('Mul') }),
    ],
    outputs: ['y'],
  });
  expect(await runReference(bytes, { x: f32([-1, 3]), flag: bool(true) })).toEqual({ y: f32([8, 13]) });
});

test.each([
  tensor('float16', [0.5, -2]),
  tensor('string', ['é', '']),
  tensor('uint64', [2n ** 63n]),
  f32([], [0, 3]),
  bool(true),
])('a $type tensor passes through onnxruntime as an input and as a weight', async (x) => {
  const nodes = [node('Identity', 'x', 'y')];
  expect(await runReference(model({ nodes, inputs: { x }, outputs: 'y' }), { x })).toEqual({ y: x });
  for (const typed of [false, true]) {
    const bytes = model({ nodes, initializers: { x: { ...x, typed } }, outputs: 'y' });
    expect(await runReference(bytes, {})).toEqual({ y: x });
  }
});
