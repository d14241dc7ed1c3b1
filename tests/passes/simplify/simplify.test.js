import { expectMatchesReference, f32, i64, random, typeCode } from '../../support/index.js';
import { graphOf, stepsOfExpression } from '../steps.js';

const rng = random(15);
const x = rng.f32([2, 3, 50], { min: -7, max: 7 });
const erfGate = ['Add', ['Erf', ['Div', 'x', Math.SQRT2]], 1];

test('nodes that do nothing are dropped', async () => {
  const expression = ['Exp', ['Dropout', ['Cast', ['Mul', 'x', 1], { to: typeCode('float32') }]]];
  expect(await stepsOfExpression(expression, { x })).toEqual(['Exp']);
});

describe('float16', () => {
  const half = { x: rng.tensor('float16', [4, 30], { min: -3, max: 3 }) };
  const options = { type: 'float16' };

  test('is widened once, across operators that only move elements', async () => {
    const moved = ['Transpose', ['Reshape', ['Exp', 'x'], i64([30, 4])]];
    const steps = await stepsOfExpression(
      ['Sqrt', ['Concat', moved, ['Abs', 'x'], { axis: 0 }]],
      half,
      options,
    );
    expect(steps.filter((op) => op === 'Cast')).toHaveLength(2);
  });

  test('constants still make a Gelu', async () => {
    const expression = ['Mul', ['Mul', 'x', erfGate], 0.5];
    expect(await stepsOfExpression(expression, half, options)).toEqual(['Cast', 'Gelu', 'Cast']);
  });

  test("the file's own cast still rounds", () => {
    const rounded = ['Floor', ['Cast', 'x', { to: typeCode('float16') }]];
    const graph = graphOf(['Cast', rounded, { to: typeCode('float32') }]);
    const expected = { [graph.outputs[0]]: f32([1, Infinity, 2048]) };
    return expectMatchesReference(graph, { x: f32([0.9999, 70000, 2049]) }, { expected });
  });
});

describe('a mask that is expanded to every query', () => {
  const feeds = { mask: i64([1, 1, 0, 1, 0, 0], [2, 1, 1, 3]), shape: i64([2, 1, 3, 3]) };
  const inverted = ['Sub', 1, ['Cast', ['Expand', 'mask', 'shape'], { to: typeCode('float32') }]];

  test('becomes floats first', async () => {
    const filled = ['Where', ['Cast', inverted, { to: typeCode('bool') }], -1e9, inverted];
    const steps = await stepsOfExpression(filled, feeds);
    expect(steps.slice(steps.indexOf('Expand'))).toEqual(['Expand']);
  });

  test('is expanded before a step that has another operand', async () => {
    const steps = await stepsOfExpression(['Add', inverted, 'x'], { ...feeds, x: rng.f32([3, 3]) });
    expect(steps.slice(-2)).toEqual(['Expand', 'Add']);
  });
});
