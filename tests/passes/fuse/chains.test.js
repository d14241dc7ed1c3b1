import { random } from '../../support/index.js';
import { CHAIN, stepsOfExpression } from '../steps.js';

const rng = random(15);
const x = rng.f32([2, 3, 50], { min: -7, max: 7 });

describe('chains', () => {
  test('run as one step at any broadcast', async () => {
    const gate = ['Sqrt', ['Add', ['Pow', 'b', 2], 0.5]];
    const expression = ['Relu', ['Sub', ['Div', ['Mul', 'a', ['Tanh', 'c']], gate], 'a']];
    for (let round = 0; round < 25; round++) {
      const dims = rng.dims(rng.int(0, 4), round % 8 ? 2 : 0, 13);
      const [a, b, c] = rng
        .shuffle([dims, rng.broadcastable(dims), rng.broadcastable(dims)])
        .map((own) => rng.f32(own));
      expect(await stepsOfExpression(expression, { a, b, c })).toEqual([CHAIN]);
    }
  });

  test('are cut when they grow long', async () => {
    let expression = 'x';
    for (let step = 0; step < 20; step++) expression = [step % 2 ? 'Add' : 'Mul', expression, rng.f32([50])];
    expect(await stepsOfExpression(expression, { x })).toEqual([CHAIN, CHAIN, CHAIN]);
  });

  test('compute a shared value once', async () => {
    const shared = ['Exp', 'x'];
    expect(await stepsOfExpression(['Mul', ['Neg', shared], ['Sqrt', shared]], { x })).toEqual([
      'Exp',
      CHAIN,
    ]);
  });
});
