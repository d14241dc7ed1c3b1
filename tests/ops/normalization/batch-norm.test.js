import { expectNodeFails, expectNodeMatches, random } from '../../support/index.js';

const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];

describe('BatchNormalization', () => {
  const operands = (rng, type, dims, parameters = [dims[1]]) => [
    rng.tensor(type, dims),
    ...[0, 1, 2].map(() => rng.tensor(type, parameters)),
    rng.tensor(type, parameters, { min: 0.1, max: 2 }),
  ];

  test.each(['float32', 'float64', 'float16'])('in %s', async (type) => {
    const rng = random(4);
    for (const dims of [
      [3, 9],
      [2, 3, 7],
      [2, 5, 3, 3],
      [1, 2, 2, 3, 2],
    ]) {
      await expectNodeMatches('BatchNormalization', operands(rng, type, dims), { epsilon: 0.01 });
    }
  });

  test('with a parameter for each position, in opset 7', () =>
    expectNodeMatches(
      'BatchNormalization',
      operands(random(5), 'float32', [2, 3, 5], [3, 5]),
      { spatial: 0 },
      { opset: 7 },
    ));

  test('in training mode', () =>
    expectNodeMatches(
      'BatchNormalization',
      operands(random(6), 'float32', [3, 4, 5]),
      { training_mode: 1, momentum: 0.7 },
      { opset: 15, outputs: 3 },
    ));

  test('refuses parameters of another length', () =>
    expectNodeFails(
      'BatchNormalization',
      operands(random(7), 'float32', [2, 3, 4], [4]),
      {},
      BAD,
      /needs the shape/,
    ));
});
