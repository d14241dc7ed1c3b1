import { expectNodeMatches, f32, i64, random, weight } from '../../support/index.js';
import { expectMatchesOnViews, ints, strided } from '../../support/views.js';
import { NUMBERS, someAxes, sweep } from '../sweep.js';

for (const mode of ['constant', 'reflect', 'edge', 'wrap']) {
  sweep(
    `Pad with ${mode}`,
    (rng, dims, type) => {
      const axes = someAxes(rng, dims.length);
      const least = (axis) => (mode === 'constant' && dims[axis] > 2 ? -1 : 0);
      const pads = [...axes, ...axes].map((axis) =>
        rng.int(least(axis), mode === 'reflect' || mode === 'wrap' ? dims[axis] - 1 : 3),
      );
      const value = rng.bool() ? rng.tensor(type, []) : null;
      return expectMatchesOnViews('Pad', [strided(rng, dims, type), ints(pads), value, ints(axes)], {
        mode,
      });
    },
    { leastRank: 1, types: NUMBERS, empty: mode === 'constant', cases: 18 },
  );
}

test('Pad goes round more than once, and crops before it repeats', async () => {
  const pad = (mode, pads, expected) =>
    expectNodeMatches('Pad', [f32([1, 2, 3]), ints(pads)], { mode }, { expected: [f32(expected)] });
  await pad('reflect', [5, 4], [2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3]);
  await pad('wrap', [4, 4], [3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1]);
  await pad('wrap', [-1, 3], [2, 3, 2, 3, 2]);
  await pad('edge', [-1, -1], [2]);
  await pad('constant', [-4, 3], [0, 0]);
});

sweep(
  'Tile',
  (rng, dims, type) =>
    expectMatchesOnViews('Tile', [
      strided(rng, dims, type),
      ints(dims.map(() => (rng.bool(0.05) ? 0 : rng.int(1, 3)))),
    ]),
  { leastRank: 1, types: NUMBERS },
);

sweep(
  'CenterCropPad',
  (rng, dims, type) => {
    const axes = someAxes(rng, dims.length);
    return expectMatchesOnViews('CenterCropPad', [strided(rng, dims, type), ints(rng.dims(axes.length))], {
      axes,
    });
  },
  { leastRank: 1, types: NUMBERS, empty: false, cases: 12 },
);

sweep(
  'Trilu',
  (rng, dims, type) =>
    expectMatchesOnViews('Trilu', [strided(rng, dims, type), i64(rng.int(-4, 4))], {
      upper: rng.int(0, 1),
    }),
  { leastRank: 2, types: ['float32', 'int64'], cases: 15 },
);

test.each(['constant', 'reflect', 'edge', 'wrap'])('narrow %s borders beside many rows', async (mode) => {
  const rng = random(3);
  for (const width of [5, 90]) {
    const inputs = [rng.f32([2, 20, width]), weight(i64([0, 1, 3, 0, 2, 2])), weight(rng.f32([]))];
    await expectNodeMatches('Pad', inputs, { mode });
    await expectNodeMatches('Pad', inputs.with(1, weight(i64([0, 0, 0, 0, 0, 4]))), { mode });
  }
});

test('Tile and wrapping of long rows', async () => {
  const x = random(4).f32([2, 3, 37]);
  await expectNodeMatches('Tile', [x, weight(i64([2, 1, 3]))]);
  for (const pads of [
    [0, 0, 0, 0, 3, 74],
    [0, 0, 0, 0, 0, 36],
    [0, 0, 37, 0, 0, 0],
  ])
    await expectNodeMatches('Pad', [x, weight(i64(pads))], { mode: 'wrap' });
});
