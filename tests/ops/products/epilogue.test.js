// Whatever follows a product must mean the same once it has moved into the product.
import {
  expectMatchesReference,
  expectFails,
  f32,
  i64,
  node,
  random,
  typeCode,
} from '../../support/index.js';

const OPTIONS = { ofRange: 2e-5 };
const SAME = { pads: [1, 1, 1, 1] };

// Each gives a result with the dims of its input. `channel` is the dims of one value for each channel.
const PRODUCTS = {
  pointwise: { op: 'Conv', x: [2, 10, 3, 5], w: [10, 10, 1, 1], channel: [10, 1, 1] },
  dense: { op: 'Conv', x: [1, 5, 4, 9], w: [5, 5, 3, 3], channel: [1, 5, 1, 1], attributes: SAME },
  grouped: {
    op: 'Conv',
    x: [1, 6, 9],
    w: [6, 3, 3],
    channel: [6, 1],
    attributes: { group: 2, pads: [1, 1] },
  },
  depthwise: {
    op: 'Conv',
    x: [1, 6, 4, 9],
    w: [6, 1, 3, 3],
    channel: [6, 1, 1],
    attributes: { ...SAME, group: 6 },
  },
  winograd: { op: 'Conv', x: [1, 20, 6, 7], w: [20, 20, 3, 3], channel: [20, 1, 1], attributes: SAME },
  line: {
    op: 'Conv',
    x: [1, 18, 70],
    w: [18, 18, 5],
    channel: [18, 1],
    attributes: { pads: [4, 4], dilations: [2] },
  },
  transposed: {
    op: 'ConvTranspose',
    x: [1, 6, 4, 4],
    w: [6, 3, 2, 2],
    channel: [6, 1, 1],
    attributes: { group: 2, strides: [2, 2], pads: [2, 2, 2, 2] },
  },
  // These are long enough to be finished in several parts.
  tall: { op: 'MatMul', x: [2, 79, 16], w: [16, 16], channel: [16] },
  wide: { op: 'Conv', x: [1, 8, 3, 150], w: [8, 8, 3, 3], channel: [8, 1, 1], attributes: SAME },
  'wide depthwise': {
    op: 'Conv',
    x: [1, 10, 8, 125],
    w: [10, 1, 3, 3],
    channel: [10, 1, 1],
    attributes: { ...SAME, group: 10 },
  },
  'banded winograd': {
    op: 'Conv',
    x: [1, 16, 10, 38],
    w: [16, 16, 3, 3],
    channel: [16, 1, 1],
    attributes: SAME,
  },
  gemm: { op: 'Gemm', x: [7, 11], w: [11, 11], channel: [1, 11], attributes: { transB: 1 } },
  matmul: { op: 'MatMul', x: [2, 5, 9], w: [9, 9], channel: [9] },
};

/** A product and then a random chain of the operators that fuse. */
function randomChain(rng, product) {
  const feeds = { x: rng.f32(product.x) };
  const initializers = {};
  const nodes = [];
  let names = 0;
  let last;
  const operand = (value, isConstant = true) => {
    (isConstant ? initializers : feeds)[`v${++names}`] = value;
    return `v${names}`;
  };
  const add = (op, inputs, attributes) => {
    nodes.push(node(op, inputs, (last = `v${++names}`), attributes));
    return last;
  };
  const factor = () => operand(rng.f32(rng.pick([[], [1], product.channel]), { min: 0.5, max: 2 }));
  const either = (op, other) => add(op, rng.shuffle([last, other]));
  const steps = [
    () => either('Add', factor()),
    () => either('Mul', factor()),
    () => either('Sub', factor()),
    () => add('Div', [last, factor()]),
    () => add(rng.pick(['Relu', 'HardSwish', 'Sigmoid', 'LeakyRelu', 'Tanh']), [last]),
    () => add('Clip', [last, operand(f32(-0.5)), operand(f32(2))]),
    () => either('Add', 'x'),
    () => either('Add', operand(rng.f32(rng.broadcastable(product.x)), rng.bool())),
    // A second product is laid out as the first, and dies here: the sum can take its place.
    () => add('Add', [last, add(product.op, ['x', operand(rng.f32(product.w))], product.attributes)]),
    () => {
      const parameters = [0, 1, 2, 3].map(() => operand(rng.f32([product.x[1]], { min: 0.5, max: 2 })));
      add('BatchNormalization', [last, ...parameters]);
    },
  ];

  const inputs = ['x', operand(rng.f32(product.w), rng.bool(0.8))];
  if (product.op !== 'MatMul' && rng.bool()) inputs.push(operand(rng.f32([product.x[1]]), rng.bool(0.8)));
  add(product.op, inputs, product.attributes);
  for (let count = rng.int(1, 5); count > 0; count--) rng.pick(steps)();
  return [{ nodes, initializers, outputs: [last] }, feeds];
}

test.each(Object.keys(PRODUCTS))('random chains after a %s product', async (name) => {
  const rng = random(name.length);
  for (let trial = 0; trial < 30; trial++)
    await expectMatchesReference(...randomChain(rng, PRODUCTS[name]), OPTIONS);
});

describe.each([
  ['before', ['Add', 'Relu']],
  ['after', ['Relu', 'Add']],
])('a sum %s the activation', (_, ops) => {
  test.each([[[2, 6, 4, 3]], [[3, 1, 1, 1, 5]], [[6]], [[1, 1, 1, 1, 1]], [[1, 6, 0, 2]]])(
    'may broadcast the product to %j',
    async (dims) => {
      const rng = random(1);
      const [first, second] = ops.map(
        (op) => (from, to) => node(op, op === 'Add' ? [from, 'other'] : [from], to),
      );
      const nodes = [node('Conv', ['x', 'w'], 'a'), first('a', 'b'), second('b', 'y')];
      const [x, w, other] = [[2, 5, 1, 1], [6, 5, 1, 1], dims].map((shape) => rng.f32(shape));
      await expectMatchesReference({ nodes, initializers: { w }, outputs: ['y'] }, { x, other });
      await expectMatchesReference({ nodes, initializers: { w, other }, outputs: ['y'] }, { x });
    },
  );
});

test('a product that is added to its own input does not overwrite it', () => {
  const rng = random(2);
  return expectMatchesReference(
    {
      nodes: [
        node('Conv', ['x', 'w'], 'a', SAME),
        node('Conv', ['a', 'w'], 'b', SAME),
        node('Add', ['a', 'b'], 'y'),
      ],
      initializers: { w: rng.f32([9, 9, 3, 3]) },
      outputs: ['y'],
    },
    { x: rng.f32([1, 9, 8, 8]) },
    OPTIONS,
  );
});

test('a constant of higher rank than a product of vectors keeps its rank', () => {
  const rng = random(3);
  return expectMatchesReference(
    {
      nodes: [node('MatMul', ['x', 'w'], 'a'), node('Add', ['a', 'b'], 'y')],
      initializers: { w: rng.f32([4, 5]), b: rng.f32([1, 5]) },
      outputs: ['y'],
    },
    { x: rng.f32([4]) },
  );
});

test('float16 weights take a scale without being rounded again', () => {
  const rng = random(4);
  return expectMatchesReference(
    {
      nodes: [
        node('Cast', 'halves', 'w', { to: typeCode('float32') }),
        node('MatMul', ['x', 'w'], 'a'),
        node('Mul', ['a', 'scale'], 'b'),
        node('Relu', 'b', 'y'),
      ],
      initializers: { halves: rng.tensor('float16', [200, 301]), scale: rng.f32([301]) },
      outputs: ['y'],
    },
    { x: rng.f32([3, 200]) },
    OPTIONS,
  );
});

test('a bias of the wrong length is refused although a sum follows', () =>
  expectFails(
    {
      nodes: [node('Conv', ['x', 'w', 'bias'], 'a'), node('Add', ['a', 'more'], 'y')],
      initializers: { w: f32(1, [4, 2, 1]), bias: f32([1]), more: f32(1, [4, 1]) },
      outputs: ['y'],
    },
    { x: f32(1, [1, 2, 3]) },
    ['INVALID_INPUT', 'INVALID_MODEL'],
    /bias/,
  ));

test.each([
  ['zeros', [0, 0, 1, 2, 0, 0, 3, 0], 0, 'constant'],
  ['ones', [0, 0, 1, 2, 0, 0, 3, 0], 1, 'constant'],
  ['a reflection', [0, 0, 1, 2, 0, 0, 3, 0], 0, 'reflect'],
  ['a crop', [0, 0, -1, 2, 0, 0, 3, 0], 0, 'constant'],
  ['another image', [1, 0, 1, 0, 0, 0, 0, 0], 0, 'constant'],
])('Conv after a Pad with %s', (_, pads, value, mode) => {
  const rng = random(5);
  return expectMatchesReference(
    {
      nodes: [
        node('Pad', ['x', 'pads', 'value'], 'padded', { mode }),
        node('Conv', ['padded', 'w'], 'y', { pads: [1, 0, 0, 1], strides: [2, 1] }),
      ],
      initializers: { pads: i64(pads), value: f32(value), w: rng.f32([4, 3, 3, 3]) },
      outputs: ['y'],
    },
    { x: rng.f32([1, 3, 6, 7]) },
  );
});
