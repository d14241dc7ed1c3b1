import { expectNodeFails, expectNodeMatches, f32, i64, random } from '../../support/index.js';
import { expectMatchesChannelsLast } from '../channels-last.js';

const rng = random(43);
const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];

describe.each(['linear', 'nearest', 'cubic'])('GridSample, %s', (mode) => {
  test.each(['zeros', 'border', 'reflection'])('pads with %s', async (padding) => {
    for (const align of [0, 1]) {
      for (const rank of mode === 'cubic' ? [2] : [2, 3]) {
        const x = rng.f32([2, rng.pick([1, 6]), ...rng.dims(rank, 2, 6)]);
        const grid = rng.f32([2, ...rng.dims(rank, 2, 5), rank], { min: -2.5, max: 2.5 });
        await expectNodeMatches('GridSample', [x, grid], {
          mode,
          padding_mode: padding,
          align_corners: align,
        });
      }
    }
  });
});

test('GridSample at opset 16, and in float64', async () => {
  const inputs = (type) => [rng.tensor(type, [1, 2, 4, 5]), rng.tensor(type, [1, 3, 3, 2])];
  await expectNodeMatches('GridSample', inputs('float32'), { mode: 'bicubic' }, { opset: 16 });
  await expectNodeMatches('GridSample', inputs('float64'), {}, { opset: 20 });
});

test('GridSample takes coordinates that are not finite as outside', () =>
  expectNodeMatches(
    'GridSample',
    [f32(1, [1, 1, 2, 2]), f32([NaN, 0, Infinity, 0, 0, -1e30], [1, 1, 3, 2])],
    {},
    { expected: [f32(0, [1, 1, 1, 3])] },
  ));

test.each([0, 1])('AffineGrid with align_corners %i', async (align) => {
  await expectNodeMatches('AffineGrid', [rng.f32([2, 2, 3]), i64([2, 3, 4, 5])], { align_corners: align });
  await expectNodeMatches('AffineGrid', [rng.f32([2, 3, 4]), i64([2, 1, 3, 2, 5])], { align_corners: align });
});

function box() {
  const [x, y] = [rng.float(-6, 16), rng.float(-6, 16)];
  return [x, y, x + rng.float(0, 24), y + rng.float(0, 24)];
}

test.each(['avg', 'max'])('RoiAlign, %s', async (mode) => {
  for (const transform of ['half_pixel', 'output_half_pixel', undefined]) {
    for (const samples of [0, 2]) {
      const boxes = f32(Array.from({ length: 6 }, box).flat(), [6, 4]);
      const attributes = {
        mode,
        output_height: 2,
        output_width: 3,
        sampling_ratio: samples,
        spatial_scale: 0.7,
      };
      await expectNodeMatches(
        'RoiAlign',
        [rng.f32([2, 5, 9, 11]), boxes, i64([0, 1, 1, 0, 1, 0])],
        { ...attributes, coordinate_transformation_mode: transform },
        { opset: transform ? 16 : 10 },
      );
    }
  }
});

test('RoiAlign does not walk a vast region', () =>
  expectNodeMatches(
    'RoiAlign',
    [f32(1, [1, 1, 4, 4]), f32([-1e8, -1e8, 1e8, 1e8], [1, 4]), i64([0])],
    {},
    { expected: [f32(0, [1, 1, 1, 1])] },
  ));

test('MaxRoiPool', () => {
  const boxes = f32(Array.from({ length: 9 }, () => [rng.int(0, 1), ...box()]).flat(), [9, 5]);
  return expectNodeMatches('MaxRoiPool', [rng.f32([2, 5, 9, 11]), boxes], {
    pooled_shape: [2, 3],
    spatial_scale: 0.5,
  });
});

test('the samplers refuse what they cannot do', async () => {
  const x = rng.f32([1, 1, 4, 4]);
  await expectNodeFails('GridSample', [x, rng.f32([1, 2, 2, 3])], {}, BAD, /grid/);
  await expectNodeFails('AffineGrid', [rng.f32([1, 2, 3]), i64([2, 1, 4, 4])], {}, BAD, /theta/);
  await expectNodeFails('RoiAlign', [x, rng.f32([1, 4]), i64([1])], {}, BAD, /batch index 1/);
  await expectNodeFails(
    'MaxRoiPool',
    [x, f32([-1, 0, 0, 1, 1], [1, 5])],
    { pooled_shape: [1, 1] },
    BAD,
    /batch index/,
  );
});

test.each([
  ['channels-first', expectNodeMatches],
  ['channels-last', expectMatchesChannelsLast],
])('bilinear GridSample of many points, %s', async (_, expectMatches) => {
  const inputs = [rng.f32([2, 7, 9, 11]), rng.f32([2, 30, 41, 2], { min: -1.3, max: 1.3 })];
  for (const padding_mode of ['zeros', 'reflection'])
    await expectMatches('GridSample', inputs, { padding_mode });
});

test('a linear GridSample of a thin image, or one with a NaN that only its neighbours may get', async () => {
  for (const [height, width] of [
    [1, 9],
    [9, 1],
    [2, 2],
    [13, 17],
  ]) {
    const x = rng.f32([1, 5, height, width]);
    x.data[0] = NaN;
    const inputs = [x, rng.f32([1, 9, 15, 2], { min: -1.2, max: 1.2 })];
    for (const align_corners of [0, 1]) await expectNodeMatches('GridSample', inputs, { align_corners });
  }
});

test.each(['linear', 'nearest', 'cubic'])('GridSample, %s, over several strips of points', async (mode) => {
  for (const channels of [1, 3, 6]) {
    const inputs = [rng.f32([2, channels, 19, 23]), rng.f32([2, 33, 35, 2])];
    await expectNodeMatches('GridSample', inputs, { mode });
    await expectMatchesChannelsLast('GridSample', inputs, { mode });
  }
});
