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
