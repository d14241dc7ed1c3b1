import {
  expectNodeFails,
  expectNodeMatches,
  f32,
  i64,
  random,
  tensor,
  typeCode,
} from '../../support/index.js';
import { expectMatchesOnViews, ints, strided } from '../../support/views.js';

const rng = random(1);

/** The definition, for one line of [real, imaginary] pairs. */
function slowTransform(data, sign) {
  const length = data.length / 2;
  return Array.from(data, (_, at) => {
    let sum = 0;
    for (let n = 0; n < length; n++) {
      const angle = (sign * 2 * Math.PI * (((at >> 1) * n) % length)) / length;
      const [real, imaginary] = data.subarray(2 * n);
      sum +=
        at % 2
          ? real * Math.sin(angle) + imaginary * Math.cos(angle)
          : real * Math.cos(angle) - imaginary * Math.sin(angle);
    }
    return sign > 0 ? sum / length : sum;
  });
}

test.each([1, 2, 3, 8, 20, 47, 53, 64, 106, 210, 257, 400])(
  'DFT of length %i follows its definition',
  async (length) => {
    const x = rng.tensor('float64', [1, length, 2]);
    for (const inverse of [0, 1]) {
      const expected = [tensor('float64', slowTransform(x.data, inverse ? 1 : -1), x.dims)];
      await expectNodeMatches('DFT', [x], { inverse }, { expected, rtol: 0, atol: 1e-11 });
    }
  },
);

test('DFT on any axis, padded, cut and one-sided', async () => {
  const close = { atol: 1e-4 };
  for (const axis of [0, 1, -2]) {
    for (const length of [null, ints(4), ints(9)]) {
      await expectNodeMatches('DFT', [rng.f32([3, 5, 6, 2]), length, ints(axis)], {}, close);
      await expectNodeMatches('DFT', [rng.f32([3, 5, 6, 1]), length, ints(axis)], { onesided: 1 }, close);
    }
  }
  await expectNodeMatches('DFT', [rng.f32([3, 5, 6, 1])], {}, { ...close, opset: 17 });
});

test('a one-sided inverse DFT gives back the real signal', async () => {
  for (const length of [8, 9]) {
    const x = rng.f32([2, length, 1]);
    const [spectrum] = await expectNodeMatches('DFT', [x], { onesided: 1 }, { atol: 1e-4 });
    await expectNodeMatches(
      'DFT',
      [spectrum, ints(length)],
      { onesided: 1, inverse: 1 },
      { expected: [x], atol: 1e-6 },
    );
  }
});

test('STFT', async () => {
  const close = { atol: 1e-4 };
  await expectNodeMatches('STFT', [rng.f32([2, 103, 1]), ints(5), rng.f32([20]), ints(20)], {}, close);
  await expectNodeMatches('STFT', [rng.f32([2, 103]), ints(7), rng.f32([16])], { onesided: 0 }, close);
  await expectNodeMatches('STFT', [rng.f32([1, 59, 1]), ints(1), null, ints(59)], {}, close);
  await expectNodeMatches('STFT', [rng.f32([1, 40, 2]), ints(8), null, ints(16)], { onesided: 0 }, close);
});

test.each(['HannWindow', 'HammingWindow', 'BlackmanWindow'])('%s', async (op) => {
  await expectNodeMatches(op, [i64(33)], {}, { atol: 1e-6 });
  await expectNodeMatches(
    op,
    [i64(16)],
    { periodic: 0, output_datatype: typeCode('float64') },
    { atol: 1e-6 },
  );
});

test('MelWeightMatrix', () =>
  expectNodeMatches('MelWeightMatrix', [i64(40), i64(400), i64(16000), f32(20), f32(7600)]));

test('Det', async () => {
  for (const dims of [
    [1, 1],
    [2, 3, 5, 5],
    [0, 2, 2],
  ])
    await expectNodeMatches('Det', [rng.f32(dims)], {}, { atol: 1e-5 });
  await expectNodeMatches('Det', [f32([0, 1, 1, 0, 1, 2, 2, 4], [2, 2, 2])]);
});

test('Inverse', async () => {
  const op = 'com.microsoft.Inverse';
  for (const size of [1, 2, 7]) {
    // Each row's largest element is off the diagonal, so the matrices need pivots and are well conditioned.
    const isLarge = (index) => index % size === (Math.floor(index / size) + 1) % size;
    const matrices = f32((index) => rng.float(-1, 1) + (isLarge(index) ? size + 1 : 0), [2, 3, size, size]);
    await expectNodeMatches(op, [matrices]);
  }
  await expectNodeMatches(op, [f32([0, 2, 4, 0], [2, 2])]);
  await expectNodeFails(op, [f32(0, [2, 3])], {}, 'INVALID_INPUT', /square/);
});

test.each(['NegativeLogLikelihoodLoss', 'SoftmaxCrossEntropyLoss'])('%s', async (op) => {
  for (const reduction of ['none', 'sum', 'mean']) {
    const inputs = [
      strided(rng, [3, 5, 2, 4]),
      rng.tensor('int64', [3, 2, 4], { min: 0, max: 4 }),
      rng.f32([5], { min: 0.1 }),
    ];
    await expectMatchesOnViews(op, inputs, { reduction, ignore_index: 2 }, { rtol: 1e-5, atol: 1e-5 });
  }
  await expectNodeFails(op, [rng.f32([1, 5]), i64([5])], {}, 'INVALID_INPUT', /target 5/);
});

test.each([
  ['DFT', [f32(0, [1, 4, 3])], /must end in/],
  ['DFT', [f32(0, [1, 4, 1]), i64(0)], /length 0/],
  ['STFT', [f32(0, [1, 4, 1]), i64(0), null, i64(2)], /frame_step/],
  ['STFT', [f32(0, [1, 4, 1]), i64(1), null, i64(5)], /fewer than a frame/],
  ['STFT', [f32(0, [1, 9, 1]), i64(1), f32(1, [3]), i64(4)], /window/],
  ['MelWeightMatrix', [i64(8), i64(16), i64(8000), f32(0), f32(1e6)], /outside the spectrum/],
  ['Det', [f32(0, [2, 3])], /square/],
])('%s refuses bad input', (op, inputs, message) =>
  expectNodeFails(op, inputs, {}, 'INVALID_INPUT', message),
);

test.each([{}, { alpha: 0.6, beta: 0.3, periodic: 0 }])('HammingWindow at opset 29 with %j', (attributes) =>
  expectNodeMatches('HammingWindow', [i64(19)], attributes, { opset: 29, reference: { python: 'onnx' } }),
);
