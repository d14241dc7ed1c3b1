import { node, random } from '../../support/index.js';
import { stepsOf } from '../steps.js';

const rng = random(8);

function spelledOut(op, maxAxes, sumAxes = maxAxes) {
  const last =
    op === 'Softmax'
      ? [node('Div', ['powers', 'total'], 'y')]
      : [node('Log', 'total', 'log'), node('Sub', ['shifted', 'log'], 'y')];
  const nodes = [
    node('ReduceMax', 'x', 'largest', { axes: maxAxes }),
    node('Sub', ['x', 'largest'], 'shifted'),
    node('Exp', 'shifted', 'powers'),
    node('ReduceSum', 'powers', 'total', { axes: sumAxes }),
    ...last,
  ];
  return stepsOf({ opset: 11, nodes }, { x: rng.f32([3, 4, 5], { min: -9, max: 9 }) });
}

describe.each(['Softmax', 'LogSoftmax'])('a spelled-out %s', (op) => {
  test.each([0, 1, -1])('over axis %i is one step', async (axis) => {
    expect(await spelledOut(op, [axis])).toEqual([op]);
  });

  test('stays in pieces over several axes, or over different ones', async () => {
    expect(await spelledOut(op, [0, 2])).not.toContain(op);
    expect(await spelledOut(op, [1], [2])).not.toContain(op);
  });
});
