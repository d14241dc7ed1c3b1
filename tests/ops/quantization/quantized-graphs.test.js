// The patterns that quantisers write: their results, and that their weights stay small.
import {
  expectMatchesReference,
  i64,
  importPlateau,
  model,
  node,
  random,
  sharedRuntimes,
  sizeOf,
} from '../../support/index.js';
import { stepsOf } from '../../passes/steps.js';
import { fitsIn } from '../../support/least-heap.js';
import { quantizedValues } from '../quantized-values.js';

const rng = random(46);
const { codes, weights, scales, zeros, middle } = quantizedValues(rng);
const CLOSE = { ofRange: 1e-5 };

/** `op` on x and weights that are dequantised with parameters of the dims `each`. */
function dequantizedWeights(
  op,
  type,
  dims,
  each,
  { granularity, attributes, hasZero = true, rest = {} } = {},
) {
  const parameters = { scale: scales(each), ...(hasZero && { zero: zeros(type, each) }) };
  const inputs = op === 'Gather' ? ['w', 'x'] : ['x', 'w', ...Object.keys(rest)];
  return {
    nodes: [
      node('DequantizeLinear', ['codes', ...Object.keys(parameters)], 'w', granularity),
      node(op, inputs, 'y', attributes),
    ],
    initializers: { codes: codes(type, dims), ...parameters, ...rest },
    outputs: ['y'],
  };
}

/** Sends x through QuantizeLinear and DequantizeLinear first. */
function withQuantizedInput({ nodes, initializers, outputs }, type = 'uint8') {
  const user = nodes.at(-1);
  return {
    nodes: [
      node('QuantizeLinear', ['x', 'xScale', 'xZero'], 'xCodes'),
      node('DequantizeLinear', ['xCodes', 'xScale', 'xZero'], 'xRounded'),
      ...nodes.slice(0, -1),
      { ...user, input: ['xRounded', ...user.input.slice(1)] },
    ],
    initializers: { ...initializers, xScale: scales(), xZero: zeros(type) },
    outputs,
  };
}

function dynamicallyQuantized(op, dims, each, biasDims, attributes) {
  return {
    nodes: [
      node('DynamicQuantizeLinear', 'x', ['xCodes', 'xScale', 'xZero']),
      node(op, ['xCodes', 'codes', 'xZero', 'zero'], 'sums', attributes),
      node('Cast', 'sums', 'reals', { to: 1 }),
      node('Mul', ['xScale', 'scale'], 'bothScales'),
      node('Mul', ['reals', 'bothScales'], 'scaled'),
      node('Add', ['bias', 'scaled'], 'biased'),
      node('Relu', 'biased', 'y'),
    ],
    initializers: {
      codes: weights('int8', dims),
      scale: scales(each),
      zero: middle('int8'),
      bias: rng.f32(biasDims),
    },
    outputs: ['y'],
  };
}

function fourBitProduct(K, N, level = 0) {
  return {
    nodes: [
      node('com.microsoft.MatMulNBits', ['x', 'codes', 'scale'], 'product', {
        K,
        N,
        bits: 4,
        block_size: 32,
        accuracy_level: level,
      }),
      node('Add', ['product', 'bias'], 'biased'),
      node('Tanh', 'biased', 'y'),
    ],
    initializers: { codes: codes('uint8', [N, K / 32, 16]), scale: scales([N, K / 32]), bias: rng.f32([N]) },
    outputs: ['y'],
  };
}

/** An embedding table that is also the last product's weights, as onnxruntime-genai writes it. */
function tiedEmbedding(K, N, { bits = 4, hasZero = false } = {}) {
  const parameters = {
    scale: scales([N, K / 32]),
    ...(hasZero && { zero: zeros('uint8', [N, Math.ceil((K * bits) / 256)]) }),
  };
  const names = Object.keys(parameters);
  return {
    nodes: [
      node('Reshape', ['codes', 'tableShape'], 'table'),
      node('com.microsoft.GatherBlockQuantized', ['table', 'x', ...names], 'rows', { bits, block_size: 32 }),
      node('com.microsoft.MatMulNBits', ['rows', 'codes', ...names], 'y', { K, N, bits, block_size: 32 }),
    ],
    initializers: { codes: codes('uint8', [N, K / 32, 4 * bits]), tableShape: i64([N, -1]), ...parameters },
    outputs: ['y'],
  };
}

const rowsOf = (depth) => [1, 6].map((rows) => ({ x: rng.f32([rows, depth]) }));

describe.each(['int8', 'uint8', 'int4', 'uint4'])('dequantised %s weights', (type) => {
  const [depth, columns] = [141, 131];

  test.each([
    ['one scale', [], {}],
    ['a scale for each column', [columns], { axis: 1 }],
    ['a scale for each row', [depth], { axis: 0 }],
    ['blocks of rows', [5, columns], { axis: 0, block_size: 32 }],
    ['blocks of columns', [depth, 5], { axis: 1, block_size: 32 }],
  ])('with %s', async (_, each, granularity) => {
    for (const hasZero of [true, false]) {
      const graph = (op, more) =>
        dequantizedWeights(op, type, [depth, columns], each, { granularity, hasZero, ...more });
      await expectMatchesReference(graph('MatMul'), rowsOf(depth), CLOSE);
      await expectMatchesReference(withQuantizedInput(graph('MatMul')), rowsOf(depth), CLOSE);
      const gemm = graph('Gemm', {
        attributes: { transB: 1, alpha: 0.5, beta: 2 },
        rest: { c: rng.f32([depth]) },
      });
      await expectMatchesReference(gemm, rowsOf(columns), CLOSE);
      await expectMatchesReference(withQuantizedInput(gemm, 'int8'), rowsOf(columns), CLOSE);
      const gather = graph('Gather', { attributes: { axis: hasZero ? 0 : 1 } });
      await expectMatchesReference(gather, { x: i64([7, -1, 0]) }, CLOSE);
    }
  });

  test('in a convolution', async () => {
    for (const [each, group] of [
      [[], 1],
      [[44], 2],
    ]) {
      const graph = dequantizedWeights('Conv', type, [44, 36, 3, 3], each, {
        granularity: { axis: 0 },
        attributes: { pads: [1, 0, 1, 2], group },
        rest: { bias: rng.f32([44]) },
      });
      const feeds = { x: rng.f32([2, 36 * group, 9, 8]) };
      await expectMatchesReference(graph, feeds, CLOSE);
      await expectMatchesReference(withQuantizedInput(graph), feeds, CLOSE);
    }
  });
});

describe.each(['int4', 'uint4'])('quantizeActivations with dequantised %s weights', (type) => {
  // Whole numbers, with 127 in every block, lose nothing to the rounding.
  const wholeRows = (rows, depth) => {
    const x = rng.f32([rows, depth]);
    x.data.forEach((_, index) => (x.data[index] = (index % depth) % 8 === 0 ? 127 : rng.int(-127, 127)));
    return { x };
  };

  test.each([
    [144, [21], { axis: 1 }],
    [144, [3, 21], { axis: 0, block_size: 48 }],
    [125, [4, 21], { axis: 0, block_size: 32 }],
    [100, [4, 21], { axis: 0, block_size: 32 }],
    [120, [5, 21], { axis: 0, block_size: 24 }],
  ])('at a depth of %i, with scales of %j', async (depth, each, granularity) => {
    for (const hasZero of [true, false]) {
      const graph = dequantizedWeights('MatMul', type, [depth, 21], each, { granularity, hasZero });
      await expectMatchesReference(graph, wholeRows(7, depth), {
        ...CLOSE,
        load: { quantizeActivations: true },
      });
    }
  });
});

test('a convolution from codes to codes', () => {
  const graph = withQuantizedInput(
    dequantizedWeights('Conv', 'int8', [44, 37, 3, 3], [], { rest: { bias: rng.f32([44]) } }),
  );
  graph.nodes.push(node('QuantizeLinear', ['y', 'yScale', 'yZero'], 'yCodes'));
  Object.assign(graph.initializers, { yScale: scales([], 0.3), yZero: middle('uint8') });
  const options = { ...CLOSE, integerTolerance: 1 };
  return expectMatchesReference({ ...graph, outputs: ['yCodes'] }, { x: rng.f32([1, 37, 6, 5]) }, options);
});

test.each([
  ['Conv', [16, 3, 7, 7], {}, [1, 3, 9, 9]],
  ['Conv', [32, 1, 3, 3], { group: 32 }, [1, 32, 5, 5]],
  ['MatMul', [40, 30], {}, [3, 40]],
])('a %s with weights as small as %j multiplies codes only by codes', async (op, dims, attributes, xDims) => {
  const graph = dequantizedWeights(op, 'int8', dims, [], { attributes });
  const feeds = { x: rng.f32(xDims) };
  expect(await stepsOf(withQuantizedInput(graph), feeds, CLOSE)).toEqual(['QuantizeLinear', `Integer${op}`]);
  expect(await stepsOf(graph, feeds, CLOSE)).toEqual([op === 'Conv' ? 'Conv' : 'Product']);
});

test('dynamic quantisation, with scales and biases of any shape', async () => {
  for (const [each, bias] of [
    [[], [9]],
    [[9], [9]],
    [[1, 1, 9], [1]],
    [
      [6, 1],
      [2, 1, 9],
    ],
  ]) {
    await expectMatchesReference(
      dynamicallyQuantized('MatMulInteger', [20, 9], each, bias),
      rowsOf(20),
      CLOSE,
    );
  }
  for (const [each, bias] of [
    [[], [1, 5, 1, 1]],
    [
      [5, 1, 1],
      [5, 1, 1],
    ],
    [[5], [5]],
  ]) {
    const graph = dynamicallyQuantized('ConvInteger', [5, 3, 2, 2], each, bias);
    await expectMatchesReference(graph, { x: rng.f32([2, 3, 6, 6]) }, CLOSE);
  }
});

test.each([0, 4])('a 4-bit product with bias and activation, at accuracy level %i', (level) =>
  expectMatchesReference(fourBitProduct(64, 21, level), rowsOf(64), CLOSE),
);

test.each([2, 4, 8])('a tied embedding of %i bits', async (bits) => {
  for (const hasZero of [false, true]) {
    const graph = { ...tiedEmbedding(96, 301, { bits, hasZero }), outputs: ['rows', 'y'] };
    await expectMatchesReference(graph, { x: i64([300, 0, -2, 77], [2, 2]) }, CLOSE);
  }
});

describe('loads and runs in little more than its weights:', () => {
  const size = 2048;
  const row = rng.f32([1, size]);
  const image = rng.f32([1, 512, 4, 4]);
  const filters = [1024, 512, 3, 3];
  const blocks = { granularity: { axis: 0, block_size: 64 } };

  test.each([
    ['MatMulInteger', row, () => dynamicallyQuantized('MatMulInteger', [size, size], [size], [size])],
    ['ConvInteger', image, () => dynamicallyQuantized('ConvInteger', filters, [], [1])],
    ['MatMulNBits', row, () => fourBitProduct(size, size)],
    [
      'MatMulBnb4',
      row,
      () => ({
        nodes: [
          node('com.microsoft.MatMulBnb4', ['x', 'codes', 'scale'], 'y', {
            K: size,
            N: size,
            block_size: 64,
            quant_type: 1,
          }),
        ],
        initializers: { codes: codes('uint8', [(size * size) / 2]), scale: scales([(size * size) / 64]) },
      }),
    ],
    ['a tied embedding', i64([1]), () => tiedEmbedding(size, 2 * size)],
    ['MatMul of int8', row, () => dequantizedWeights('MatMul', 'int8', [size, size], [size])],
    [
      'MatMul of int4',
      row,
      () => dequantizedWeights('MatMul', 'int4', [size, size], [size / 64, size], blocks),
    ],
    ['Gather of uint8', i64([1]), () => dequantizedWeights('Gather', 'uint8', [size, size], [])],
    ['Conv of int8', image, () => dequantizedWeights('Conv', 'int8', filters, [])],
    [
      'Conv of int8 on codes',
      image,
      () => withQuantizedInput(dequantizedWeights('Conv', 'int8', filters, [])),
    ],
  ])('%s', async (_, x, describeGraph) => {
    const graph = describeGraph();
    expect(sizeOf(graph.initializers.codes.dims)).toBeGreaterThan(2e6);
    const bytes = model({ ...graph, inputs: { x }, outputs: { y: 'float32' } });
    const [empty] = await sharedRuntimes();
    const heapBytes = empty.memory().usedBytes + bytes.length + 2 ** 20;
    expect(await fitsIn(heapBytes, async (runtime) => (await runtime.load(bytes)).run({ x }))).toBe(true);
  });
});

test('two threads give the same bits as one', async () => {
  const { createRuntime } = await importPlateau();
  const runtimes = await Promise.all([1, 2].map((threads) => createRuntime({ heapBytes: 2 ** 23, threads })));
  const cases = [
    [dynamicallyQuantized('MatMulInteger', [300, 200], [200], [200]), [70, 300]],
    [dynamicallyQuantized('ConvInteger', [70, 9, 3, 3], [], [70, 1, 1]), [2, 9, 20, 20]],
    [dynamicallyQuantized('ConvInteger', [44, 24, 3, 3], [], [44, 1, 1]), [2, 24, 26, 26]],
    [dynamicallyQuantized('ConvInteger', [40, 1, 3, 3], [], [1], { group: 40 }), [1, 40, 30, 30]],
    [fourBitProduct(512, 700), [1, 512]],
    [fourBitProduct(512, 700), [20, 512]],
    [fourBitProduct(512, 700, 4), [22, 512]],
    [dequantizedWeights('Conv', 'int8', [64, 64, 3, 3], []), [1, 64, 20, 20]],
  ];
  try {
    for (const [graph, dims] of cases) {
      const x = rng.f32(dims);
      const bytes = model({ ...graph, inputs: { x }, outputs: { y: 'float32' } });
      const bitsOn = async (runtime) => Buffer.from((await runtime.load(bytes)).run({ x }).y.data.buffer);
      expect((await bitsOn(runtimes[0])).equals(await bitsOn(runtimes[1]))).toBe(true);
    }
  } finally {
    for (const runtime of runtimes) runtime.dispose();
  }
});
