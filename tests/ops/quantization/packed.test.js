import { expectNodeFails, expectNodeMatches, i64, random, tensor, typeCode } from '../../support/index.js';

const rng = random(30);
const options = { opset: 29, reference: { python: 'onnx' } };
const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];

test.each([
  { bits: 1 },
  { bits: 3 },
  { bits: 8 },
  { radix: 3, group_size: 5 },
  { radix: 200, group_size: 8 },
])('Unpack undoes Pack with %j', async (form) => {
  const codes = rng.tensor('uint8', [3, 11, 14], { max: (form.radix ?? 2 ** form.bits) - 1 });
  for (const [axis, word] of [
    [0, 'uint8'],
    [1, 'uint32'],
    [-1, 'uint8'],
    [-1, 'uint32'],
  ]) {
    const [words] = await expectNodeMatches(
      'Pack',
      [codes],
      { ...form, axis, output_type: typeCode(word) },
      options,
    );
    await expectNodeMatches(
      'Unpack',
      [words, i64(codes.dims.at(axis))],
      { ...form, axis },
      { opset: 29, expected: [codes] },
    );
  }
});

test('Pack and Unpack refuse what does not fit', async () => {
  const byte = tensor('uint8', [250]);
  await expectNodeFails('Pack', [byte], {}, BAD, /either bits/, options);
  await expectNodeFails('Pack', [byte], { bits: 3 }, BAD, /code 250/, options);
  await expectNodeFails('Pack', [byte], { radix: 2, group_size: 63 }, BAD, /63 bits/, options);
  await expectNodeFails('Unpack', [byte, i64(9)], { bits: 1 }, BAD, /take 2 words/, options);
  await expectNodeFails('Unpack', [byte, i64(5)], { radix: 3, group_size: 5 }, BAD, /group 250/, options);
});

test.each([
  ['q1_0', 128, 18],
  ['q2_0', 64, 18],
  ['q4_0', 32, 18],
  ['q4_1', 32, 20],
  ['q5_0', 32, 22],
  ['q5_1', 32, 24],
  ['q8_0', 32, 34],
  ['q8_1', 32, 36],
  ['q2_k', 256, 84],
  ['q3_k', 256, 110],
  ['q4_k', 256, 144],
  ['q5_k', 256, 176],
  ['q6_k', 256, 210],
  ['q8_k', 256, 292],
  ['iq4_nl', 32, 18],
  ['iq4_xs', 256, 136],
  ['tq1_0', 256, 54],
  ['tq2_0', 256, 66],
  ['mxfp4', 32, 17],
  ['nvfp4', 64, 36],
])('DequantizePacked decodes %s exactly', (name, elements, bytes) =>
  expectNodeMatches(
    'DequantizePacked',
    [rng.tensor('uint8', [40 * bytes])],
    { format: `gguf:${name}`, shape: [20, 2 * elements] },
    { ...options, rtol: 0, atol: 0 },
  ),
);

test('DequantizePacked refuses a format that it lacks, and bytes that do not fit', async () => {
  const fails = (attributes, code, message) =>
    expectNodeFails('DequantizePacked', [rng.tensor('uint8', [18])], attributes, code, message, options);
  await fails({ format: 'gguf:iq1_s', shape: [256] }, 'UNSUPPORTED', /iq1_s/);
  await fails({ format: 'gguf:q4_0', shape: [2, 16] }, BAD, /whole blocks/);
  await fails({ format: 'gguf:q4_0', shape: [64] }, BAD, /bytes/);
});
