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
