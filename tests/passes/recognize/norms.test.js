import { f32, node, random } from '../../support/index.js';
import { stepsOf } from '../steps.js';

describe('norms', () => {
  const rng = random(6);
  const initializers = {
    two: f32(2),
    one: f32(1),
    epsilon: f32(1e-3),
    gamma: rng.f32([12]),
    beta: rng.f32([12]),
  };
  const mean = (input, output, axes, keepdims = 1) => node('ReduceMean', input, output, { axes, keepdims });
  const root = (input, axes) => [
    node('Pow', [input, 'two'], 'square'),
    mean('square', 'variance', axes),
    node('Add', ['variance', 'epsilon'], 'safe'),
    node('Sqrt', 'safe', 'root'),
  ];
  const layerNorm = (meanAxes, varianceAxes = meanAxes, keepdims = 1) => [
    mean('x', 'mean', meanAxes, keepdims),
    node('Sub', ['x', 'mean'], 'centered'),
    ...root('centered', varianceAxes),
    node('Div', ['centered', 'root'], 'unit'),
    node('Mul', ['unit', 'gamma'], 'scaled'),
    node('Add', ['beta', 'scaled'], 'y'),
  ];
  const run = (nodes, dims) => stepsOf({ opset: 13, nodes, initializers }, { x: rng.f32(dims) });

  test.each([
    [[-1], [2, 5, 12]],
    [[2], [2, 5, 12]],
    [
      [-1, 1],
      [2, 5, 12],
    ],
    [[-1], [12]],
    [[-1], [3, 1]],
    [
      [0, 1],
      [3, 1],
    ],
  ])('a layer norm over %j of %j is one step', async (axes, dims) => {
    expect(await run(layerNorm(axes), dims)).toEqual(['LayerNorm']);
  });

  test.each([
    [[node('Div', ['x', 'root'], 'unit')]],
    [[node('Div', ['one', 'root'], 'inverse'), node('Mul', ['x', 'inverse'], 'unit')]],
    [[node('Reciprocal', 'root', 'inverse'), node('Mul', ['inverse', 'x'], 'unit')]],
  ])('an RMS norm is one step', async (division) => {
    expect(
      await run([...root('x', [-1]), ...division, node('Mul', ['gamma', 'unit'], 'y')], [3, 12]),
    ).toEqual(['RmsNorm']);
  });

  test.each([
    ['over another axis', layerNorm([0])],
    ['over different axes', layerNorm([0], [1])],
    ['that drops its axis', layerNorm([1], [1], 0)],
  ])('a mean %s stays', async (_, nodes) => {
    expect(await run(nodes, [12, 12])).toContain('ReduceMean');
  });
});
