import { expectNodeFails, expectNodeMatches, f32, random } from '../../support/index.js';
import { expectMatchesOnView } from './transposed.js';

const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];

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

test.each([
  { across_channels: 1 },
  { normalize_variance: 0 },
  { across_channels: 1, normalize_variance: 0 },
  {},
])('MeanVarianceNormalization at opset 7 with %j', (attributes) =>
  expectNodeMatches('MeanVarianceNormalization', [random(7).f32([2, 3, 4, 5])], attributes, { opset: 7 }),
);

test.each(['float16', 'float32', 'float64'])('MeanVarianceNormalization of %s with an epsilon', (type) =>
  expectNodeMatches(
    'MeanVarianceNormalization',
    [random(29).tensor(type, [3, 4, 5])],
    { axes: [-1, 0], epsilon: 0.25 },
    { opset: 29, reference: { python: 'onnx' } },
  ),
);
