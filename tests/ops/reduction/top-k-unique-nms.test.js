import { expectNodeMatches, f32, random, tensor } from '../../support/index.js';
import { expectMatchesOnViews, ints, strided } from '../../support/views.js';
import { MAX, anyAxis, sweep } from '../sweep.js';

sweep(
  'Unique',
  (rng, dims, type) => {
    const data = tensor(type, () => rng.int(-1, 1), dims);
    return expectNodeMatches(
      'Unique',
      [data],
      { axis: rng.bool() ? anyAxis(rng, dims) : undefined, sorted: rng.int(0, 1) },
      { outputs: 4 },
    );
  },
  { leastRank: 1, types: ['float32', 'int64', 'int8'], empty: false },
);

sweep(
  'TopK',
  (rng, dims, type) => {
    const axis = anyAxis(rng, dims);
    const data = strided(rng, dims.with(axis, 40), type, { min: -9, max: 9 });
    return expectMatchesOnViews(
      'TopK',
      [data, ints([rng.pick([0, 1, 5, 40])])],
      { axis, largest: rng.int(0, 1) },
      { outputs: 2 },
    );
  },
  { leastRank: 1, types: ['float32', 'float64', 'int32', 'int64'], empty: false, cases: 18 },
);

test('NonMaxSuppression', async () => {
  const rng = random(4);
  for (const [count, limit, least] of [
    [300, 20, 0.5],
    [300, MAX, 0.9],
    [50, MAX, null],
    [50, 0, null],
    [50, 5, 2],
    [0, 5, 0],
  ]) {
    for (const centred of [0, 1]) {
      const inputs = [
        rng.f32([2, count, 4], { min: 0, max: 9 }),
        f32(() => rng.int(0, 50) / 50, [2, 3, count]),
        ints([limit]),
        f32([0.3]),
        least === null ? null : f32([least]),
      ];
      await expectNodeMatches('NonMaxSuppression', inputs, { center_point_box: centred });
    }
  }
});

test('TopK of long lines, with many ties and in sorted order', async () => {
  const rng = random(8);
  const lines = [rng.f32([2, 3000]), f32(() => rng.int(0, 40), [2, 3000]), f32((at) => at, [2, 3000])];
  for (const line of lines) {
    for (const k of [1, 8, 9, 200, 3000])
      await expectNodeMatches('TopK', [line, ints([k])], { largest: rng.int(0, 1) }, { outputs: 2 });
  }
});

test.each(['float32', 'int64'])('TopK of long columns of %s', async (type) => {
  const columns = random(11).tensor(type, [300, 5], { min: -200, max: 200 });
  for (const largest of [0, 1])
    await expectNodeMatches('TopK', [columns, ints([6])], { axis: 0, largest }, { outputs: 2 });
});

test('TopK of a few from short lines, with ties', async () => {
  const rng = random(10);
  for (const length of [4, 8, 64, 65]) {
    const lines = f32(() => rng.int(-3, 3), [9, length]);
    for (const k of [1, 2, 3, 4])
      await expectNodeMatches('TopK', [lines, ints([k])], { largest: k % 2 }, { outputs: 2 });
  }
});

test.each([2, 12])('TopK ranks NaN above every number, and the two zeros as equal, for k = %i', async (k) => {
  const line = f32((at) => ({ 70: NaN, 90: Infinity })[at] ?? (at % 2 === 0 ? 0 : -0), [100]);
  const positions = { 1: [70, 90, ...Array(k - 2).keys()], 0: [...Array(k).keys()] };
  for (const largest of [0, 1]) {
    const expected = [
      f32(positions[largest].map((at) => line.data[at])),
      tensor('int64', positions[largest]),
    ];
    await expectNodeMatches('TopK', [line, ints([k])], { largest }, { outputs: 2, expected });
  }
});

test('Unique of many values', () =>
  expectNodeMatches(
    'Unique',
    [random(9).tensor('int64', [3000], { min: -900, max: 900 })],
    {},
    { outputs: 4 },
  ));
