import {
  expectMatchesReference,
  expectNodeFails,
  expectNodeMatches,
  f32,
  i64,
  node,
  random,
  tensor,
  typeCode,
  weight,
} from '../../support/index.js';
import { expectMatchesChannelsLast } from '../channels-last.js';
import { BAD, quantizedValues } from '../quantized-values.js';

const rng = random(44);
const { codes, scales, zeros } = quantizedValues(rng);
const EXACT = { rtol: 0, atol: 0 };

// The tensor's dims, those of its parameters, and the attributes.
const GRANULARITIES = [
  [[], [], {}],
  [[3, 0], [], {}],
  [[3, 6007], [], {}],
  [[2, 5, 7], [5], {}],
  [[3, 701], [701], { axis: -1 }],
  [[3, 37], [3, 3], { axis: 1, block_size: 16 }],
  [[2, 7, 5], [2, 4, 5], { axis: 1, block_size: 2 }],
];

describe.each(['uint8', 'int8', 'uint16', 'int16', 'uint4', 'int4'])('codes of %s', (type) => {
  test('DequantizeLinear', async () => {
    for (const [dims, each, attributes] of GRANULARITIES) {
      const inputs = [codes(type, dims), { ...scales(each), isWeight: false }];
      await expectNodeMatches('DequantizeLinear', inputs, attributes, EXACT);
      await expectNodeMatches('DequantizeLinear', [...inputs, zeros(type, each)], attributes, EXACT);
    }
  });

  test('QuantizeLinear, read back as floats', async () => {
    for (const [dims, each, attributes] of GRANULARITIES) {
      const nodes = [
        node('QuantizeLinear', ['x', 'scale', 'zero'], 'codes', attributes),
        node('DequantizeLinear', ['codes', 'one'], 'y'),
      ];
      const step = type.endsWith('4') ? 0.1 : type.endsWith('8') ? 0.005 : 2e-5;
      const initializers = { scale: scales(each, step), zero: zeros(type, each), one: f32(1) };
      await expectMatchesReference({ nodes, initializers, outputs: ['y'] }, { x: rng.f32(dims) }, EXACT);
    }
  });
});

test('QuantizeLinear rounds ties to even and saturates', () =>
  expectNodeMatches(
    'QuantizeLinear',
    [f32([0.5, 1.5, 2.5, -0.5, -1.5, 1e30, -Infinity]), f32(1)],
    { output_dtype: typeCode('int8') },
    { expected: [tensor('int8', [0, 2, 2, 0, -2, 127, -128])] },
  ));

test('float16, int32 and channels-last tensors', async () => {
  const half = scales([], 0.01, 'float16');
  await expectNodeMatches('QuantizeLinear', [rng.tensor('float16', [5, 9]), half, zeros('int8')]);
  await expectNodeMatches('DequantizeLinear', [codes('int8', [5, 9]), half, zeros('int8')]);
  await expectNodeMatches('DequantizeLinear', [codes('int32', [9]), scales([9])], { axis: 0 });
  await expectMatchesChannelsLast('QuantizeLinear', [rng.f32([2, 3, 4, 5]), scales(), zeros('uint8')]);
  await expectMatchesChannelsLast('DequantizeLinear', [codes('uint8', [2, 3, 4, 5]), scales([3])], {
    axis: 1,
  });
  await expectNodeMatches('com.microsoft.QuantizeLinear', [rng.f32([7]), scales([], 1e-4), zeros('int16')]);
  await expectNodeMatches('com.microsoft.DequantizeLinear', [
    codes('uint16', [7]),
    scales(),
    zeros('uint16'),
  ]);
});

test('DynamicQuantizeLinear', async () => {
  const inputs = [[], [7], [3, 6007]].map((dims) => rng.f32(dims));
  inputs.push(f32(0, [9]), rng.f32([33], { min: 1, max: 2 }), rng.f32([33], { min: -2, max: -1 }));
  for (const x of inputs) await expectNodeMatches('DynamicQuantizeLinear', [x], {}, { outputs: 3, ...EXACT });
});

describe('GatherBlockQuantized', () => {
  const op = 'com.microsoft.GatherBlockQuantized';
  const indices = i64([3, 0, -1, 2], [2, 2]);

  test.each(['int4', 'uint4'])('from %s', async (type) => {
    const attributes = { block_size: 16 };
    await expectNodeMatches(
      op,
      [codes(type, [5, 37]), indices, scales([5, 3]), zeros(type, [5, 3])],
      attributes,
    );
    await expectNodeMatches(op, [codes(type, [5, 32]), indices, scales([5, 2], 0.01, 'float16')], attributes);
    await expectNodeMatches(op, [codes(type, [20, 5, 3]), indices, scales([2, 5, 3])], {
      ...attributes,
      gather_axis: 1,
      quantize_axis: 0,
    });
  });

  test.each([2, 4, 8])('from bytes that hold codes of %i bits', async (bits) => {
    const reference = { python: 'onnxruntime' };
    // A constant matrix is packed, and any other table is read as it is. The last block is half full.
    for (const [rows, isWeight] of [
      [[13], true],
      [[13], false],
      [[5, 2], true],
    ]) {
      const inputs = [{ ...codes('uint8', [...rows, 9 * bits]), isWeight }, indices, scales([...rows, 5])];
      const attributes = { block_size: 16, bits, quantize_axis: -1 };
      await expectNodeMatches(op, inputs, attributes, { reference });
      await expectNodeMatches(
        op,
        [...inputs, zeros('uint8', [...rows, Math.ceil((5 * bits) / 8)])],
        attributes,
        { reference },
      );
    }
    const halves = [weight(codes('uint8', [5, 4 * bits])), indices, scales([5, 2], 0.01, 'float16')];
    await expectNodeMatches(op, halves, { block_size: 16, bits }, { reference });
    await expectNodeFails(op, halves.with(1, i64([5])), { block_size: 16, bits }, BAD, /index 5/);
  });

  test('refuses an index outside the table', () =>
    expectNodeFails(
      op,
      [codes('int4', [5, 16]), i64([5]), scales([5, 1])],
      { block_size: 16 },
      BAD,
      /index 5/,
    ));
});

test('parameters must suit the tensor', async () => {
  const x = codes('int8', [2, 5]);
  await expectNodeFails('DequantizeLinear', [x, scales([4])], {}, BAD, /scales/);
  await expectNodeFails('DequantizeLinear', [x, scales([5]), zeros('int8', [4])], {}, BAD, /zero points/);
  await expectNodeFails('DequantizeLinear', [x, scales([2, 2])], { block_size: 2 }, BAD, /scales/);
  await expectNodeFails('DequantizeLinear', [x, scales([5])], { axis: 2 }, BAD, /axis/);
  await expectNodeFails('DequantizeLinear', [x, scales(), zeros('uint8')], {}, BAD, /uint8/);
});
