import { expectNodeMatches, f32, i64, sizeOf } from '../../support/index.js';
import { expectMatchesOnViews, strided } from '../../support/views.js';
import { anyAxis, sweep } from '../sweep.js';

sweep(
  'NonZero',
  (rng, dims, type) =>
    expectMatchesOnViews('NonZero', [strided(rng, dims, type, { min: 0, max: 1, special: true })]),
  { leastRank: 1, types: ['float32', 'int64', 'bool'], cases: 18 },
);

test('NonZero of a scalar has no coordinates', () =>
  expectNodeMatches('NonZero', [f32(3)], {}, { expected: [i64([], [0, 1])] }));

sweep(
  'Compress',
  (rng, dims, type) => {
    const axis = rng.bool(0.7) ? anyAxis(rng, dims) : undefined;
    const size = axis === undefined ? sizeOf(dims) : dims.at(axis);
    return expectMatchesOnViews(
      'Compress',
      [strided(rng, dims, type), rng.tensor('bool', [rng.int(size >> 1, size)])],
      { axis },
    );
  },
  { leastRank: 1, cases: 18 },
);
