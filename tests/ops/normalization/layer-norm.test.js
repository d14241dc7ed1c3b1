import { expectNodeFails, expectNodeMatches, f32, i32, random, weight } from '../../support/index.js';

const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];

describe('layer norms', () => {
  test.each([
    ['LayerNormalization', 2, 3, 17],
    ['RMSNormalization', 1, 1, 23],
    ['SimplifiedLayerNormalization', 1, 1, 17],
  ])('%s over any axes, with parameters that broadcast', async (op, parameters, outputs, opset) => {
    const rng = random(2);
    for (let round = 0; round < 16; round++) {
      const dims = [...rng.dims(rng.int(0, 3), 1, 5), rng.int(3, 40)];
      const axis = rng.int(-dims.length, dims.length - 1);
      const shape = round % 2 ? dims.slice(axis) : rng.broadcastable(dims);
      const inputs = [rng.f32(dims), ...Array.from({ length: parameters }, () => rng.f32(shape))];
      await expectNodeMatches(op, inputs, { axis, epsilon: 1e-3 }, { outputs, opset });
    }
  });

  test.each(['float16', 'float64'])('LayerNormalization of %s', (type) => {
    const rng = random(3);
    return expectNodeMatches('LayerNormalization', [rng.tensor(type, [3, 21]), rng.tensor(type, [21])]);
  });

  test('a large mean does not cancel the variance', () => {
    const x = f32((index) => (index % 2 ? 10001 : 9999), [1, 64]);
    const expected = [f32((index) => (index % 2 ? 1 : -1), [1, 64])];
    return expectNodeMatches('LayerNormalization', [x, f32(1, [64])], {}, { expected });
  });

  test.each([[[2, 5, 19]], [[1, 5, 19]], [[5, 19]]])('the Skip norms with a skip of %j', async (skip) => {
    const rng = random(4);
    const inputs = [[2, 5, 19], skip, [19], [19], [19]].map((dims) => rng.f32(dims));
    for (const outputs of [1, [true, false, false, true]]) {
      for (const count of [3, 4, 5]) {
        await expectNodeMatches(
          'com.microsoft.SkipLayerNormalization',
          inputs.slice(0, count),
          {},
          { outputs },
        );
        if (count === 5) continue;
        await expectNodeMatches(
          'com.microsoft.SkipSimplifiedLayerNormalization',
          inputs.slice(0, count),
          { epsilon: 1e-5 },
          { outputs },
        );
      }
    }
  });

  test('a scale that does not fit is refused', () =>
    expectNodeFails('LayerNormalization', [f32(1, [2, 4]), f32(1, [3])], {}, BAD, /broadcast/));
});

describe('EmbedLayerNormalization', () => {
  const rng = random(5);
  const ids = (max, dims = [2, 5]) => rng.tensor('int32', dims, { min: 0, max });
  const [words, positions, segments, gamma, beta] = [[11, 14], [7, 14], [2, 14], [14], [14]].map((dims) =>
    weight(rng.f32(dims)),
  );
  const op = 'com.microsoft.EmbedLayerNormalization';

  test('with and without its optional inputs', async () => {
    const mask = i32([1, 1, 1, 0, 0, 1, 1, 1, 1, 1], [2, 5]);
    await expectNodeMatches(op, [ids(10), null, words, positions, null, gamma, beta], {}, { outputs: 2 });
    for (const positionIds of [null, ids(6), ids(6, [1, 5])]) {
      await expectNodeMatches(
        op,
        [ids(10), ids(1), words, positions, segments, gamma, beta, mask, positionIds],
        {},
        { outputs: 3 },
      );
    }
  });

  test.each([[i32(11, [1, 2])], [i32(-1, [1, 2])], [i32(0, [1, 8])]])(
    'refuses an index outside a table',
    (wordIds) =>
      expectNodeFails(op, [wordIds, null, words, positions, null, gamma, beta], {}, BAD, /out of range/),
  );
});
