// One operator each, at sizes that real models use. Inputs are in ONNX's order and so are outputs, so a
// row's time includes any change of layout.
import { f32, floats, i64, random, typeCode, weight } from '../../tests/support/index.js';

const rng = random(1);
const x = (...dims) => rng.f32(dims);
const w = (...dims) => weight(x(...dims));
const positive = (...dims) => rng.f32(dims, { min: 0.1, max: 2 });
const ints = (values) => weight(i64(values));
const indices = (size, ...dims) => rng.tensor('int64', dims, { min: 0, max: size - 1 });
const bytes = (...dims) => rng.tensor('uint8', dims, { min: 0, max: 255 });
const halves = (...dims) => rng.tensor('float16', dims);
const flags = (...dims) => rng.tensor('bool', dims);
const scales = (...values) => [null, weight(f32(values))];
const pads = (size, axes = 2) => Array(2 * axes).fill(size);
const window = (size, stride, pad) => ({
  kernel_shape: [size, size],
  strides: [stride, stride],
  pads: pads(pad),
});
const boxes = (count, size) =>
  f32((at) => (rng.int(0, size / 2) + (at % 4 < 2 ? 0 : size / 2 - 1)) * 1.01, [count, 4]);
const whole = (type, ...dims) => rng.tensor(type, dims, { min: 1, max: 100 });
const upTo = (count) => Array.from({ length: count }, (_, index) => index);
const machine = (kernel, vectors, features) => ({
  kernel_type: kernel,
  kernel_params: floats([0.1, 1, 3]),
  support_vectors: x(vectors * features).data,
});

/** The attributes of full trees over 32 features, whose leaves vote for every target. */
function forest(prefix, trees, depth, targets) {
  const lists = {};
  const append = (fields) =>
    Object.entries(fields).forEach(([name, value]) => (lists[name] ??= []).push(value));
  for (const tree of upTo(trees)) {
    for (const id of upTo(2 ** (depth + 1) - 1)) {
      const isLeaf = id >= 2 ** depth - 1;
      append({
        nodes_treeids: tree,
        nodes_nodeids: id,
        nodes_modes: isLeaf ? 'LEAF' : 'BRANCH_LEQ',
        nodes_featureids: rng.int(0, 31),
        nodes_values: rng.float(-0.5, 0.5),
        nodes_truenodeids: isLeaf ? 0 : 2 * id + 1,
        nodes_falsenodeids: isLeaf ? 0 : 2 * id + 2,
      });
      for (const target of upTo(isLeaf ? targets : 0)) {
        append({
          [`${prefix}_treeids`]: tree,
          [`${prefix}_nodeids`]: id,
          [`${prefix}_ids`]: target,
          [`${prefix}_weights`]: rng.float(),
        });
      }
    }
  }
  return lists;
}

const scale = weight(f32(0.02));
const zero = weight(rng.tensor('uint8', [], { min: 128, max: 128 }));

/** By family: [operator, what it is given, a function that makes its inputs, attributes, options]. */
const FAMILIES = {
  convolution: [
    ['Conv', '3x3, 64 to 64, 56x56', () => [x(1, 64, 56, 56), w(64, 64, 3, 3), w(64)], { pads: pads(1) }],
    ['Conv', '1x1, 256 to 64, 56x56', () => [x(1, 256, 56, 56), w(64, 256, 1, 1)]],
    ['Conv', '7x7, stride 2, 3 to 64, 224x224', () => [x(1, 3, 224, 224), w(64, 3, 7, 7)], window(7, 2, 3)],
    [
      'Conv',
      '3x3 depthwise, 144, 56x56',
      () => [x(1, 144, 56, 56), w(144, 1, 3, 3)],
      { group: 144, pads: pads(1) },
    ],
    [
      'QLinearConv',
      '3x3 depthwise, 144, 56x56',
      () => [
        bytes(1, 144, 56, 56),
        scale,
        zero,
        weight(bytes(144, 1, 3, 3)),
        scale,
        zero,
        weight(f32(0.25)),
        zero,
      ],
      { group: 144, pads: pads(1) },
    ],
    [
      'Conv',
      '7x7 depthwise, 96, 56x56',
      () => [x(1, 96, 56, 56), w(96, 1, 7, 7)],
      { group: 96, pads: pads(3) },
    ],
    [
      'Conv',
      '3x3, 128 in 32 groups, 56x56',
      () => [x(1, 128, 56, 56), w(128, 4, 3, 3)],
      { group: 32, pads: pads(1) },
    ],
    [
      'Conv',
      '3x3, 256 in 32 groups, 28x28',
      () => [x(1, 256, 28, 28), w(256, 8, 3, 3)],
      { group: 32, pads: pads(1) },
    ],
    [
      'Conv',
      '3x3, 64 to 128 in 64 groups, 56x56',
      () => [x(1, 64, 56, 56), w(128, 1, 3, 3)],
      { group: 64, pads: pads(1) },
    ],
    [
      'Conv',
      '3x3, 64 in 32 groups, 56x56',
      () => [x(1, 64, 56, 56), w(64, 2, 3, 3)],
      { group: 32, pads: pads(1) },
    ],
    ['Conv', '7 wide, 32 to 1, 60,000', () => [x(1, 32, 60000), w(1, 32, 7)], { pads: pads(3, 1) }],
    ['Conv', '3x3, 64 to 3, 128x128', () => [x(1, 64, 128, 128), w(3, 64, 3, 3)], { pads: pads(1) }],
    ['Conv', '1x1, 64 to 1, 160x160', () => [x(1, 64, 160, 160), w(1, 64, 1, 1)]],
    ['Conv', '1x1, 64 to 6, 80x80', () => [x(1, 64, 80, 80), w(6, 64, 1, 1)]],
    ['Conv', '21x21, 1 to 1, 128x128', () => [x(1, 1, 128, 128), w(1, 1, 21, 21)]],
    ['Conv', '5x5, 1 to 1, 512x512', () => [x(1, 1, 512, 512), w(1, 1, 5, 5)], { pads: pads(2) }],
    [
      'Conv',
      '5x5 depthwise, 3, 256x256',
      () => [x(1, 3, 256, 256), w(3, 1, 5, 5)],
      { group: 3, pads: pads(2) },
    ],
    [
      'Conv',
      '3 wide, dilated, 128 to 128, 2,000',
      () => [x(1, 128, 2000), w(128, 128, 3)],
      { dilations: [3], pads: pads(3, 1) },
    ],
    [
      'Conv',
      '3x3x3, 16 to 16, 16x32x32',
      () => [x(1, 16, 16, 32, 32), w(16, 16, 3, 3, 3)],
      { pads: pads(1, 3) },
    ],
    ['ConvTranspose', '2x2, 24 to 1, 320x320', () => [x(1, 24, 320, 320), w(24, 1, 2, 2)], window(2, 2, 0)],
    [
      'ConvTranspose',
      '512 wide, stride 128, 514 to 1, 200',
      () => [x(1, 514, 200), w(514, 1, 512)],
      { strides: [128] },
    ],
    [
      'DeformConv',
      '3x3, 32 to 32, 40x40',
      () => [x(1, 32, 40, 40), w(32, 32, 3, 3), x(1, 18, 40, 40)],
      { pads: pads(1) },
    ],
    ['Conv', '3x3, stride 2, 3 to 32, 320x320', () => [x(1, 3, 320, 320), w(32, 3, 3, 3)], window(3, 2, 1)],
    ['ConvTranspose', '4x4, 32 to 3, 128x128', () => [x(1, 32, 128, 128), w(32, 3, 4, 4)], window(4, 2, 1)],
    ['ConvTranspose', '4x4, 64 to 1, 64x64', () => [x(1, 64, 64, 64), w(64, 1, 4, 4)], window(4, 2, 1)],
    [
      'ConvTranspose',
      '9x9, stride 3, 56 to 1, 48x48',
      () => [x(1, 56, 48, 48), w(56, 1, 9, 9)],
      window(9, 3, 4),
    ],
    ['ConvTranspose', '2x2, 128 to 64, 40x40', () => [x(1, 128, 40, 40), w(128, 64, 2, 2)], window(2, 2, 0)],
    [
      'ConvTranspose',
      '4x4 depthwise, 64, 64x64',
      () => [x(1, 64, 64, 64), w(64, 1, 4, 4)],
      { ...window(4, 2, 1), group: 64 },
    ],
    [
      'ConvTranspose',
      '16 wide, 256 to 128, 200',
      () => [x(1, 256, 200), w(256, 128, 16)],
      { strides: [8], pads: [4, 4] },
    ],
    ['Col2Im', '3x3, 32x56x56', () => [x(1, 288, 3136), ints([56, 56]), ints([3, 3])], { pads: pads(1) }],
  ],
  pooling: [
    ['AveragePool', '3x3, padded, 64x112x112', () => [x(1, 64, 112, 112)], window(3, 1, 1)],
    ['AveragePool', '2x2, stride 2, 128x56x56', () => [x(1, 128, 56, 56)], window(2, 2, 0)],
    [
      'AveragePool',
      '4 wide, stride 2, 64x8,000',
      () => [x(1, 64, 8000)],
      { kernel_shape: [4], strides: [2] },
    ],
    ['MaxPool', '3x3, stride 2, 64x112x112', () => [x(1, 64, 112, 112)], window(3, 2, 1)],
    ['MaxPool', '5x5, padded, 256x20x20', () => [x(1, 256, 20, 20)], window(5, 1, 2)],
    ['MaxPool', '2x2 with indices, 64x112x112', () => [x(1, 64, 112, 112)], window(2, 2, 0), { outputs: 2 }],
    ['MaxPool', '13x13, padded, 256x20x20', () => [x(1, 256, 20, 20)], window(13, 1, 6)],
    [
      'MaxPool',
      '2x2x2, 16x16x32x32',
      () => [x(1, 16, 16, 32, 32)],
      { kernel_shape: [2, 2, 2], strides: [2, 2, 2] },
    ],
    ['AveragePool', '8x8, stride 8, 64x64x64', () => [x(1, 64, 64, 64)], window(8, 8, 0)],
    ['AveragePool', '7x7, 2048x7x7', () => [x(1, 2048, 7, 7)], window(7, 1, 0)],
    ['LpPool', '3x3, 64x56x56', () => [x(1, 64, 56, 56)], window(3, 2, 0)],
    ['GlobalAveragePool', '1280x7x7', () => [x(4, 1280, 7, 7)]],
    ['GlobalMaxPool', '64x56x56', () => [x(1, 64, 56, 56)]],
  ],
  products: [
    ['MatMul', '128x384 by 384x1536 weights', () => [x(128, 384), w(384, 1536)]],
    ['MatMul', '12x128x64 by 12x64x128', () => [x(12, 128, 64), x(12, 64, 128)]],
    ['Gemm', '1x1280 by 1000x1280 weights', () => [x(1, 1280), w(1000, 1280), w(1000)], { transB: 1 }],
    ['MatMul', '1x768 by 768x3072', () => [x(1, 768), x(768, 3072)]],
    ['MatMul', '2x768 by 768x3072 weights', () => [x(2, 768), w(768, 3072)]],
    ['MatMul', 'float16, 1x1024 by 1024x4096 weights', () => [halves(1, 1024), weight(halves(1024, 4096))]],
    ['MatMul', '5,000 of 4x4', () => [x(5000, 4, 4), x(5000, 4, 4)]],
    ['MatMul', 'float64, 128x256 by 256x256', () => [whole('float64', 128, 256), whole('float64', 256, 256)]],
    ['MatMul', 'int32, two of 128x128', () => [whole('int32', 128, 128), whole('int32', 128, 128)]],
    ['MatMulInteger', '12x128x64 by 12x64x128', () => [bytes(12, 128, 64), bytes(12, 64, 128), zero, zero]],
    ['Einsum', 'bqc,bchw->bqhw', () => [x(1, 100, 64), x(1, 64, 40, 40)], { equation: 'bqc,bchw->bqhw' }],
    ['MatMulInteger', '128x384 by 384x384', () => [bytes(128, 384), weight(bytes(384, 384)), zero, zero]],
    ['Det', '1,000 of 4x4', () => [x(1000, 4, 4)]],
    [
      'LSTM',
      '100 steps of 128',
      () => [x(100, 1, 128), w(1, 512, 128), weight(rng.f32([1, 512, 128], { min: -0.1, max: 0.1 }))],
      { hidden_size: 128 },
    ],
    [
      'GRU',
      '100 steps of 128',
      () => [x(100, 1, 128), w(1, 384, 128), weight(rng.f32([1, 384, 128], { min: -0.1, max: 0.1 }))],
      { hidden_size: 128 },
    ],
    ['Attention', '12 heads, 256 tokens', () => [0, 1, 2].map(() => x(1, 12, 256, 64)), {}, { opset: 23 }],
  ],
  elementwise: [
    ['Add', '64x112x112 and a bias', () => [x(1, 64, 112, 112), w(64, 1, 1)]],
    ['Mul', 'two of 256x1536', () => [x(256, 1536), x(256, 1536)]],
    ['Div', '256x1536 by a column', () => [x(256, 1536), positive(256, 1)]],
    ['Pow', '256x1536 to 1.5', () => [positive(256, 1536), weight(f32(1.5))]],
    ...['Relu', 'Sigmoid', 'Tanh', 'Erf', 'Gelu', 'Exp', 'Sin', 'Softplus', 'Elu', 'Floor'].map((op) => [
      op,
      '256x1536',
      () => [x(256, 1536)],
    ]),
    ...['Log', 'Sqrt'].map((op) => [op, '256x1536', () => [positive(256, 1536)]]),
    ...['Tan', 'Asin', 'Sinh', 'Atanh', 'Celu', 'Sign', 'IsInf'].map((op) => [
      op,
      '128x1024',
      () => [x(128, 1024)],
    ]),
    ['Mod', 'two of 128x1024', () => [x(128, 1024), positive(128, 1024)], { fmod: 1 }],
    ['Equal', 'int64, two of 128x1024', () => [whole('int64', 128, 1024), whole('int64', 128, 1024)]],
    ['com.microsoft.QLinearSigmoid', '64x56x56', () => [bytes(1, 64, 56, 56), scale, zero, scale, zero]],
    ['Not', '512x512', () => [flags(512, 512)]],
    ['Cast', 'floats to bytes, 3x256x256', () => [whole('float32', 3, 256, 256)], { to: typeCode('uint8') }],
    ['PRelu', '64x112x112', () => [x(1, 64, 112, 112), w(64, 1, 1)]],
    ['Greater', 'two of 256x1536', () => [x(256, 1536), x(256, 1536)]],
    ['Where', '12x256x256 by a mask', () => [flags(256, 256), x(12, 256, 256), weight(f32(-1))]],
    ['Cast', 'bytes to floats, 3x640x640', () => [bytes(3, 640, 640)], { to: typeCode('float32') }],
    ['QuantizeLinear', '256x1536', () => [x(256, 1536), scale, zero]],
    ['DequantizeLinear', '256x1536', () => [bytes(256, 1536), scale, zero]],
    ['DynamicQuantizeLinear', '256x1536', () => [x(256, 1536)], {}, { outputs: 3 }],
  ],
  normalization: [
    ['Softmax', '12x256x256', () => [x(12, 256, 256)]],
    ['Softmax', 'over 21 channels of 128x128', () => [x(1, 21, 128, 128)], { axis: 1 }],
    ['LogSoftmax', '8x50,000', () => [x(8, 50000)]],
    ['LayerNormalization', '512x768', () => [x(512, 768), w(768), w(768)]],
    [
      'BatchNormalization',
      '64x112x112',
      () => [x(1, 64, 112, 112), w(64), w(64), w(64), weight(positive(64))],
    ],
    ['InstanceNormalization', '64x112x112', () => [x(1, 64, 112, 112), w(64), w(64)]],
    ['GroupNormalization', '320x32x32', () => [x(1, 320, 32, 32), w(320), w(320)], { num_groups: 32 }],
    ['LpNormalization', '512x768', () => [x(512, 768)]],
    ['LRN', '96x55x55', () => [x(1, 96, 55, 55)], { size: 5 }],
  ],
  reduction: [
    ['ReduceMean', 'rows of 512x768', () => [x(512, 768), ints([1])]],
    ['ReduceSum', 'columns of 512x768', () => [x(512, 768), ints([0])]],
    ['ReduceSum', 'rows of 100,000x4', () => [x(100000, 4), ints([1])]],
    ['ReduceMax', '80 classes of 8,400', () => [x(1, 80, 8400), ints([1])]],
    ['ReduceLogSumExp', 'rows of 512x768', () => [x(512, 768), ints([1])]],
    ['ReduceLogSumExp', 'columns of 512x768', () => [x(512, 768), ints([0])]],
    ['ReduceSum', 'int32, rows of 128x1024', () => [whole('int32', 128, 1024), ints([1])]],
    ['ArgMax', 'rows of 100,000x2', () => [x(100000, 2)], { axis: 1 }],
    ['ArgMax', 'rows of 8,400x80', () => [x(8400, 80)], { axis: 1 }],
    ['ArgMax', '8x50,000', () => [x(8, 50000)], { axis: 1 }],
    ['ArgMax', 'over 21 channels of 128x128', () => [x(1, 21, 128, 128)], { axis: 1 }],
    ['CumSum', 'rows of 512x768', () => [x(512, 768), weight(i64(1))]],
    ['CumSum', 'columns of 512x768', () => [x(512, 768), weight(i64(0))]],
    ['TopK', '50 of 8x50,000', () => [x(8, 50000), ints([50])], {}, { outputs: 2 }],
    ['TopK', '300 of 24,000', () => [x(1, 24000), ints([300])], {}, { outputs: 2 }],
    ['TopK', '20 of 256x1,024', () => [x(256, 1024), ints([20])], {}, { outputs: 2 }],
    ['TopK', '2 of 4,096x8', () => [x(4096, 8), ints([2])], {}, { outputs: 2 }],
    ['TopK', 'all of 50,000', () => [x(1, 50000), ints([50000])], {}, { outputs: 2 }],
    [
      'NonMaxSuppression',
      '8,400 boxes, 4 classes',
      () => [
        { ...boxes(8400, 640), dims: [1, 8400, 4] },
        x(1, 4, 8400),
        ints([100]),
        weight(f32([0.5])),
        weight(f32([0.8])),
      ],
    ],
    ['Unique', '20,000 of 1,000', () => [indices(1000, 20000)]],
  ],
  movement: [
    ['Transpose', '64x112x112 to channels-last', () => [x(1, 64, 112, 112)], { perm: [0, 2, 3, 1] }],
    ['Transpose', '640x640x3 to planes', () => [x(1, 640, 640, 3)], { perm: [0, 3, 1, 2] }],
    ['Transpose', 'bytes, 512x512x3 to planes', () => [bytes(1, 512, 512, 3)], { perm: [0, 3, 1, 2] }],
    ['Transpose', 'float16, 512x768', () => [halves(512, 768)]],
    ['Transpose', '512x12x64 to heads', () => [x(1, 512, 12, 64)], { perm: [0, 2, 1, 3] }],
    ['Concat', 'channels, two of 128x56x56', () => [x(1, 128, 56, 56), x(1, 128, 56, 56)], { axis: 1 }],
    ['Concat', 'last axis, two of 100,000x2', () => [x(100000, 2), x(100000, 2)], { axis: 1 }],
    ['Split', '256x2304 in three', () => [x(256, 2304)], { axis: 1, num_outputs: 3 }, { outputs: 3 }],
    [
      'Slice',
      'every other pixel of 3x640x640',
      () => [x(1, 3, 640, 640), ints([0, 0]), ints([640, 640]), ints([2, 3]), ints([2, 2])],
    ],
    ['Slice', '256x1536 backwards', () => [x(256, 1536), ints([-1]), ints([-9999]), ints([1]), ints([-1])]],
    ['Pad', 'zeros, 64x112x112', () => [x(1, 64, 112, 112), ints([0, 0, 1, 1, 0, 0, 1, 1])]],
    [
      'Pad',
      'reflected, 64x112x112',
      () => [x(1, 64, 112, 112), ints([0, 0, 3, 3, 0, 0, 3, 3])],
      { mode: 'reflect' },
    ],
    ['Pad', 'zeros, 512x14x14', () => [x(1, 512, 14, 14), ints([0, 0, 1, 1, 0, 0, 1, 1])]],
    ['Tile', '256x64 by 4x6', () => [x(256, 64), ints([4, 6])]],
    ['Expand', '256x1x64 to 12', () => [x(256, 1, 64), ints([256, 12, 64])]],
    ['DepthToSpace', '48x128x128 by 4', () => [x(1, 48, 128, 128)], { blocksize: 4, mode: 'CRD' }],
    ['SpaceToDepth', '3x512x512 by 2', () => [x(1, 3, 512, 512)], { blocksize: 2 }],
    ['Trilu', '512x512', () => [x(512, 512)]],
    ['Gather', '512 rows of 8,000x384', () => [w(8000, 384), indices(8000, 512)]],
    ['Gather', '256 columns of 1,024x512', () => [x(1024, 512), indices(512, 256)], { axis: 1 }],
    [
      'GatherElements',
      '12x256x256 from 12x256x512',
      () => [x(12, 256, 512), indices(512, 12, 256, 256)],
      { axis: 2 },
    ],
    [
      'GatherElements',
      '300x256 from 8,400x256',
      () => [x(1, 8400, 256), indices(8400, 1, 300, 256)],
      { axis: 1 },
    ],
    ['GatherElements', 'one from each of 20,000x8', () => [x(20000, 8), indices(8, 20000, 1)], { axis: 1 }],
    ['GatherND', '50,000 points of 256x256', () => [x(256, 256), indices(256, 50000, 2)]],
    [
      'ScatterElements',
      'adding, 4,096x128',
      () => [x(4096, 128), indices(4096, 4096, 128), x(4096, 128)],
      { reduction: 'add' },
    ],
    [
      'ScatterND',
      'adding, 2,000 rows of 4,096x128',
      () => [x(4096, 128), indices(4096, 2000, 1), x(2000, 128)],
      { reduction: 'add' },
    ],
    ['NonZero', '512x512', () => [flags(512, 512)]],
    ['Compress', 'rows of 8,400x84', () => [x(8400, 84), flags(8400)], { axis: 0 }],
    ['OneHot', '4,096 of 100', () => [indices(100, 4096), weight(i64(100)), weight(f32([0, 1]))]],
  ],
  sampling: [
    [
      'Resize',
      'nearest, 2x, 128x40x40',
      () => [x(1, 128, 40, 40), ...scales(1, 1, 2, 2)],
      { nearest_mode: 'floor', coordinate_transformation_mode: 'asymmetric' },
    ],
    ['Resize', 'linear, 4x, 21x64x64', () => [x(1, 21, 64, 64), ...scales(1, 1, 4, 4)], { mode: 'linear' }],
    ['Resize', 'cubic, 2x, 3x224x224', () => [x(1, 3, 224, 224), ...scales(1, 1, 2, 2)], { mode: 'cubic' }],
    ['GridSample', '8x32x80x80 at 300x12', () => [x(8, 32, 80, 80), x(8, 300, 12, 2)]],
    [
      'GridSample',
      '3x256x256 at 256x256',
      () => [x(1, 3, 256, 256), x(1, 256, 256, 2)],
      { padding_mode: 'border' },
    ],
    ...['nearest', 'cubic'].map((mode) => [
      'GridSample',
      `${mode}, 3x128x128 at 128x128`,
      () => [x(1, 3, 128, 128), x(1, 128, 128, 2)],
      { mode },
    ]),
    [
      'RoiAlign',
      '100 regions of 256x50x50',
      () => [x(1, 256, 50, 50), boxes(100, 50), i64(0, [100])],
      { output_height: 7, output_width: 7, sampling_ratio: 2 },
    ],
    ['AffineGrid', '256x256', () => [x(1, 2, 3), ints([1, 3, 256, 256])]],
  ],
  signal: [
    ['STFT', '400 of 48,000, every 160', () => [x(1, 48000, 1), weight(i64(160)), w(400)]],
    ['DFT', '64 of 1,024', () => [x(64, 1024, 1)]],
  ],
  classical: [
    [
      'ai.onnx.ml.Scaler',
      '10,000x32',
      () => [x(10000, 32)],
      { offset: floats(x(32).data), scale: floats(x(32).data) },
    ],
    ['ai.onnx.ml.Normalizer', '10,000x32', () => [x(10000, 32)], { norm: 'L2' }],
    [
      'ai.onnx.ml.LinearRegressor',
      '2,000x128 to 10',
      () => [x(2000, 128)],
      { coefficients: x(1280).data, targets: 10 },
    ],
    [
      'ai.onnx.ml.SVMRegressor',
      '500x32, 200 vectors',
      () => [x(500, 32)],
      {
        kernel_type: 'RBF',
        kernel_params: floats([0.1, 0, 3]),
        n_supports: 200,
        support_vectors: x(6400).data,
        coefficients: x(200).data,
        rho: floats([0]),
      },
    ],
    [
      'ai.onnx.ml.SVMRegressor',
      'cubic, 500x32, 200 vectors',
      () => [x(500, 32)],
      { ...machine('POLY', 200, 32), n_supports: 200, coefficients: x(200).data, rho: floats([0]) },
    ],
    [
      'ai.onnx.ml.SVMClassifier',
      '200x64, 300 vectors',
      () => [x(200, 64)],
      {
        ...machine('RBF', 300, 64),
        classlabels_ints: upTo(3),
        vectors_per_class: [100, 100, 100],
        coefficients: x(600).data,
        rho: x(3).data,
      },
      { outputs: 2 },
    ],
    [
      'ai.onnx.ml.LinearClassifier',
      '2,000x64 to 10',
      () => [x(2000, 64)],
      {
        coefficients: x(640).data,
        intercepts: x(10).data,
        classlabels_ints: upTo(10),
        post_transform: 'SOFTMAX',
      },
      { outputs: 2 },
    ],
    [
      'ai.onnx.ml.TreeEnsembleRegressor',
      '500x32, 100 trees',
      () => [x(500, 32)],
      { ...forest('target', 100, 6, 1), n_targets: 1 },
    ],
    [
      'ai.onnx.ml.TreeEnsembleClassifier',
      '500x32, 50 trees',
      () => [x(500, 32)],
      { ...forest('class', 50, 8, 3), classlabels_int64s: upTo(3) },
      { outputs: 2 },
    ],
    ['ai.onnx.ml.Binarizer', '4,000x32', () => [x(4000, 32)]],
    [
      'ai.onnx.ml.LabelEncoder',
      '50,000 of 100',
      () => [indices(100, 50000)],
      { keys_int64s: upTo(100), values_int64s: upTo(100).reverse() },
    ],
    ['ai.onnx.ml.OneHotEncoder', '10,000 of 20', () => [indices(20, 10000)], { cats_int64s: upTo(20) }],
  ],
};

export const ROWS = Object.entries(FAMILIES).flatMap(([family, rows]) =>
  rows.map(([op, what, makeInputs, attributes = {}, options]) => ({
    family,
    op,
    title: `${op.split('.').at(-1)}, ${what}`,
    makeInputs,
    attributes,
    options,
  })),
);
