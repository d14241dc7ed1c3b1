import { expectNodeFails, expectNodeMatches, f32, random } from '../../support/index.js';

const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];
const rng = random(6);

describe('LinearAttention', () => {
  const [batch, length, depth, valueDepth] = [2, 5, 4, 6];
  const tokens = (width, range) => rng.f32([batch, length, width], range);
  const inputsOf = (queryHeads, keyHeads, heads) => [
    tokens(queryHeads * depth),
    tokens(keyHeads * depth),
    tokens(heads * valueDepth),
    rng.f32([batch, heads, depth, valueDepth]),
    tokens(heads * rng.pick([1, depth]), { min: -1, max: 0 }),
    tokens(heads, { min: 0, max: 1 }),
  ];

  test.each([
    [4, 2, 0],
    [2, 2, 6],
  ])('of %i query heads, %i key heads and v_num_heads %i', (queries, keys, values) =>
    expectNodeMatches(
      'LinearAttention',
      inputsOf(queries, keys, values || keys),
      { q_num_heads: queries, kv_num_heads: keys, v_num_heads: values, chunk_size: 2 },
      { opset: 29, outputs: 3, reference: { python: 'onnx' } },
    ),
  );

  test.each([
    [4, 2, 2],
    [2, 4, 4],
    [2, 2, 6],
  ])("onnxruntime's, of %i query, %i key and %i value heads", (queries, keys, values) =>
    expectNodeMatches(
      'com.microsoft.LinearAttention',
      inputsOf(queries, keys, values),
      { q_num_heads: queries, kv_num_heads: values },
      { outputs: 2 },
    ),
  );
});

test.each([
  [1, 1],
  [9, 1],
  [2, 3],
  [20, 2],
])('CausalConvWithState of %i elements, dilated by %i', async (length, dilation) => {
  const inputs = [rng.f32([2, 3, length]), rng.f32([3, 1, 4]), rng.f32([3]), rng.f32([2, 3, 3 * dilation])];
  const attributes = { dilation, activation: 'silu' };
  await expectNodeMatches('CausalConvWithState', inputs, attributes, {
    opset: 29,
    outputs: 2,
    reference: { python: 'onnx' },
  });
  await expectNodeMatches(
    'com.microsoft.CausalConvWithState',
    inputs,
    { ...attributes, ndim: 1 },
    { outputs: 2, reference: { python: 'onnxruntime' } },
  );
});

test.each([
  [
    'LinearAttention',
    [
      [1, 2, 8],
      [1, 2, 6],
      [1, 2, 8],
    ],
    { q_num_heads: 2, kv_num_heads: 2, update_rule: 'linear' },
    /key/,
  ],
  [
    'LinearAttention',
    [
      [1, 2, 8],
      [1, 2, 8],
      [1, 2, 8],
    ],
    { q_num_heads: 2, kv_num_heads: 2 },
    /decay/,
  ],
  [
    'CausalConvWithState',
    [
      [1, 2, 8],
      [3, 1, 4],
    ],
    {},
    /weight/,
  ],
  ['CausalConvWithState', [[1, 2, 8], [2, 1, 4], [2], [1, 2, 4]], {}, /past_state/],
])('%s refuses %j', (op, shapes, attributes, message) =>
  expectNodeFails(
    op,
    shapes.map((dims) => f32(0, dims)),
    attributes,
    BAD,
    message,
    { opset: 27, outputs: 2 },
  ),
);
