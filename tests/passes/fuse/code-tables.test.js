import { f32, tensor } from '../../support/index.js';
import { stepsOfExpression } from '../steps.js';

const everyCode = (type, dims) => tensor(type, (at) => (at % 256) - (type === 'int8' ? 128 : 0), dims);

function stepsAround([op, ...rest], { from = 'uint8', to = from, scale = 0.031, axis = 1 } = {}) {
  const zero = tensor(from, 100, scale.dims ?? []);
  const reals = ['DequantizeLinear', ['Transpose', 'x'], scale, zero, { axis }];
  const expression = ['QuantizeLinear', [op, reals, ...rest], 0.0173, tensor(to, 7)];
  return stepsOfExpression(expression, { x: everyCode(from, [3, 101]) });
}

describe.each([
  ['uint8', 'uint8'],
  ['int8', 'int8'],
  ['int8', 'uint8'],
])('from %s to %s', (from, to) => {
  test.each([['Sigmoid'], ['Tanh'], ['HardSwish'], ['Gelu'], ['LeakyRelu', { alpha: 0.3 }]])(
    '%s is a table',
    async (...call) => {
      expect(await stepsAround(call, { from, to })).toEqual(['Transpose', 'plateau.LookUp']);
    },
  );
});

test.each([
  ['a scale for each channel', ['Sigmoid'], { scale: f32([0.01, 0.02, 0.03]) }],
  ['codes of 16 bits', ['Sigmoid'], { to: 'uint16' }],
  ['a function of several elements', ['Softmax'], {}],
])('there is no table for %s', async (_, call, settings) => {
  expect(await stepsAround(call, settings)).toContain('QuantizeLinear');
});

test('a Concat joins codes, each brought to the new scale by a table', async () => {
  const reals = (name, type, scale) => ['DequantizeLinear', name, scale, tensor(type, 20)];
  const joined = ['Concat', reals('x', 'uint8', 0.031), reals('y', 'int8', 0.0173), { axis: 1 }];
  const steps = await stepsOfExpression(['QuantizeLinear', joined, 0.0219, tensor('uint8', 77)], {
    x: everyCode('uint8', [2, 130]),
    y: everyCode('int8', [2, 150]),
  });
  expect(steps).toEqual(['plateau.LookUp', 'plateau.LookUp', 'Concat']);
});
