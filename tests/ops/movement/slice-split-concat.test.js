import { expectNodeMatches, f32, i64 } from '../../support/index.js';
import { expectMatchesOnViews, ints, strided } from '../../support/views.js';
import { MAX, anyAxis, signed, someAxes, sweep } from '../sweep.js';

sweep(
  'Slice',
  (rng, dims, type) => {
    const axes = someAxes(rng, dims.length);
    const steps = axes.map(() => rng.pick([1, 1, 2, 3, -1, -1, -2]));
    const starts = steps.map((step) => (rng.bool() ? rng.int(-3, 3) : step > 0 ? 0 : -1));
    const ends = steps.map((step) => (rng.bool(0.3) ? rng.int(-9, 9) : step > 0 ? MAX : -MAX));
    return expectMatchesOnViews('Slice', [
      strided(rng, dims, type),
      ...[starts, ends, signed(rng, axes, dims.length), steps].map((list) => ints(list)),
    ]);
  },
  { leastRank: 1, cases: 60 },
);

test('Slice takes the extreme steps and bounds', async () => {
  const slice = (list, expected) =>
    expectNodeMatches(
      'Slice',
      [f32([1, 2, 3]), ...list.map((value) => ints([value]))],
      {},
      { expected: [f32(expected)] },
    );
  await slice([-MAX - 1n, MAX, 0, MAX], [1]);
  await slice([MAX, -MAX - 1n, 0, -MAX - 1n], [3]);
});

sweep(
  'Split',
  (rng, dims, type) => {
    const axis = anyAxis(rng, dims);
    const first = rng.int(0, dims.at(axis));
    const second = rng.int(0, dims.at(axis) - first);
    return expectMatchesOnViews(
      'Split',
      [strided(rng, dims, type), ints([first, second, dims.at(axis) - first - second])],
      { axis },
      { outputs: 3 },
    );
  },
  { leastRank: 1 },
);

sweep(
  'Concat',
  (rng, dims, type) => {
    const axis = anyAxis(rng, dims);
    const parts = rng.dims(rng.int(1, 4), 0, 4).map((size) => strided(rng, dims.with(axis, size), type));
    return expectMatchesOnViews('Concat', parts, { axis });
  },
  { leastRank: 1, cases: 48 },
);

test('Concat of many inputs, and after an empty one of another shape', async () => {
  await expectNodeMatches(
    'Concat',
    Array.from({ length: 40 }, (_, index) => i64([index])),
    { axis: 0 },
  );
  await expectNodeMatches(
    'Concat',
    [f32([], [0, 0]), f32([1, 2], [1, 2])],
    { axis: 0 },
    { expected: [f32([1, 2], [1, 2])] },
  );
});
