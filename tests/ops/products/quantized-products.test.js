import { expectNodeFails, expectNodeMatches, f32, i32, random, tensor, weight } from '../../support/index.js';
import { BAD, quantizedValues } from '../quantized-values.js';

const rng = random(45);
const { codes, weights, scales, zeros, middle } = quantizedValues(rng);
const TYPE_PAIRS = [
  ['uint8', 'uint8'],
  ['uint8', 'int8'],
  ['int8', 'int8'],
];
// Rows, depth and columns on and off the tiles.
const SIZES = [
  [1, 1, 1],
  [1, 33, 70],
  [2, 8, 8],
  [5, 7, 9],
  [33, 50, 131],
  [70, 16, 3],
];
const smallZeros = (type, dims) => weight(rng.tensor(type, dims, type === 'int8' ? { min: -9, max: 9 } : {}));
const integerBias = (dims) => weight(rng.tensor('int32', dims, { min: -9000, max: 9000 }));

describe.each(TYPE_PAIRS)('%s times %s', (aType, bType) => {
  const result = () => [scales([], 0.05), middle(aType)];

  test('MatMulInteger', async () => {
    for (const [rows, depth, columns] of SIZES) {
      const [a, b] = [codes(aType, [2, rows, depth]), weights(bType, [depth, columns])];
      await expectNodeMatches('MatMulInteger', [
        a,
        b,
        zeros(aType),
        smallZeros(bType, rng.pick([[], [columns]])),
      ]);
      await expectNodeMatches('MatMulInteger', [a, { ...b, isWeight: false }]);
    }
  });

  test('QLinearMatMul', async () => {
    for (const [rows, depth, columns] of SIZES) {
      const each = rng.pick([[], [columns]]);
      const a = [codes(aType, [rows, depth]), scales(), zeros(aType)];
      const b = [weights(bType, [depth, columns]), scales(each), smallZeros(bType, each)];
      await expectNodeMatches('QLinearMatMul', [...a, ...b, ...result()]);
    }
  });

  function randomConv() {
    const rank = rng.pick([1, 2, 2, 3]);
    const [group, inputs, outputs] = rng.pick([
      [1, 3, 5],
      [1, 17, 70],
      [3, 2, 9],
      [11, 1, 1],
      [70, 1, 1],
      [2, 1, 3],
    ]);
    const kernel = rng.bool(0.2) ? Array(rank).fill(1) : rng.dims(rank, 1, 3);
    const attributes = rng.bool(0.2)
      ? { group }
      : {
          group,
          strides: rng.dims(rank, 1, 2),
          dilations: rng.dims(rank, 1, 2),
          pads: rng.dims(2 * rank, 0, 2),
        };
    const x = codes(aType, [rng.int(1, 2), group * inputs, ...rng.dims(rank, 5, 7)]);
    return { x, w: weights(bType, [group * outputs, inputs, ...kernel]), attributes };
  }

  test('ConvInteger', async () => {
    for (let trial = 0; trial < 12; trial++) {
      const { x, w, attributes } = randomConv();
      await expectNodeMatches('ConvInteger', [x, w, zeros(aType), smallZeros(bType, [])], attributes);
    }
  });

  test('QLinearConv', async () => {
    for (let trial = 0; trial < 12; trial++) {
      const { x, w, attributes } = randomConv();
      const each = rng.pick([[], [w.dims[0]]]);
      const operands = [x, scales(), zeros(aType), w, scales(each), middle(bType, each)];
      await expectNodeMatches(
        'QLinearConv',
        [...operands, ...result(), integerBias([w.dims[0]])],
        attributes,
      );
    }
  });

  test('QGemm', async () => {
    for (let trial = 0; trial < 8; trial++) {
      const [transA, transB] = [trial & 1, (trial >> 1) & 1];
      const a = [codes(aType, transA ? [7, 5] : [5, 7]), scales(), zeros(aType)];
      const b = [weights(bType, transB ? [9, 7] : [7, 9]), scales([9]), smallZeros(bType, [9])];
      const inputs = [
        ...a,
        ...b,
        integerBias(rng.pick([[9], [5, 9], [5, 1], []])),
        ...(trial & 4 ? result() : []),
      ];
      await expectNodeMatches('com.microsoft.QGemm', inputs, { transA, transB, alpha: 0.5 });
    }
  });

  test('MatMulIntegerToFloat', () => {
    const operands = [codes(aType, [2, 5, 19]), weights(bType, [19, 11]), scales(), scales([11])];
    return expectNodeMatches('com.microsoft.MatMulIntegerToFloat', [
      ...operands,
      zeros(aType),
      smallZeros(bType, [11]),
      weight(rng.f32([11])),
    ]);
  });
});

describe("MatMulIntegerToFloat's scales broadcast over the result, in either order", () => {
  const op = 'com.microsoft.MatMulIntegerToFloat';
  // As many rows as columns, so that a scale on the wrong axis would fit.
  const [a, b] = [codes('uint8', [2, 6, 19]), weights('int8', [19, 6])];
  const fed = (value) => ({ ...value, isWeight: false });

  test.each([
    [[], [6]],
    [[1], [6]],
    [[], [1, 6]],
    [[], [6, 1]],
    [[], [2, 6, 1]],
    [[6, 1], [6]],
    [[2, 6, 1], [6]],
    [[6], [6]],
    [[], [6, 6]],
  ])('%j and %j', async (first, second) => {
    const [x, y] = [scales(first), scales(second)];
    for (const pair of [
      [x, y],
      [y, x],
      [fed(x), y],
      [y, fed(x)],
      [fed(y), fed(x)],
    ])
      await expectNodeMatches(op, [a, b, ...pair, zeros('uint8')]);
  });

  test('and the bias is added after them', async () => {
    const operands = [tensor('uint8', [1, 2], [2, 1]), weight(tensor('int8', [3, 4], [1, 2]))];
    const rest = [null, null, weight(f32([100, 200]))];
    await expectNodeMatches(
      op,
      [...operands, f32([2, 3]), f32(5), ...rest],
      {},
      { expected: [f32([130, 260, 160, 320], [2, 2])] },
    );
    await expectNodeMatches(
      op,
      [...operands, f32(5), f32([2, 3], [2, 1]), ...rest],
      {},
      { expected: [f32([130, 240, 190, 320], [2, 2])] },
    );
  });

  test.each([[[6, 1]], [[2, 6, 6]]])("as does DynamicQuantizeMatMul's of %j", (dims) =>
    expectNodeMatches('com.microsoft.DynamicQuantizeMatMul', [rng.f32([2, 6, 19]), b, scales(dims)]),
  );
});

test('MatMulInteger broadcasts batches and takes vectors', async () => {
  const shapes = [
    [
      [2, 1, 3, 4],
      [3, 4, 5],
    ],
    [[4], [2, 4, 5]],
    [[3, 4], [4]],
    [
      [0, 4],
      [4, 5],
    ],
  ];
  for (const [a, b] of shapes)
    await expectNodeMatches('MatMulInteger', [codes('uint8', a), codes('uint8', b), zeros('uint8')]);
  await expectNodeMatches('MatMulInteger', [
    codes('uint8', [2, 3, 4]),
    codes('uint8', [2, 4, 5]),
    null,
    zeros('uint8', [2, 1, 5]),
  ]);
});

test('MatMulInteger takes a zero point for each row', () =>
  expectNodeMatches(
    'MatMulInteger',
    [tensor('uint8', [5, 6, 7, 9], [2, 2]), tensor('int8', [1, 2, 3, 4], [2, 2]), tensor('uint8', [4, 10])],
    {},
    { expected: [i32([7, 10, -6, -10], [2, 2])] },
  ));

test.each([
  ['uint8', 255, -128],
  ['uint8', 255, 127],
  ['int8', -128, -128],
])('sums of %s %i times %i do not saturate', (type, a, b) =>
  expectNodeMatches(
    'MatMulInteger',
    [tensor(type, a, [5, 999]), weight(tensor('int8', b, [999, 9]))],
    {},
    { expected: [i32(999 * a * b, [5, 9])] },
  ),
);

describe.each(['uint8', 'int8'])('a product of %s codes is exact', (type) => {
  const [least, most] = type === 'int8' ? [-128, 127] : [0, 255];
  const near = (centre) => Math.min(Math.max(centre + rng.int(-40, 40), least), most);
  const extreme = () => rng.pick([least, most]);

  // Kernels multiply the codes near a row's mean as bytes, and the outliers, or rows with many, in other ways.
  test.each([
    ['near the middle', () => near(least + 128)],
    ['with a few outliers on both sides', () => (rng.bool(0.03) ? extreme() : near(least + 128))],
    ['that are mostly the least', () => (rng.bool(0.02) ? most : least)],
    ['that are mostly the most', () => (rng.bool(0.02) ? least : most)],
    ['whose mean moves from row to row', (row) => near(least + ((row * 37) % 256))],
    ['with outliers only in late rows', (row) => (row % 64 > 50 ? extreme() : near(least + 100))],
    ['that are all extreme', extreme],
  ])('for rows %s', async (_, code) => {
    for (const [rows, depth, columns] of [
      [4, 61, 8],
      [67, 3, 5],
      [136, 150, 75],
    ]) {
      const fill = (count, value) => Array.from({ length: count }, (_, index) => value(index));
      const a = fill(rows * depth, (index) => code(Math.floor(index / depth)));
      const b = fill(depth * columns, () => rng.pick([-128, -128, 127, rng.int(-128, 127)]));
      const aZeros = fill(rows, () => rng.int(least, most));
      const bZeros = fill(columns, () => rng.int(-128, 127));
      const sums = fill(rows * columns, (index) => {
        const [row, n] = [Math.floor(index / columns), index % columns];
        let sum = 0;
        for (let k = 0; k < depth; k++)
          sum += (a[row * depth + k] - aZeros[row]) * (b[k * columns + n] - bZeros[n]);
        return sum;
      });
      const inputs = [
        tensor(type, a, [rows, depth]),
        weight(tensor('int8', b, [depth, columns])),
        tensor(type, aZeros),
        tensor('int8', bZeros),
      ];
      await expectNodeMatches('MatMulInteger', inputs, {}, { expected: [i32(sums, [rows, columns])] });
    }
  });
});

// Some kernels add stretches of products in 16 bits, for as long as the codes' sizes make that safe.
test.each([127, -128, 64])('sums of weights of %i are exact on both sides of 16 bits', async (size) => {
  const [rows, depth, columns] = [10, 300, 8];
  for (const distance of [3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63]) {
    // Each row's mean is its zero point, and every product in a column has the same sign.
    const signAt = (k) => (k % 2 === 0 ? 1 : -1);
    const a = tensor('uint8', (index) => 100 + signAt(index) * distance, [rows, depth]);
    const weightAt = (k, n) => Math.min(127, signAt(k) * signAt(n) * size);
    const b = tensor('int8', (index) => weightAt(Math.floor(index / columns), index), [depth, columns]);
    const sums = i32((n) => (depth / 2) * distance * (weightAt(0, n) - weightAt(1, n)), [rows, columns]);
    await expectNodeMatches('MatMulInteger', [a, weight(b), tensor('uint8', 100)], {}, { expected: [sums] });
  }
});

describe.each(['uint8', 'int8'])('a convolution of %s codes is exact', (type) => {
  const [least, most] = type === 'int8' ? [-128, 127] : [0, 255];

  /** By the definition, since onnxruntime saturates on some processors. */
  function expectExact(x, w, xZero, wZero, { group = 1, pads = [1, 1, 1, 1], strides = [1, 1] } = {}) {
    const [images, channels, height, width] = x.dims;
    const [filters, each, high, wide] = w.dims;
    const rows = Math.floor((height + pads[0] + pads[2] - high) / strides[0]) + 1;
    const columns = Math.floor((width + pads[1] + pads[3] - wide) / strides[1]) + 1;
    const sumAt = (index) => {
      const left = (index % columns) * strides[1] - pads[1];
      const top = (Math.floor(index / columns) % rows) * strides[0] - pads[0];
      const plane = Math.floor(index / columns / rows);
      const filter = plane % filters;
      const first = Math.floor(plane / filters) * channels + Math.floor((filter * group) / filters) * each;
      const [codes, taps] = [x.data, w.data];
      let sum = 0;
      for (let channel = first, tap = filter * each * high * wide; channel < first + each; channel++) {
        for (let y = top; y < top + high; y++) {
          for (let at = left; at < left + wide; at++, tap++) {
            if (y >= 0 && y < height && at >= 0 && at < width)
              sum += (codes[(channel * height + y) * width + at] - xZero) * (taps[tap] - wZero);
          }
        }
      }
      return sum;
    };
    return expectNodeMatches(
      'ConvInteger',
      [x, weight(w), tensor(type, xZero), tensor('int8', wZero)],
      { group, pads, strides },
      { expected: [i32(sumAt, [images, filters, rows, columns])] },
    );
  }
  const expectRandomExact = (xDims, wDims, attributes) =>
    expectExact(codes(type, xDims), codes('int8', wDims), rng.int(least, most), rng.int(-9, 9), attributes);

  // These take Winograd's method on some engines: on and off its patches, tiles, bands and chunks of channels.
  test.each([
    [[1, 16, 8, 8], 8, {}],
    [[3, 24, 5, 3], 13, {}],
    [[1, 72, 7, 9], 41, { pads: [0, 2, 3, 0] }],
    [[1, 16, 30, 27], 9, {}],
    [[2, 32, 6, 6], 16, { group: 2 }],
  ])('with 3x3 filters over %j', (dims, filters, attributes) =>
    expectRandomExact(dims, [filters, dims[1] / (attributes.group ?? 1), 3, 3], attributes),
  );

  test.each([0, 100, 101, 127])('with the largest sums, and weights less %i', async (wZero) => {
    const w = tensor('int8', -128, [8, 136, 3, 3]);
    await expectExact(tensor(type, most, [1, 136, 6, 6]), w, least, wZero);
    await expectExact(tensor(type, least, [1, 136, 6, 6]), w, most, wZero);
    // Signs that make the transformed inputs as large as they can be.
    const signs = [1, 1, -1, -1, 1, 1];
    const x = tensor(
      type,
      (index) => (signs[index % 6] === signs[Math.floor(index / 6) % 6] ? most : least),
      [2, 136, 6, 6],
    );
    await expectExact(x, w, least, wZero, { pads: [0, 0, 0, 0] });
  });

  test.each([
    [[2, 32, 6, 70], [3, 3], {}],
    [[1, 24, 7, 7], [5, 5], { strides: [2, 2], pads: [2, 2, 2, 2] }],
    [[2, 3, 5, 6], [2, 3], { pads: [0, 0, 0, 0] }],
    [[1, 530, 3, 6], [1, 1], { pads: [0, 0, 0, 0] }],
  ])('depthwise over %j', (dims, kernel, attributes) =>
    expectRandomExact(dims, [dims[1], 1, ...kernel], { ...attributes, group: dims[1] }),
  );
});

test.each(['uint8', 'int8'])('DynamicQuantizeMatMul with %s weights', (type) => {
  const b = [weights(type, [19, 11]), scales([11]), smallZeros(type, [11])];
  return expectNodeMatches('com.microsoft.DynamicQuantizeMatMul', [
    rng.f32([2, 5, 19]),
    ...b,
    weight(rng.f32([11])),
  ]);
});

describe('MatMulNBits', () => {
  const op = 'com.microsoft.MatMulNBits';

  function operands(bits, [rows, K, N], blockSize, type = 'float32') {
    const blocks = Math.ceil(K / blockSize);
    const b = weight(codes('uint8', [N, blocks, (blockSize * bits) / 8]));
    return {
      inputs: [rng.tensor(type, [1, rows, K]), b, scales([N, blocks], 2 ** -bits, type)],
      packedZeros: zeros('uint8', [N, Math.ceil((blocks * bits) / 8)]),
      attributes: { K, N, bits, block_size: blockSize },
    };
  }

  test.each([2, 4, 8])('with %i bits', async (bits) => {
    for (const size of [
      [1, 16, 1],
      [1, 77, 70],
      [3, 160, 9],
      [4, 33, 8],
      [37, 200, 131],
      [1, 1100, 133],
    ]) {
      const { inputs, packedZeros, attributes } = operands(bits, size, rng.pick([16, 32, 128]));
      const bias = weight(rng.f32([size[2]]));
      await expectNodeMatches(op, inputs, attributes, { ofRange: 1e-5 });
      await expectNodeMatches(op, [...inputs, packedZeros, null, bias], attributes, { ofRange: 1e-5 });
    }
  });

  test('with g_idx, which scatters the blocks', async () => {
    for (const [size, type, ofRange] of [
      [[1, 96, 13], 'float32', 1e-5],
      [[9, 160, 8], 'float32', 1e-5],
      [[2, 64, 5], 'float16', 1e-3],
    ]) {
      const [, K, N] = size;
      const { inputs, packedZeros, attributes } = operands(4, size, 32, type);
      const blockIndices = weight(rng.tensor('int32', [K], { min: 0, max: K / 32 - 1 }));
      await expectNodeMatches(op, [...inputs, null, blockIndices], attributes, { ofRange });
      const withZeros = (points) => [...inputs, points, blockIndices, bias];
      const bias = weight(rng.tensor(type, [N]));
      const zeroAt = (column, block) =>
        (packedZeros.data[column * packedZeros.dims[1] + (block >> 1)] >> (4 * (block % 2))) & 15;
      const blocks = K / 32;
      const realZeros = tensor(type, (at) => zeroAt(Math.floor(at / blocks), at % blocks), [N, blocks]);
      const expected = await expectNodeMatches(op, withZeros(weight(realZeros)), attributes, { ofRange });
      // With g_idx, onnxruntime ignores zero points that are packed.
      await expectNodeMatches(op, withZeros(packedZeros), attributes, { expected, ofRange });
    }
    const { inputs, attributes } = operands(4, [1, 64, 3], 32);
    for (const [length, block] of [
      [64, 2],
      [64, -1],
      [63, 0],
    ]) {
      const blockIndices = weight(rng.tensor('int32', [length], { min: block, max: block }));
      await expectNodeFails(
        op,
        [...inputs, null, blockIndices],
        attributes,
        ['INVALID_INPUT', 'INVALID_MODEL'],
        /g_idx/,
      );
    }
  });

  test.each([1, 6])('float16, and zero points that are floats, with %i rows', async (rows) => {
    const half = operands(4, [rows, 96, 13], 32, 'float16');
    await expectNodeMatches(op, half.inputs, half.attributes, { ofRange: 1e-3 });
    const { inputs, attributes } = operands(4, [rows, 96, 13], 32);
    await expectNodeMatches(op, [...inputs, weight(rng.f32([13, 3], { min: 0, max: 15 }))], attributes);
  });

  test.each([
    [4, 2],
    [8, 4],
  ])('with %i bits, accuracy level %i stays close to the exact result', async (bits, level) => {
    for (const blockSize of [16, 32, 256]) {
      const { inputs, packedZeros, attributes } = operands(bits, [2, 1100, 70], blockSize);
      inputs[0].data.fill(0, 0, blockSize);
      const expected = await expectNodeMatches(op, [...inputs, packedZeros], attributes, { ofRange: 1e-5 });
      await expectNodeMatches(
        op,
        [...inputs, packedZeros],
        { ...attributes, accuracy_level: level },
        { expected, ofRange: 1e-4 },
      );
    }
  });

  describe('with 4 bits at accuracy level 4', () => {
    // Rows on and off the tiles and the bands; depths that end within a block, and of more than 32 blocks.
    const sizes = [
      [1, 16, 1],
      [1, 77, 70],
      [4, 160, 9],
      [5, 33, 8],
      [137, 200, 43],
      [7, 1100, 133],
    ];

    test.each([16, 32, 64, 256])('rounds blocks of %i as onnxruntime does', async (blockSize) => {
      for (const size of sizes) {
        const { inputs, packedZeros, attributes } = operands(4, size, blockSize);
        if (size[1] > blockSize) inputs[0].data.fill(0, 0, blockSize);
        const rounding = { ...attributes, accuracy_level: 4 };
        await expectNodeMatches(op, inputs, rounding, { ofRange: 1e-5 });
        await expectNodeMatches(op, [...inputs, packedZeros, null, weight(rng.f32([size[2]]))], rounding, {
          ofRange: 1e-5,
        });
      }
    });

    test.each([1, 6])('is exact where rounding loses nothing, with %i rows', async (rows) => {
      // The extremes of both operands give the largest sums.
      const { inputs, attributes } = operands(4, [rows, 96, 13], 32, 'float16');
      const a = tensor('float16', -127, [1, rows, 96]);
      for (const [code, zero] of [
        [15, null],
        [0, null],
        [15, 0],
        [0, 15],
        [3, 7.5],
      ]) {
        const b = weight(tensor('uint8', code * 17, inputs[1].dims));
        const parameters = [1 / 16, zero].map((value) =>
          value === null ? null : weight(tensor('float16', value, [13, 3])),
        );
        const expected = [tensor('float16', (-127 * 96 * (code - (zero ?? 8))) / 16, [1, rows, 13])];
        await expectNodeMatches(
          op,
          [a, b, ...parameters],
          { ...attributes, accuracy_level: 4 },
          { expected, rtol: 0, atol: 0 },
        );
      }
    });

    test('gives a row the same bits alone as among others, on every kernel set', async () => {
      const { inputs, packedZeros, attributes } = operands(4, [11, 200, 43], 32);
      for (const weights of [inputs.slice(1), [...inputs.slice(1), packedZeros]]) {
        const rounding = { ...attributes, accuracy_level: 4 };
        const expected = await expectNodeMatches(op, [inputs[0], ...weights], rounding, { ofRange: 1e-5 });
        const exactly = (result) => ({ expected: [result], rtol: 0, atol: 0 });
        await expectNodeMatches(op, [inputs[0], ...weights], rounding, exactly(expected[0]));
        const secondRow = ({ type, dims, data }) => ({
          type,
          dims: [1, dims[2]],
          data: data.slice(dims[2], 2 * dims[2]),
        });
        await expectNodeMatches(
          op,
          [secondRow(inputs[0]), ...weights],
          rounding,
          exactly(secondRow(expected[0])),
        );
      }
    });

    test('is what quantizeActivations gives a file that does not ask', async () => {
      const { inputs, attributes } = operands(4, [6, 96, 13], 32);
      const expected = await expectNodeMatches(
        op,
        inputs,
        { ...attributes, accuracy_level: 4 },
        { ofRange: 1e-5 },
      );
      const exactly = { expected, rtol: 0, atol: 0 };
      await expectNodeMatches(op, inputs, attributes, { ...exactly, load: { quantizeActivations: true } });
      await expect(expectNodeMatches(op, inputs, attributes, exactly)).rejects.toThrow(/differs/);
      await expectNodeFails(op, inputs, attributes, 'INVALID_INPUT', /quantizeActivations/, {
        load: { quantizeActivations: 'int8' },
      });
    });
  });

  test.each([0, 2, 4])('passes NaN on at accuracy level %i', async (level) => {
    for (const rows of [1, 5]) {
      const { inputs, attributes } = operands(4, [rows, 64, 3], 32);
      for (let row = 0; row < rows; row++) inputs[0].data[row * 64 + 37] = NaN;
      await expectNodeMatches(
        op,
        inputs,
        { ...attributes, accuracy_level: level },
        { expected: [f32(NaN, [1, rows, 3])] },
      );
    }
  });

  test('refuses operands that do not suit its attributes', async () => {
    const { inputs, attributes } = operands(4, [1, 64, 8], 32);
    const fails = (given, changes, message) =>
      expectNodeFails(op, given, { ...attributes, ...changes }, BAD, message);
    await fails(inputs, { K: 32 }, /cannot multiply/);
    await fails(inputs, { N: 16 }, /weights do not suit/);
    await fails(inputs, { block_size: 16 }, /scales do not suit/);
    await fails(inputs, { block_size: 24 }, /block_size/);
    await fails([...inputs, zeros('uint8', [8, 3])], {}, /zero points do not suit/);
    await fails([...inputs, null, null, f32([1])], {}, /bias/);
  });
});

test('integer products refuse operands that do not suit each other', async () => {
  const [a, b] = [codes('uint8', [2, 3]), weights('int8', [3, 4])];
  await expectNodeFails('MatMulInteger', [a, a], {}, BAD, /cannot multiply/);
  await expectNodeFails('MatMulInteger', [a, b, null, zeros('int8', [3])], {}, BAD, /zero point/);
  await expectNodeFails('MatMulInteger', [a, b, zeros('int8')], {}, BAD, /int8/);
  const [x, w] = [codes('uint8', [1, 4, 5]), weights('int8', [4, 3, 2])];
  await expectNodeFails('ConvInteger', [x, w], {}, BAD, /do not suit/);
  await expectNodeFails('ConvInteger', [x, w], { group: 0 }, BAD, /group/);
});

describe.each(['uint8', 'int8'])('QLinear operators on %s', (type) => {
  const operand = (dims) => [codes(type, dims), scales(), zeros(type)];
  const result = () => [scales([], 0.02), middle(type)];
  const probabilities = [weight(f32(1 / 256)), weight(tensor(type, type === 'int8' ? -128 : 0))];
  const image = [2, 3, 6, 5];

  // onnxruntime rescales in another order, which moves a value that is nearly a tie.
  test.each([
    ['Add', [...operand(image), ...operand([3, 1, 1]), ...result()], {}],
    ['Mul', [...operand(image), ...operand([5]), ...result()], {}],
    ['Sigmoid', [...operand(image), ...probabilities], {}],
    ['LeakyRelu', [...operand(image), ...result()], { alpha: 0.2 }],
    ['GlobalAveragePool', [...operand(image), ...result()], {}],
    ['AveragePool', [...operand(image), ...result()], { kernel_shape: [3, 2], pads: [1, 0, 1, 1] }],
    ['Softmax', [...operand(image), ...probabilities], { axis: 1, opset: 13 }],
    ['Softmax', [...operand(image), ...probabilities], { axis: 2, opset: 11 }],
    ['Concat', [...result(), ...operand([2, 3]), ...operand([2, 4])], { axis: 1 }],
    ['Where', [rng.tensor('bool', [5]), ...operand(image), ...operand([6, 1]), ...result()], {}],
  ])('%s', (op, inputs, attributes) =>
    expectNodeMatches(`com.microsoft.QLinear${op}`, inputs, attributes, { integerTolerance: 1 }),
  );
});
