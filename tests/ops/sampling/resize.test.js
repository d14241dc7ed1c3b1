import { expectNodeFails, expectNodeMatches, f32, i64, random, tensor, weight } from '../../support/index.js';
import { expectMatchesChannelsLast } from '../channels-last.js';

const rng = random(41);
const TRANSFORMS = [
  'half_pixel',
  'half_pixel_symmetric',
  'pytorch_half_pixel',
  'align_corners',
  'asymmetric',
];
const ROUNDINGS = ['round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil'];
const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];

const image = () => rng.f32([rng.int(1, 2), rng.pick([1, 3, 4, 9]), ...rng.dims(2, 2, 9)]);
const sizesFor = ({ dims }) => weight(i64([...dims.slice(0, 2), ...rng.dims(dims.length - 2, 2, 14)]));

describe.each(['nearest', 'linear', 'cubic'])('Resize, %s', (mode) => {
  test.each(TRANSFORMS)('to sizes, %s', async (transform) => {
    for (const rounding of ROUNDINGS) {
      const x = image();
      const attributes = { mode, coordinate_transformation_mode: transform, nearest_mode: rounding };
      if (mode === 'cubic')
        Object.assign(attributes, { exclude_outside: rng.int(0, 1), cubic_coeff_a: -0.5 });
      await expectNodeMatches('Resize', [x, null, null, sizesFor(x)], attributes);
      await expectMatchesChannelsLast('Resize', [x, null, null, sizesFor(x)], attributes);
    }
  });

  test('by scales', async () => {
    for (const transform of TRANSFORMS) {
      const scales = f32([1, 1, rng.pick([0.5, 0.75, 2, 2.5]), rng.pick([0.6, 1.5, 3])]);
      await expectNodeMatches('Resize', [rng.f32([1, 2, 7, 8]), null, scales], {
        mode,
        coordinate_transformation_mode: transform,
      });
    }
  });

  test('with aligned corners, spans the whole input though the scaled size is rounded down', async () => {
    const attributes = { mode, coordinate_transformation_mode: 'align_corners' };
    await expectNodeMatches('Resize', [rng.f32([1, 2, 3, 5]), null, f32([1, 1, 1.5, 1.5])], attributes);
    await expectNodeMatches('Resize', [rng.f32([1, 2, 9, 7]), null, f32([1, 1, 0.6, 0.45])], attributes);
    await expectNodeMatches('Resize', [rng.f32([1, 2, 7, 9]), null, null, i64([12, 4])], {
      ...attributes,
      axes: [2, 3],
      keep_aspect_ratio_policy: 'not_larger',
    });
  });

  test('crops by scales', () =>
    expectNodeMatches(
      'Resize',
      [rng.f32([1, 2, 5, 7]), f32([0, 0, 0.1, 0.3, 1, 1, 0.9, 0.8]), f32([1, 1, 1.5, 0.7])],
      { mode, coordinate_transformation_mode: 'tf_crop_and_resize' },
    ));

  test('crops, and fills what lies outside', () =>
    expectNodeMatches(
      'Resize',
      [rng.f32([1, 2, 6, 7]), f32([0, 0, -0.2, 0.3, 1, 1, 0.9, 1.3]), null, i64([1, 2, 5, 8])],
      { mode, coordinate_transformation_mode: 'tf_crop_and_resize', extrapolation_value: 7 },
    ));

  test.each(['not_larger', 'not_smaller'])('keeps the aspect ratio, %s', (policy) =>
    expectNodeMatches('Resize', [rng.f32([1, 2, 6, 9]), null, null, i64([12, 4])], {
      mode,
      axes: [3, 2],
      keep_aspect_ratio_policy: policy,
    }),
  );
});

test.each(['linear', 'cubic'])('Resize, %s, antialiases', async (mode) => {
  for (const exclude of [0, 1]) {
    const inputs = [rng.f32([1, 5, 17, 23]), null, null, weight(i64([1, 5, 5, 9]))];
    await expectMatchesChannelsLast('Resize', inputs, { mode, antialias: 1, exclude_outside: exclude });
  }
});

test.each(['round_prefer_floor', 'round_prefer_ceil'])(
  'Resize settles positions that lie halfway by %s',
  async (rounding) => {
    for (const from of [6, 14, 20, 28, 44]) {
      for (const to of [3, 7, 15, 19, 38, 77]) {
        await expectNodeMatches('Resize', [f32((at) => at, [from]), null, null, i64([to])], {
          nearest_mode: rounding,
        });
      }
    }
  },
);

test('Resize over one, three and all axes', async () => {
  await expectNodeMatches('Resize', [rng.f32([1, 9, 5]), null, f32([1, 1, 30])], { mode: 'linear' });
  await expectNodeMatches('Resize', [rng.f32([1, 2, 3, 4, 5]), null, f32([1, 1, 2, 1.5, 0.6])], {
    mode: 'linear',
  });
  await expectNodeMatches('Resize', [rng.f32([2, 3, 2, 3, 2, 3]), null, null, i64([3, 2, 4, 3, 1, 5])]);
  await expectNodeMatches('Resize', [rng.f32([4]), null, f32([2])]);
  await expectNodeMatches('Resize', [rng.f32([0, 2, 3, 3]), null, f32([1, 1, 2, 2])]);
});

test.each(['uint8', 'int32', 'float16'])('Resize picks the nearest of %s', (type) =>
  expectNodeMatches('Resize', [rng.tensor(type, [1, 3, 4, 5]), null, f32([1, 1, 2, 3])]),
);

test('Resize rounds blended integers, and saturates where a cubic overshoots', () =>
  expectNodeMatches(
    'Resize',
    [tensor('uint8', [0, 0, 255, 255]), null, f32([2])],
    { mode: 'cubic', coordinate_transformation_mode: 'asymmetric' },
    { expected: [tensor('uint8', [0, 0, 0, 128, 255, 255, 255, 255])] },
  ));

test.each(['nearest', 'linear'])('the old forms, %s', async (mode) => {
  const x = rng.f32([1, 2, 5, 6]);
  await expectNodeMatches('Upsample', [x], { mode, scales: [1, 1, 2, 1.5] }, { opset: 7 });
  await expectNodeMatches('Upsample', [x, f32([1, 1, 3, 2])], { mode }, { opset: 9 });
  await expectNodeMatches('Resize', [x, f32([1, 1, 0.6, 1.7])], { mode }, { opset: 10 });
  await expectNodeMatches('Resize', [x, f32([]), f32([]), i64([1, 2, 7, 4])], { mode }, { opset: 11 });
});

test('Resize refuses what it cannot do', async () => {
  const x = rng.f32([2, 3]);
  await expectNodeFails('Resize', [x], {}, BAD, /either scales or sizes/);
  await expectNodeFails('Resize', [x, null, f32([2])], {}, BAD, /1 scales for 2 axes/);
  await expectNodeFails('Resize', [x, null, f32([1, NaN])], {}, BAD, /positive/);
  await expectNodeFails('Resize', [x, null, f32([1, 1e30])], {}, 'LIMIT', /limit/);
  await expectNodeFails('Resize', [x, null, null, i64([2, -1])], {}, BAD, /negative/);
  await expectNodeFails('Resize', [rng.f32([0, 3]), null, null, i64([2, 3])], {}, BAD, /empty/);
  await expectNodeFails('Resize', [x, null, f32([1, 2])], { mode: 'area' }, BAD, /area/);
});

test.each([2, 3, 4, 9])('nearest repeats each pixel %i times, over several bands of rows', async (times) => {
  for (const width of [1, 2, 11])
    await expectNodeMatches('Resize', [rng.f32([2, 2, 19, width]), null, weight(f32([1, 1, times, times]))]);
});
