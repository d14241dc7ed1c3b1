import { i64, random, tensor } from '../../support/index.js';
import { stepsOfExpression } from '../steps.js';

const rng = random(47);
const POOL = ['MaxPool', { kernel_shape: [3, 2], pads: [1, 0, 1, 1], strides: [2, 1] }];

function stepsBetween(
  type,
  [op, ...rest],
  { scale = 0.07, outScale = scale, zero = 9, outZero = zero } = {},
) {
  const reals = ['DequantizeLinear', 'x', scale, tensor(type, zero)];
  const expression = ['QuantizeLinear', [op, reals, ...rest], outScale, tensor(type, outZero)];
  return stepsOfExpression(expression, { x: rng.tensor(type, [1, 19, 6, 5]) });
}

describe.each(['uint8', 'int8'])('codes of %s', (type) => {
  test.each([
    POOL,
    ['Reshape', i64([6, -1])],
    ['Flatten', { axis: 2 }],
    ['Squeeze', i64([0])],
    ['Unsqueeze', i64([1])],
    ['Transpose', { perm: [0, 2, 3, 1] }],
    ['Slice', i64([1]), i64([4]), i64([2])],
  ])('go through %s as they are', async (...picker) => {
    expect(await stepsBetween(type, picker)).toEqual([picker[0]]);
  });

  test.each([
    ['another scale', POOL, { outScale: 0.09 }],
    ['another zero point', POOL, { outZero: 3 }],
    ['a negative scale', POOL, { scale: -0.07 }],
    ['an operator that computes', ['Abs'], {}],
  ])('are converted for %s', async (_, picker, parameters) => {
    expect(await stepsBetween(type, picker, parameters)).toContain('QuantizeLinear');
  });
});
