import { expectNodeFails, expectNodeMatches, f32, i64, random, sizeOf, weight } from '../../support/index.js';
import { randomWindow } from './random-window.js';

const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];

const CLOSE = { atol: 1e-4 };

test('DeformConv with groups, offset groups, a bias and a mask', async () => {
  const rng = random(2);
  for (let trial = 0; trial < 10; trial++) {
    const { kernel, size, attributes } = randomWindow(rng, 2);
    const { pads, strides, dilations } = attributes;
    const [batch, group, offset_group] = rng.dims(3, 1, 2);
    const output = size.map(
      (dim, axis) =>
        Math.floor(
          (dim + pads[axis] + pads[axis + 2] - (kernel[axis] - 1) * dilations[axis] - 1) / strides[axis],
        ) + 1,
    );
    const samples = offset_group * kernel[0] * kernel[1];
    const inputs = [
      rng.f32([batch, 4, ...size]),
      rng.f32([6, 4 / group, ...kernel]),
      rng.f32([batch, 2 * samples, ...output], { min: -3, max: 3 }),
      rng.bool() ? rng.f32([6]) : null,
      rng.bool() ? rng.f32([batch, samples, ...output]) : null,
    ];
    await expectNodeMatches(
      'DeformConv',
      inputs,
      { ...attributes, group, offset_group },
      { ...CLOSE, opset: 19 },
    );
  }
});

test('DeformConv refuses offsets of another shape', () =>
  expectNodeFails(
    'DeformConv',
    [f32(1, [1, 1, 3, 3]), f32(1, [1, 1, 2, 2]), f32(0, [1, 8, 2, 1])],
    {},
    BAD,
    /needs the shape/,
    { opset: 19 },
  ));

test('Col2Im over one to three axes', async () => {
  const rng = random(3);
  for (let trial = 0; trial < 12; trial++) {
    const rank = 1 + (trial % 3);
    const { kernel, size, attributes } = randomWindow(rng, rank);
    const { pads, strides, dilations } = attributes;
    const blocks = size.map(
      (dim, axis) =>
        Math.floor(
          (dim + pads[axis] + pads[axis + rank] - (kernel[axis] - 1) * dilations[axis] - 1) / strides[axis],
        ) + 1,
    );
    const columns = rng.f32([2, 3 * sizeOf(kernel), sizeOf(blocks)]);
    await expectNodeMatches('Col2Im', [columns, weight(i64(size)), weight(i64(kernel))], attributes, {
      opset: 18,
    });
  }
});

test('Col2Im refuses a wrong number of blocks', () =>
  expectNodeFails('Col2Im', [f32(1, [1, 4, 5]), i64([3, 3]), i64([2, 2])], {}, BAD, /does not hold/, {
    opset: 18,
  }));
