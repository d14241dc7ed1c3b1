// Each operator that can be computed in parts, in a heap that has no room for its large input or output. The layers of
// ordinary networks are also covered by graph/parts.test.js.
import { createRuntime, estimateMemory } from 'plateau-onnx';
import { network } from '../../models/networks.js';
import {
  checkedRun,
  expectClose,
  f32,
  i32,
  i64,
  random,
  sizeOf,
  tensor,
  typeCode,
} from '../../support/index.js';

const rng = random(1);
const MIB = 2 ** 20;

/** An input that the graph makes from one number for each row of `axis`. Its values are from 0 to `most`. */
const grown = (dims, axis = 0, type = 'float32', most = 1) => ({ grown: { dims, axis, type, most } });

/** The operator between steps that grow its inputs and that shrink each row of its output's `axis` to a number. */
function around(op, inputs, attributes, axis, rank) {
  const { add, finish } = network(1);
  const feeds = {};
  const names = inputs.map((input, index) => {
    if (typeof input === 'function') return input(add);
    if (!input.grown) return input;
    const { dims, axis: cut, type, most } = input.grown;
    feeds[`x${index}`] = rng.f32(
      dims.map((dim, each) => (each === cut ? dim : 1)),
      { min: -9, max: 9 },
    );
    const waves = add('Sin', add('Mul', [`x${index}`, rng.f32(dims.with(cut, 1))]));
    return add('Cast', add('Mul', [add('Abs', waves), f32(most)]), { to: typeCode(type) });
  });
  const result = add('Cast', add(op, names, attributes), { to: typeCode('float32') });
  const others = Array.from({ length: rank }, (_, each) => each).filter((each) => each !== axis);
  return { feeds, bytes: finish(feeds, { y: add('ReduceL1', [result, i64(others)]) }, { '': 24 }) };
}

async function runIn(heapBytes, bytes, feeds) {
  const runtime = await createRuntime({ heapBytes });
  const { y } = checkedRun(await runtime.load(bytes), feeds);
  runtime.dispose();
  return y;
}

const IMAGE = [1, 16, 512, 128];
const BATCH = [64, 16, 32, 32];
const TOKENS = [1, 8192, 128];
const TEXTS = [128, 64, 128];
const HEADS = [128, 4, 64, 32];
const vector = (size) => rng.f32([size], { min: 0.5 });
const codes = (dims) => rng.tensor('int8', dims);
const byte = (value) => tensor('uint8', value);
const ids = (dims, type = 'int64') => grown(dims, 0, type, 49);
const window = { kernel_shape: [3, 3], pads: [1, 1, 1, 1] };

// The operator, its inputs and attributes, and the axis and the rank of its output.
const CASES = [
  ['Clip', [grown(IMAGE, 2), f32(0.2), f32(0.7)], {}, 2, 4],
  ['Max', [grown(IMAGE, 2), grown(IMAGE, 2), rng.f32([512, 1])], {}, 2, 4],
  ['Where', [grown(IMAGE, 3, 'bool'), grown(IMAGE, 3), f32(2)], {}, 3, 4],
  ['Expand', [grown([4096, 1]), i64([4, 1, 64])], {}, 1, 3],
  [
    'Mul',
    [
      grown([4096, 1]),
      (add) => add('ConstantOfShape', add('Mul', [add('Shape', 'x0'), i64([1, 256])]), { value: f32([3]) }),
    ],
    {},
    0,
    2,
  ],
  ['Flatten', [grown(BATCH)], { axis: 2 }, 0, 2],
  ['Reshape', [grown([8192, 128]), i64([-1, 8, 128])], {}, 0, 3],
  ['SpaceToDepth', [grown(IMAGE, 2)], { blocksize: 4 }, 2, 4],
  ['Split', [grown(IMAGE, 2)], { axis: 1, num_outputs: 1 }, 2, 4],
  ['Gather', [grown(IMAGE, 2), i64([3, 1, 3, 0], [2, 2])], { axis: 1 }, 3, 5],
  ['Gather', [rng.f32([50, 128]), ids([128, 64])], {}, 0, 3],
  ['Pad', [grown(IMAGE, 2), i64([0, 0, 70, 0, 0, 0, -9, 1]), f32(3)], {}, 2, 4],
  ['Conv', [grown([1, 4, 256, 32, 32], 2), rng.f32([4, 4, 3, 3, 3])], { strides: [2, 1, 1] }, 2, 5],
  [
    'ConvTranspose',
    [grown(IMAGE, 2), rng.f32([16, 1, 3, 3])],
    { group: 16, auto_pad: 'SAME_UPPER', strides: [2, 1] },
    2,
    4,
  ],
  ['ConvInteger', [grown([1, 16, 1024, 64], 2, 'uint8', 255), codes([16, 16, 3, 3]), byte(7)], window, 2, 4],
  [
    'ConvInteger',
    [grown([1, 16, 1024, 64], 2, 'uint8', 255), codes([16, 1, 3, 3]), byte(7)],
    { ...window, group: 16 },
    2,
    4,
  ],
  ['MatMulInteger', [grown(TOKENS, 1, 'uint8', 255), codes([128, 128]), byte(7)], {}, 1, 3],
  ['MatMul', [grown(HEADS), grown([128, 1, 32, 32])], {}, 0, 4],
  ['Gemm', [grown([128, 8192], 1), rng.f32([128, 64]), grown([8192, 64])], { transA: 1 }, 0, 2],
  [
    'com.microsoft.MatMulNBits',
    [grown(TOKENS, 1), rng.tensor('uint8', [64, 4, 16]), vector(256)],
    { K: 128, N: 64, bits: 4, block_size: 32, accuracy_level: 4 },
    1,
    3,
  ],
  ['QuantizeLinear', [grown(IMAGE, 2), vector(16), rng.tensor('uint8', [16])], {}, 2, 4],
  ['DequantizeLinear', [grown(IMAGE, 2, 'uint8', 255), f32(0.1), byte(7)], {}, 2, 4],
  ['ArgMax', [grown(IMAGE, 2)], { axis: 1, keepdims: 0 }, 1, 3],
  ['CumSum', [grown(TOKENS, 1), i64(2)], {}, 1, 3],
  ['GlobalMaxPool', [grown(BATCH)], {}, 0, 4],
  ['InstanceNormalization', [grown(BATCH), vector(16), vector(16)], {}, 0, 4],
  ['LpNormalization', [grown(IMAGE, 2)], { axis: 1 }, 2, 4],
  ['LRN', [grown(IMAGE, 2)], { size: 3 }, 2, 4],
  ['RMSNormalization', [grown(TOKENS, 1), vector(128)], {}, 1, 3],
  ['com.microsoft.SkipLayerNormalization', [grown(TEXTS), rng.f32([64, 128]), vector(128)], {}, 0, 3],
  [
    'com.microsoft.EmbedLayerNormalization',
    [ids([128, 64], 'int32'), '', rng.f32([50, 128]), rng.f32([64, 128]), '', vector(128), vector(128)],
    {},
    0,
    3,
  ],
  ['Attention', [grown(HEADS), grown(HEADS), grown(HEADS), grown([128, 1, 1, 64])], { is_causal: 1 }, 0, 4],
  [
    'com.microsoft.MultiHeadAttention',
    [grown(TEXTS), grown(TEXTS), grown(TEXTS), '', i32((item) => 1 + (item % 64), [128])],
    { num_heads: 4 },
    0,
    3,
  ],
  [
    'com.microsoft.Attention',
    [grown(TEXTS), rng.f32([128, 96]), vector(96), grown([128, 64], 0, 'int32', 3)],
    { num_heads: 4 },
    0,
    3,
  ],
  ['RotaryEmbedding', [grown(HEADS), rng.f32([50, 16]), rng.f32([50, 16]), ids([128, 64])], {}, 0, 4],
  ['GRU', [grown([32, 1024, 32], 1), rng.f32([1, 24, 32]), rng.f32([1, 24, 8])], { hidden_size: 8 }, 2, 4],
];

test.each(CASES)('%s in parts (case %#)', async (op, inputs, attributes, axis, rank) => {
  const { bytes, feeds } = around(op, inputs, attributes, axis, rank);
  const { heapBytes, minHeapBytes, runBytes } = await estimateMemory(bytes);
  expect(runBytes).toBeGreaterThanOrEqual(4 * MIB);
  expect(runBytes - (heapBytes - minHeapBytes)).toBeLessThan(2 * MIB);
  const whole = await runIn(heapBytes, bytes, feeds);
  expect(new Set(whole.data).size).toBeGreaterThan(sizeOf(whole.dims) / 64);
  expectClose(await runIn(minHeapBytes, bytes, feeds), whole, { rtol: 1e-5, atol: 0 });
});

// Here a row of the output needs every row of an input, though the shapes would let it be cut.
test.each([
  ['Softmax', [grown([1024, 1024])], { axis: 0 }],
  ['CumSum', [grown([1024, 1024]), i64(0)], {}],
  ['Slice', [grown([1024, 1024]), i64([-1]), i64([-2000]), i64([0]), i64([-1])], {}],
  ['Pad', [grown([1024, 1024]), i64([2, 0, 2, 0])], { mode: 'wrap' }],
  ['LayerNormalization', [grown([1024, 1024]), f32([2])], { axis: 0 }],
  ['LpNormalization', [grown([1024, 1024])], { axis: 0 }],
  ['MatMul', [rng.f32([1024, 1024]), grown([1024, 1024])], {}],
])('%s is not cut along an axis that it mixes', async (op, inputs, attributes) => {
  const { bytes, feeds } = around(op, inputs, attributes, 0, 2);
  const { heapBytes, minHeapBytes } = await estimateMemory(bytes);
  expectClose(await runIn(minHeapBytes, bytes, feeds), await runIn(heapBytes, bytes, feeds), {
    rtol: 1e-5,
    atol: 0,
  });
});
