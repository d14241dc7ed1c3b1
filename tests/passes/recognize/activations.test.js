import { random, tensor } from '../../support/index.js';
import { CHAIN, stepsOfExpression } from '../steps.js';

const rng = random(15);
const relu6 = (value) => ['Clip', value, tensor('float32', 0), tensor('float32', 6)];
const erfGate = ['Add', ['Erf', ['Div', 'x', Math.SQRT2]], 1];
const tanhGate = (cube) => ['Add', 1, ['Tanh', ['Mul', 0.7978845608, ['Add', 'x', ['Mul', 0.044715, cube]]]]];
const factoredGate = [
  'Add',
  1,
  ['Tanh', ['Mul', ['Mul', 'x', 0.7978845608], ['Add', 1, ['Mul', ['Mul', 0.044715, 'x'], 'x']]]],
];
const expandedGate = [
  'Add',
  ['Tanh', ['Add', ['Mul', 'x', 0.797885], ['Mul', ['Pow', 'x', 3], 0.0356774]]],
  1,
];
const x = rng.f32([2, 3, 50], { min: -7, max: 7 });

describe('activations that are spelled out', () => {
  test.each([
    ['Gelu', ['Mul', ['Mul', 'x', erfGate], 0.5]],
    ['Gelu', ['Mul', ['Mul', 'x', 0.5], erfGate]],
    ['Gelu', ['Mul', 'x', ['Mul', 0.5, erfGate]]],
    ['Gelu', ['Mul', 'x', ['Add', 0.5, ['Mul', 0.5, ['Erf', ['Mul', 'x', Math.SQRT1_2]]]]]],
    ['Gelu', ['Mul', ['Mul', 0.5, 'x'], tanhGate(['Pow', 'x', 3])]],
    ['Gelu', ['Mul', 'x', ['Mul', 0.5, tanhGate(['Mul', 'x', ['Mul', 'x', 'x']])]]],
    ['Gelu', ['Mul', ['Mul', 0.5, 'x'], factoredGate]],
    ['Gelu', ['Mul', ['Div', 'x', 2], expandedGate]],
    ['Swish', ['Mul', 'x', ['Sigmoid', 'x']]],
    ['Swish', ['Mul', ['Sigmoid', ['Mul', 'x', 1.702]], 'x']],
    ['HardSwish', ['Div', ['Mul', 'x', relu6(['Add', 'x', 3])], 6]],
    ['HardSwish', ['Mul', 'x', ['Mul', relu6(['Add', 'x', 3]), 0.166667]]],
    ['HardSwish', ['Mul', 'x', ['HardSigmoid', 'x', { alpha: 1 / 6 }]]],
    ['HardSigmoid', ['Div', relu6(['Add', 'x', 3]), 6]],
    ['HardSigmoid', ['Clip', ['Add', ['Mul', 'x', 0.2], 0.5], 0, 1]],
  ])('%s, form %#', async (op, expression) => {
    expect(await stepsOfExpression(expression, { x })).toEqual([op]);
  });

  test('stay apart where another node reads one of their pieces', async () => {
    const gate = ['Sigmoid', 'x'];
    expect(await stepsOfExpression(['Sub', ['Mul', 'x', gate], gate], { x })).toEqual(['Sigmoid', CHAIN]);
  });

  test('are not looked for at the bottom of a deep product', async () => {
    let expression = ['Sigmoid', 'x'];
    for (let depth = 0; depth < 300; depth++) expression = ['Mul', expression, -1];
    expect(await stepsOfExpression(['Mul', 'x', expression], { x })).not.toContain('Swish');
  });

  test('with constants of one element', async () => {
    const expression = ['Div', ['Mul', 'x', relu6(['Add', 'x', 3])], 6];
    expect(await stepsOfExpression(expression, { x }, { constantDims: [1] })).toEqual(['HardSwish']);
    expect(await stepsOfExpression(expression, { x }, { constantDims: [1, 1, 1, 1] })).toEqual([CHAIN]);
  });

  test.each([
    [['Mul', ['Mul', 'x', erfGate], 0.501]],
    [['Mul', ['Mul', 'x', erfGate], 0.50048828125]],
    [['Mul', ['Mul', 'y', erfGate], 0.5]],
    [['Mul', 'x', ['Sigmoid', ['Add', 'x', 1]]]],
    [['Mul', 'x', ['HardSigmoid', 'x']]],
    [['Div', ['Mul', 'x', relu6(['Add', 'x', 2])], 6]],
    [['Div', relu6(['Sub', 3, 'x']), -6]],
  ])('near miss %# keeps its meaning', async (expression) => {
    expect(await stepsOfExpression(expression, { x, y: rng.f32([50]) })).toEqual([CHAIN]);
  });
});
