import {
  expectMatchesReference,
  expectNodeFails,
  expectNodeMatches,
  f32,
  i32,
  node,
  random,
  weight,
} from '../../support/index.js';

const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];

/** Runs `op` on a transposed view of x, whose shape is `dims`. */
function expectMatchesOnView(rng, op, dims, perm, parameters, attributes, opset) {
  const stored = [];
  perm.forEach((axis, position) => (stored[axis] = dims[position]));
  const nodes = [
    node('Transpose', 'x', 'view', { perm }),
    node(op, ['view', ...Object.keys(parameters)], 'y', attributes),
  ];
  return expectMatchesReference(
    { opset, nodes, initializers: parameters, outputs: ['y'] },
    { x: rng.f32(stored, { min: -2, max: 5 }) },
  );
}

describe.each(['Softmax', 'LogSoftmax'])('%s', (op) => {
  test.each([7, 11, 13])('on any axis and layout at opset %i', async (opset) => {
    const rng = random(opset);
    for (let round = 0; round < 12; round++) {
      const dims = rng.dims(rng.int(1, 5), 1, 7);
      const axis = rng.int(opset < 11 ? 0 : -dims.length, dims.length - 1);
      await expectMatchesOnView(rng, op, dims, rng.shuffle([...dims.keys()]), {}, { axis }, opset);
    }
  });

  test.each(['float16', 'float32', 'float64'])('of long %s rows with a wide range', async (type) => {
    const x = random(1).tensor(type, [3, 1031], { min: -60, max: 60 });
    for (const axis of [0, 1]) await expectNodeMatches(op, [x], { axis });
  });

  test('of an empty tensor', () => expectNodeMatches(op, [f32([], [2, 0, 3])]));
  test('refuses an axis out of range', () => expectNodeFails(op, [f32([1, 2])], { axis: 1 }, BAD, /axis/));
});

test('Softmax gives masked elements nothing, and is NaN where the specification is', async () => {
  const rows = [
    [0, -Infinity, 0],
    [-Infinity, -Infinity, -Infinity],
    [1, NaN, 2],
    [1, Infinity, 2],
    [-3.4e38, -3.4e38, -Infinity],
  ];
  const results = [
    [0.5, 0, 0.5],
    [NaN, NaN, NaN],
    [NaN, NaN, NaN],
    [NaN, NaN, NaN],
    [0.5, 0.5, 0],
  ];
  const columns = (matrix) =>
    f32(
      [0, 1, 2].flatMap((column) => matrix.map((row) => row[column])),
      [3, 5],
    );
  await expectNodeMatches(
    'Softmax',
    [f32(rows.flat(), [5, 3])],
    {},
    { expected: [f32(results.flat(), [5, 3])], atol: 0 },
  );
  await expectNodeMatches('Softmax', [columns(rows)], { axis: 0 }, { expected: [columns(results)], atol: 0 });
});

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

describe.each([
  ['planar', [0, 1, 2, 3]],
  ['channels-last', [0, 3, 1, 2]],
  ['scrambled', [2, 0, 3, 1]],
])('on a %s image', (_, perm) => {
  const rng = random(6);
  const dims = [2, 42, 9, 11];
  const affine = () => ({ scale: rng.f32([42]), bias: rng.f32([42]) });

  test('InstanceNormalization', () =>
    expectMatchesOnView(rng, 'InstanceNormalization', dims, perm, affine(), {}));
  test.each([1, 6, 42])('GroupNormalization in %i groups', (groups) =>
    expectMatchesOnView(rng, 'GroupNormalization', dims, perm, affine(), { num_groups: groups }),
  );
  test.each([[undefined], [[1]], [[0, 3]]])('MeanVarianceNormalization over %j', (axes) =>
    expectMatchesOnView(rng, 'MeanVarianceNormalization', dims, perm, {}, { axes }),
  );
  test.each([1, 2])('LpNormalization with p = %i', async (p) => {
    for (const axis of [0, 1, -1])
      await expectMatchesOnView(rng, 'LpNormalization', dims, perm, {}, { p, axis });
  });
  test.each([{ size: 5 }, { size: 3, alpha: 0.2, beta: 0.6, bias: 2 }, { size: 61, alpha: 0.5 }])(
    'LRN %j',
    (attributes) => expectMatchesOnView(rng, 'LRN', dims, perm, {}, attributes),
  );
});

test('GroupNormalization at opset 18 has one scale for each group', () => {
  const x = f32([1, 3, 1, 3, 0, 0, 4, 4], [1, 4, 2]);
  const expected = [f32([8, 12, 8, 12, 17, 17, 23, 23], [1, 4, 2])];
  return expectNodeMatches(
    'GroupNormalization',
    [x, f32([2, 3]), f32([10, 20])],
    { num_groups: 2 },
    { opset: 18, expected },
  );
});

test('an LRN window of even size reaches further up than down', () => {
  const dims = [1, 3, 1, 1];
  const expected = [f32([1 / 5, 2 / 13, 3 / 9], dims)];
  return expectNodeMatches(
    'LRN',
    [f32((index) => index + 1, dims)],
    { size: 2, alpha: 2, beta: 1, bias: 0 },
    { expected },
  );
});

test('LpNormalization leaves zeros as they are', () =>
  expectNodeMatches('LpNormalization', [f32([0, 0, 3, 4], [2, 2])]));

test.each([
  ['GroupNormalization', [[1, 5, 2], [5], [5]], { num_groups: 2 }, /groups/],
  ['GroupNormalization', [[1, 4, 2], [4], [4]], { num_groups: 0 }, /num_groups/],
  ['InstanceNormalization', [[1, 4, 2], [3], [4]], {}, /scale/],
  ['InstanceNormalization', [[4], [4], [4]], {}, /channels/],
  ['LpNormalization', [[4]], { p: 3 }, /p must/],
  ['LRN', [[1, 4, 2, 2]], { size: -1 }, /size/],
  ['MeanVarianceNormalization', [[4, 2]], {}, /axis/],
])('%s refuses %j with %j', (op, shapes, attributes, message) =>
  expectNodeFails(
    op,
    shapes.map((dims) => f32(1, dims)),
    attributes,
    BAD,
    message,
  ),
);
