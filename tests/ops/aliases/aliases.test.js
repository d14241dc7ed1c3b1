import {
  expectNodeFails,
  expectNodeMatches,
  f32,
  floats,
  i32,
  i64,
  random,
  tensor,
  weight,
} from '../../support/index.js';

const rng = random(17);
const image = () => rng.f32([2, 3, 5, 6]);
const MS = 'com.microsoft.';

test.each([
  ['Affine', { alpha: 2, beta: -1 }],
  ['Scale', { scale: 0.3 }],
  ['ScaledTanh', { alpha: 2, beta: 0.7 }],
  ['ParametricSoftplus', { alpha: 2, beta: 0.7 }],
  ['ImageScaler', { scale: 0.25, bias: [0.1, 0.2, 0.3] }],
  ['Crop', { border: [1, 2, 3, 0] }],
  ['Crop', { border: [1, 2, 0, 0], scale: { attributeFields: { type: 'INTS', ints: [2, 4] } } }],
])('the experimental %s with %j', (op, attributes) =>
  expectNodeMatches(op, [image()], attributes, { opset: 8 }),
);

test('the experimental DynamicSlice', () =>
  expectNodeMatches('DynamicSlice', [image(), i64([1, -4]), i64([9, -1]), i64([1, 3])], {}, { opset: 9 }));

test.each([
  ['Relu', {}],
  ['Sigmoid', {}],
  ['Tanh', {}],
  ['Softplus', {}],
  ['Softsign', {}],
  ['LeakyRelu', { activation_alpha: 0.3 }],
  ['Elu', { activation_alpha: 0.3 }],
  ['ThresholdedRelu', { activation_alpha: 0.3 }],
  ['Selu', { activation_alpha: 1.3, activation_gamma: 0.9 }],
  ['HardSigmoid', { activation_alpha: 0.3, activation_beta: 0.4 }],
  ['ScaledTanh', { activation_alpha: 0.3, activation_beta: 0.4 }],
])('FusedGemm with %s', (activation, parameters) =>
  expectNodeMatches(`${MS}FusedGemm`, [rng.f32([5, 9]), weight(rng.f32([7, 9])), weight(rng.f32([7]))], {
    transB: 1,
    alpha: 0.5,
    beta: 2,
    activation,
    ...parameters,
  }),
);

test('FusedConv with HardSwish', () =>
  expectNodeMatches(`${MS}FusedConv`, [image(), weight(rng.f32([4, 3, 3, 3], { min: -2, max: 2 }))], {
    activation: 'HardSwish',
    activation_params: floats([1 / 6, 0.5]),
  }));

test.each(['sqeuclidean', 'euclidean'])('CDist, %s', async (metric) => {
  for (const type of ['float32', 'float64'])
    await expectNodeMatches(`${MS}CDist`, [rng.tensor(type, [4, 6]), weight(rng.tensor(type, [11, 6]))], {
      metric,
    });
});

test('what is unknown to an alias is refused', async () => {
  const matrices = [rng.f32([2, 2]), rng.f32([2, 2])];
  await expectNodeFails(`${MS}CDist`, matrices, { metric: 'cosine' }, 'UNSUPPORTED', /cosine/);
  await expectNodeFails(`${MS}FusedGemm`, matrices, { activation: 'Shape' }, 'UNSUPPORTED', /Shape/);
});

test.each(
  [
    ['ExpandDims', [image(), i32(-2)]],
    ['GatherND', [image(), i32([1, 2, 0, 1], [2, 2])]],
    ['GridSample', [image(), rng.f32([2, 4, 3, 2])], { mode: 'bicubic', align_corners: 1 }],
    ['GridSample', [image(), rng.f32([2, 4, 3, 2])]],
    ['MatMulInteger16', [rng.tensor('int16', [3, 4]), rng.tensor('int16', [4, 5])]],
    ['Pad', [rng.f32([2, 3]), i64([1, 0, 2, 1], [1, 4]), f32([7])]],
    ['Range', [i32(2), i32(7)]],
    ['TransposeMatMul', [rng.f32([2, 4, 3]), rng.f32([4, 5])], { transA: 1, alpha: 0.5 }],
    ['Trilu', [image(), i64(1)], { upper: 0 }],
  ].map(([op, inputs, attributes = {}]) => [op, inputs, attributes]),
)("onnxruntime's %s", (op, inputs, attributes) => expectNodeMatches(MS + op, inputs, attributes));

test.each([
  ['GatedAdd', [image(), image(), rng.f32([2, 3, 5, 1])], {}],
  ['GatedRMSNorm', [image(), rng.f32([3]), image()], {}],
  ['GatedRMSNorm', [image(), rng.f32([6]), image()], { activation: 'sigmoid', epsilon: 0.1 }],
  ['ScaledSiLU', [image()], { alpha: 2 }],
  ['ScaledSiLU', [image(), f32(0.3)], {}],
  ['LinearAttentionGate', [rng.f32([2, 3, 4]), rng.f32([4]), rng.f32([4]), rng.f32([2, 3, 4])], {}],
])("the language models' %s", (op, inputs, attributes) =>
  expectNodeMatches(MS + op, inputs, attributes, {
    reference: { python: 'onnxruntime' },
    outputs: inputs.length === 4 ? 2 : 1,
  }),
);

test('GatedAdd projects its gate', () =>
  expectNodeMatches(
    `${MS}GatedAdd`,
    [f32([1, 2], [1, 2]), f32([4, 8], [1, 2]), f32([2, 1], [1, 2]), f32([Math.log(3), -Math.log(3)], [2, 1])],
    {},
    { expected: [f32([4, 8], [1, 2])] },
  ));

describe.each(['uint8', 'int8'])('channels-last %s', (type) => {
  const codes = (dims) => rng.tensor(type, dims);
  const quantization = (scale) => [weight(f32(scale)), weight(tensor(type, 3))];
  const ONE_STEP = { integerTolerance: 1 };

  test.each([[[2, 9, 5]], [[2, 6, 7, 19]], [[1, 4, 5, 6, 3]]])('pools over %j', async (dims) => {
    const window = { kernel_shape: dims.slice(2).fill(3), strides: dims.slice(2).fill(2) };
    const inputs = [codes(dims), ...quantization(0.02), ...quantization(0.015)];
    await expectNodeMatches(`${MS}NhwcMaxPool`, [codes(dims)], window);
    await expectNodeMatches(`${MS}QLinearAveragePool`, inputs, { ...window, channels_last: 1 }, ONE_STEP);
    await expectNodeMatches(`${MS}QLinearGlobalAveragePool`, inputs, { channels_last: 1 }, ONE_STEP);
  });

  test.each([0, 1])('QLinearConv with channels_last %i', (last) => {
    const filters = weight(rng.tensor(type, [5, 4, 3, 3], { min: 0, max: 60 }));
    const inputs = [
      codes([2, 4, 6, 4]),
      ...quantization(0.02),
      filters,
      ...quantization(0.01),
      ...quantization(0.3),
      weight(rng.tensor('int32', [5])),
    ];
    return expectNodeMatches(
      `${MS}QLinearConv`,
      inputs,
      { channels_last: last, pads: [1, 0, 1, 2] },
      ONE_STEP,
    );
  });
});

describe('QAttention', () => {
  const inputs = (type, scales, mask, past) => [
    rng.tensor('uint8', [2, 3, 8]),
    weight(rng.tensor(type, [8, 24], { min: 0, max: 60 })),
    weight(rng.f32([24])),
    f32(0.01),
    weight(rng.f32(scales, { min: 0.002, max: 0.01 })),
    mask,
    tensor('uint8', 120),
    weight(tensor(type, 30, scales)),
    past,
  ];

  test('with a padding mask', () =>
    expectNodeMatches(`${MS}QAttention`, inputs('uint8', [], i32([1, 1, 1, 1, 1, 0], [2, 3])), {
      num_heads: 2,
    }));

  test('with a scale for each column, and lengths', () =>
    expectNodeMatches(`${MS}QAttention`, inputs('int8', [24], i32([3, 2])), { num_heads: 2 }));

  test('causal, with a past', () =>
    expectNodeMatches(
      `${MS}QAttention`,
      inputs('int8', [], null, rng.f32([2, 2, 2, 5, 4])),
      { num_heads: 2, unidirectional: 1 },
      { outputs: 2 },
    ));
});

test.each([true, false])('QEmbedLayerNormalization, with segments and a mask: %s', (isFull) => {
  const ifFull = (input) => (isFull ? input : null);
  const five = (make) =>
    [0, 1, 2, 3, 4].map((at) => (at === 2 ? ifFull(weight(make(at))) : weight(make(at))));
  const ids = (max) => rng.tensor('int32', [2, 3], { min: 0, max });
  const inputs = [
    ids(5),
    ifFull(ids(1)),
    ...five((at) => rng.tensor('uint8', [[6, 8], [4, 8], [2, 8], [8], [8]][at])),
    ifFull(i32([1, 1, 1, 1, 0, 0], [2, 3])),
    ...five(() => rng.f32([], { min: 0.005, max: 0.02 })),
    ...five(() => rng.tensor('uint8', [])),
  ];
  return expectNodeMatches(`${MS}QEmbedLayerNormalization`, inputs, { epsilon: 1e-5 }, { outputs: 2 });
});
