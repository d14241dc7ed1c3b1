import { expectNodeFails, expectNodeMatches, f32, float, random, weight } from '../../support/index.js';

const rng = random(31);
const options = { reference: { python: 'onnxruntime' }, ofRange: 2e-5 };
const [EXPERTS, HIDDEN, INNER] = [5, 96, 64];
const SWIGLU = { activation_type: 'swiglu', swiglu_fusion: 1 };
const CLAMPED = {
  ...SWIGLU,
  activation_alpha: float(1.702),
  activation_beta: float(1),
  swiglu_limit: float(1.5),
};

const routed = (type, tokens) => [
  rng.tensor(type, [...tokens, HIDDEN]),
  rng.tensor(type, [tokens.reduce((a, b) => a * b), EXPERTS], { min: -2, max: 2 }),
];
const firstWidth = ({ activation_type: type }) => (type === 'swiglu' ? 2 * INNER : INNER);

function floatInputs(type, tokens, attributes) {
  const layer = (columns, depth) => [
    weight(rng.tensor(type, [EXPERTS, columns, depth], { min: -0.3, max: 0.3 })),
    weight(rng.tensor(type, [EXPERTS, columns])),
  ];
  return [...routed(type, tokens), ...layer(firstWidth(attributes), HIDDEN), ...layer(HIDDEN, INNER)];
}

test.each([
  { k: 1, activation_type: 'relu' },
  { k: 2, activation_type: 'gelu', normalize_routing_weights: 1 },
  { k: 3, activation_type: 'silu' },
  { k: 2, activation_type: 'identity' },
  { k: 2, ...SWIGLU },
  { k: 2, ...CLAMPED, normalize_routing_weights: 1 },
])('MoE with %j', async (attributes) => {
  for (const tokens of [[1], [2, 7]])
    await expectNodeMatches(
      'com.microsoft.MoE',
      floatInputs('float32', tokens, attributes),
      attributes,
      options,
    );
});

test('MoE with float16 weights', () =>
  expectNodeMatches(
    'com.microsoft.MoE',
    floatInputs('float16', [9], SWIGLU),
    { k: 2, ...SWIGLU },
    { ...options, ofRange: 1e-3 },
  ));

test.each([
  { bits: 4, normalize: 1 },
  { bits: 4, normalize: 0 },
  { bits: 8, normalize: 1 },
  { bits: 4, normalize: 1, blockSize: 32 },
  { bits: 4, normalize: 1, blockSize: 32, hasZeros: true },
  { bits: 4, normalize: 1, hasZeros: true },
  { bits: 2, normalize: 1, blockSize: 16 },
  { bits: 4, normalize: 0, hasShares: true },
  { bits: 4, normalize: 1, hasShares: true },
])('QMoE with %j', ({ bits, normalize, blockSize, hasZeros, hasShares }) => {
  const layers = [
    [2 * INNER, HIDDEN],
    [HIDDEN, INNER],
  ].map(([columns, depth]) => {
    const scales = blockSize ? [EXPERTS, columns, depth / blockSize] : [EXPERTS, columns];
    const zeros = rng.tensor('uint8', scales.with(-1, Math.ceil((scales.at(-1) * bits) / 8)));
    const parts = [
      rng.tensor('uint8', [EXPERTS, columns, (depth * bits) / 8]),
      rng.f32(scales, { min: 0.2 / 2 ** bits, max: 0.5 / 2 ** bits }),
      rng.f32([EXPERTS, columns]),
    ];
    return { parts: parts.map(weight), zeros: hasZeros ? weight(zeros) : null };
  });
  const inputs = [
    ...routed('float32', [2, 3]),
    ...layers.flatMap(({ parts }) => parts),
    null,
    null,
    null,
    ...layers.map(({ zeros }) => zeros),
    null,
    hasShares ? rng.f32([6, EXPERTS], { min: 0.1, max: 1 }) : null,
  ];
  const attributes = {
    k: 2,
    ...CLAMPED,
    expert_weight_bits: bits,
    block_size: blockSize,
    normalize_routing_weights: normalize,
  };
  return expectNodeMatches('com.microsoft.QMoE', inputs, attributes, options);
});

// onnxruntime rounds the activations for these, so the expected values are MoE's on the same weights as floats.
test('QMoE with 8-bit codes in blocks', async () => {
  const layers = [
    [2 * INNER, HIDDEN],
    [HIDDEN, INNER],
  ].map(([columns, depth]) => {
    const blocks = [EXPERTS, columns, depth / 16];
    const [codes, scales, zeros] = [
      rng.tensor('uint8', [EXPERTS, columns, depth]),
      rng.f32(blocks, { min: 1e-3, max: 2e-3 }),
      rng.tensor('uint8', blocks),
    ];
    const floats = f32((at) => (codes.data[at] - zeros.data[at >> 4]) * scales.data[at >> 4], codes.dims);
    return { codes, scales, zeros, floats };
  });
  const tokens = routed('float32', [4]);
  const attributes = { k: 2, ...SWIGLU, normalize_routing_weights: 1 };
  const expected = await expectNodeMatches(
    'com.microsoft.MoE',
    [...tokens, layers[0].floats, null, layers[1].floats],
    attributes,
    options,
  );
  const inputs = [
    ...tokens,
    ...layers.flatMap(({ codes, scales }) => [codes, scales, null]),
    null,
    null,
    null,
    ...layers.map(({ zeros }) => zeros),
  ];
  await expectNodeMatches(
    'com.microsoft.QMoE',
    inputs,
    { ...attributes, expert_weight_bits: 8, block_size: 16 },
    { expected },
  );
});

test('MoE refuses what it lacks, and weights that do not fit', async () => {
  const inputs = floatInputs('float32', [2], {});
  await expectNodeFails('com.microsoft.MoE', inputs, { use_sparse_mixer: 1 }, 'UNSUPPORTED', /sparse_mixer/);
  await expectNodeFails(
    'com.microsoft.MoE',
    inputs,
    SWIGLU,
    ['INVALID_INPUT', 'INVALID_MODEL'],
    /cannot be multiplied/,
  );
});
