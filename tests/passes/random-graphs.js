// Seeded graphs of float32 operators.
import { f32, i64, node, random, sizeOf } from '../support/index.js';

const axesOf = (dims) => dims.map((_, axis) => axis);
const broadcasts = (from, to) =>
  from.length <= to.length && from.every((dim, axis) => dim === 1 || dim === to.at(axis - from.length));

/** A value is `{ name, dims }`. Where a value may stand, so may a tensor, which becomes an initializer. */
class Graph {
  nodes = [];
  initializers = {};
  feeds = {};
  values = [];
  #names = 0;

  constructor(seed) {
    this.rng = random(seed);
  }

  #define(table, tensor) {
    const name = `v${this.#names++}`;
    table[name] = tensor;
    return { name, dims: tensor.dims };
  }

  input(dims) {
    return this.#define(this.feeds, this.rng.f32(dims));
  }

  /** Usually a constant. */
  weight(dims, scale = 1) {
    const tensor = this.rng.f32(dims, { min: -scale, max: scale });
    return this.#define(this.rng.bool(0.85) ? this.initializers : this.feeds, tensor);
  }

  scalar(value) {
    return f32(value, this.rng.bool(0.7) ? [] : [1]);
  }

  add(op, inputs, dims = inputs[0].dims, attributes = {}) {
    const names = inputs.map((input) => (input.data ? this.#define(this.initializers, input) : input).name);
    const value = { name: `v${this.#names++}`, dims };
    this.nodes.push(node(op, names, value.name, attributes));
    this.values.push(value);
    return value;
  }

  /** Something to combine with `x`: an earlier value, or a weight for each channel, each column or any axes. */
  operandFor({ dims }) {
    const { rng } = this;
    const earlier = this.values.filter((value) => broadcasts(value.dims, dims));
    if (earlier.length > 0 && rng.bool(0.4)) return rng.pick(earlier);
    const channels = dims.slice(1).map((dim, axis) => (axis === 0 ? dim : 1));
    return this.weight(rng.pick([[], channels, dims.slice(-1), rng.broadcastable(dims)]));
  }
}

const UNARY =
  'Relu Sigmoid Tanh HardSwish HardSigmoid LeakyRelu Gelu Softplus Erf Abs Neg Sin Identity'.split(' ');

function windowOf({ rng }, dims) {
  const spatial = dims.slice(2);
  const kernel = spatial.map((dim) => rng.int(1, Math.min(dim, 3)));
  const strides = spatial.map(() => rng.int(1, 2));
  const pads = [...kernel, ...kernel].map((size) => rng.int(0, size - 1));
  const result = spatial.map(
    (dim, i) => Math.floor((dim + pads[i] + pads[i + spatial.length] - kernel[i]) / strides[i]) + 1,
  );
  return { result, attributes: { kernel_shape: kernel, strides, pads } };
}

const swapLastTwo = (list) => [...list.slice(0, -2), list.at(-1), list.at(-2)];

/** Each rule has a weight and the ranks that it takes, and adds nodes that read `x`. */
const RULES = [
  [5, [1, 6], (g, x) => g.add(g.rng.pick(UNARY), [x])],
  [1, [1, 6], (g, x) => g.add('Clip', [x, f32(0), f32(g.rng.pick([1, 6]))])],
  [
    8,
    [1, 6],
    (g, x) =>
      g.add(
        g.rng.pick(['Add', 'Add', 'Mul', 'Mul', 'Sub', 'Max']),
        g.rng.shuffle([x, g.operandFor(x)]),
        x.dims,
      ),
  ],
  [1, [1, 6], (g, x) => g.add('Div', [x, g.rng.f32(g.rng.broadcastable(x.dims), { min: 1, max: 3 })])],
  [1, [1, 6], (g, x) => g.add('Mul', [x, g.add('Sigmoid', [x])])],
  [
    1,
    [1, 6],
    function hardSwish(g, x) {
      const gate = g.add('Clip', [g.add('Add', [x, g.scalar(3)]), f32(0), f32(6)]);
      return g.add('Div', [g.add('Mul', [x, gate]), g.scalar(6)]);
    },
  ],
  [
    1,
    [1, 6],
    function gelu(g, x) {
      const gate = g.add('Add', [g.add('Erf', [g.add('Div', [x, g.scalar(Math.SQRT2)])]), g.scalar(1)]);
      return g.add('Mul', [g.add('Mul', [x, gate]), g.scalar(0.5)]);
    },
  ],
  [
    1,
    [1, 6],
    function normalizeInPieces(g, x) {
      const axis = g.rng.bool(0.7) ? -1 : g.rng.pick(axesOf(x.dims));
      const mean = (value) => g.add('ReduceMean', [value, i64([axis])], x.dims.with(axis, 1));
      const centred = g.add('Sub', [x, mean(x)]);
      const variance = mean(g.add('Pow', [centred, g.scalar(2)]));
      const normal = g.add('Div', [centred, g.add('Sqrt', [g.add('Add', [variance, g.scalar(0.1)])])]);
      return g.add('Add', [g.add('Mul', [normal, g.operandFor(x)]), g.operandFor(x)]);
    },
  ],
  [
    1,
    [1, 6],
    (g, x) => {
      const parameters = [g.weight(x.dims.slice(-1)), g.weight(x.dims.slice(-1))];
      return g.add('LayerNormalization', [x, ...parameters], x.dims, { epsilon: 0.1 });
    },
  ],
  [1, [1, 6], (g, x) => g.add('Softmax', [x], x.dims, { axis: g.rng.pick(axesOf(x.dims)) })],
  [
    1,
    [2, 6],
    function reduce(g, x) {
      const axis = g.rng.pick(axesOf(x.dims));
      const keepdims = g.rng.int(0, 1);
      const dims = keepdims ? x.dims.with(axis, 1) : x.dims.toSpliced(axis, 1);
      return g.add(g.rng.pick(['ReduceMean', 'ReduceMax', 'ReduceL2']), [x, i64([axis])], dims, { keepdims });
    },
  ],
  [
    3,
    [2, 6],
    function transpose(g, x) {
      const perm = g.rng.shuffle(axesOf(x.dims));
      return g.add(
        'Transpose',
        [x],
        perm.map((axis) => x.dims[axis]),
        { perm },
      );
    },
  ],
  [
    2,
    [1, 4],
    function reshape(g, x) {
      const axis = g.rng.pick(axesOf(x.dims));
      const dim = x.dims[axis];
      const part = g.rng.pick([1, 2, 3].filter((divisor) => dim % divisor === 0));
      const dims =
        axis > 0 && g.rng.bool()
          ? x.dims.toSpliced(axis - 1, 2, x.dims[axis - 1] * dim)
          : x.dims.toSpliced(axis, 1, part, dim / part);
      return g.add('Reshape', [x, i64(dims)], dims);
    },
  ],
  [
    1,
    [1, 6],
    function slice(g, x) {
      const axis = g.rng.pick(axesOf(x.dims));
      const start = g.rng.int(0, x.dims[axis] >> 1);
      const step = g.rng.pick([1, 1, 2, -1]);
      const size = step < 0 ? start + 1 : Math.ceil((x.dims[axis] - start) / step);
      const bounds = [start, step * 10000, axis, step].map((value) => i64([value]));
      return g.add('Slice', [x, ...bounds], x.dims.with(axis, size));
    },
  ],
  [
    1,
    [1, 6],
    function concat(g, x) {
      const axis = g.rng.pick(axesOf(x.dims));
      const other = g.rng.pick([x, ...g.values.filter(({ dims }) => `${dims}` === `${x.dims}`)]);
      return g.add('Concat', [x, other], x.dims.with(axis, 2 * x.dims[axis]), { axis });
    },
  ],
  [
    1,
    [1, 6],
    function gather(g, x) {
      const axis = g.rng.pick(axesOf(x.dims));
      const indices = g.rng.tensor('int64', [g.rng.int(1, 5)], { min: -x.dims[axis], max: x.dims[axis] - 1 });
      return g.add('Gather', [x, indices], x.dims.with(axis, indices.dims[0]), { axis });
    },
  ],
  [
    1,
    [3, 4],
    function pad(g, x) {
      const pads = [...axesOf(x.dims), ...axesOf(x.dims)].map((axis) => (axis < 2 ? 0 : g.rng.int(0, 2)));
      const dims = x.dims.map((dim, axis) => dim + pads[axis] + pads[axis + x.dims.length]);
      return g.add('Pad', [x, i64(pads)], dims, { mode: g.rng.pick(['constant', 'constant', 'edge']) });
    },
  ],
  [
    1,
    [1, 4],
    function expand(g, x) {
      const dims = x.dims.map((dim) => (dim === 1 ? g.rng.int(1, 3) : dim));
      return g.add('Expand', [x, i64(dims)], dims);
    },
  ],
  [
    4,
    [2, 6],
    function matMul(g, x) {
      const [depth, columns] = [x.dims.at(-1), g.rng.int(1, 20)];
      return g.add('MatMul', [x, g.weight([depth, columns], depth ** -0.5)], x.dims.with(-1, columns));
    },
  ],
  [
    3,
    [2, 2],
    function gemm(g, x) {
      const dims = [x.dims[0], g.rng.int(1, 20)];
      const inputs = [
        x,
        g.weight([dims[1], x.dims[1]], x.dims[1] ** -0.5),
        g.weight(g.rng.broadcastable(dims)),
      ];
      return g.add('Gemm', inputs, dims, { transB: 1, alpha: 0.5, beta: 1.5 });
    },
  ],
  [
    1,
    [2, 4],
    function attend(g, x) {
      const keys = g.add('Transpose', [g.add('Tanh', [x])], swapLastTwo(x.dims), {
        perm: swapLastTwo(axesOf(x.dims)),
      });
      const product = g.add('MatMul', [x, keys], x.dims.with(-1, x.dims.at(-2)));
      let scores = g.add('Div', [product, g.scalar(x.dims.at(-1))]);
      if (g.rng.bool()) scores = g.add('Add', [scores, g.operandFor(scores)]);
      return g.add('MatMul', [g.add('Softmax', [scores]), x], x.dims);
    },
  ],
  [
    7,
    [3, 4],
    function conv(g, x) {
      const [batch, channels] = x.dims;
      const { result, attributes } = windowOf(g, x.dims);
      const group = g.rng.pick([1, 1, channels, channels % 2 ? 1 : 2]);
      const filters = group * g.rng.int(1, group > 2 ? 2 : 10);
      const dims = [filters, channels / group, ...attributes.kernel_shape];
      const inputs = [x, g.weight(dims, sizeOf(dims.slice(1)) ** -0.5)];
      if (g.rng.bool()) inputs.push(g.weight([filters]));
      return g.add('Conv', inputs, [batch, filters, ...result], { ...attributes, group });
    },
  ],
  [
    1,
    [4, 4],
    function convTranspose(g, x) {
      const [batch, channels, height, width] = x.dims;
      const filters = g.rng.int(1, 6);
      const inputs = [x, g.weight([channels, filters, 2, 2], channels ** -0.5)];
      return g.add('ConvTranspose', inputs, [batch, filters, 2 * height, 2 * width], { strides: [2, 2] });
    },
  ],
  [
    3,
    [2, 4],
    function batchNorm(g, x) {
      const dims = [x.dims[1]];
      const variance = g.rng.f32(dims, { min: 0.5, max: 2 });
      return g.add('BatchNormalization', [x, g.weight(dims), g.weight(dims), g.weight(dims), variance]);
    },
  ],
  [
    2,
    [3, 4],
    function pool(g, x) {
      const { result, attributes } = windowOf(g, x.dims);
      return g.add(
        g.rng.pick(['MaxPool', 'AveragePool']),
        [x],
        [...x.dims.slice(0, 2), ...result],
        attributes,
      );
    },
  ],
  [
    1,
    [3, 4],
    function squeezeAndExcite(g, x) {
      const pooled = g.add(
        'GlobalAveragePool',
        [x],
        x.dims.map((dim, axis) => (axis < 2 ? dim : 1)),
      );
      return g.add('Mul', [x, g.add('Sigmoid', [pooled])]);
    },
  ],
  [
    1,
    [4, 4],
    function resize(g, x) {
      const dims = x.dims.map((dim, axis) => (axis < 2 ? dim : 2 * dim));
      const attributes = { mode: g.rng.pick(['nearest', 'linear']) };
      return g.add('Resize', [x, { name: '' }, f32([1, 1, 2, 2])], dims, attributes);
    },
  ],
];

const MOST_ELEMENTS = 4000;

/**
 * A model's description and its feeds. Every operator is continuous, so rounding cannot flip a result.
 * A few values in the middle are outputs too, which fusions must keep.
 */
export function randomGraph(seed) {
  const graph = new Graph(seed);
  const { rng } = graph;
  let last = graph.input([rng.int(1, 2), ...rng.dims(rng.pick([1, 2, 3, 3]), 1, 10)]);
  graph.values.push(last);
  for (let steps = rng.int(3, 10); steps > 0 && sizeOf(last.dims) <= MOST_ELEMENTS; steps--) {
    const x = rng.bool(0.85)
      ? last
      : rng.pick(graph.values.filter(({ dims }) => sizeOf(dims) <= MOST_ELEMENTS));
    const fitting = RULES.filter(([, [least, most]]) => x.dims.length >= least && x.dims.length <= most);
    last = rng.pick(fitting.flatMap(([weight, , rule]) => Array(weight).fill(rule)))(graph, x);
  }
  const { nodes, initializers, feeds } = graph;
  const read = new Set(nodes.flatMap(({ input }) => input));
  const outputs = nodes.map(({ output }) => output[0]).filter((name) => !read.has(name) || rng.bool(0.08));
  return { description: { opset: 20, nodes, initializers, outputs }, feeds };
}

const AWKWARD_NUMBERS = [0.1, 1 / 3, -0.7, 3, 6, 7, 10, 41, -49, 0.5, 1, 1000.1, 12582912, 1e-12];

/**
 * A product of small integers, then arithmetic that IEEE 754 fixes to the bit, then a jump. The file has just
 * one right answer, and any change of rounding is likely to show.
 */
export function randomExactGraph(seed) {
  const graph = new Graph(seed);
  const { rng } = graph;
  const integers = (dims) => f32(() => rng.int(-4, 9), dims);
  const channels = rng.pick([4, 9, 70]);
  const isConv = rng.bool();
  const x = graph.input(isConv ? [1, 3, 5, 4] : [20, 3]);
  graph.feeds[x.name] = integers(x.dims);
  let last = isConv
    ? graph.add('Conv', [x, integers([channels, 3, 1, 1]), integers([channels])], [1, channels, 5, 4])
    : graph.add('MatMul', [x, integers([3, channels])], [20, channels]);
  for (let steps = rng.int(1, 5); steps > 0; steps--) {
    const dims = rng.pick([[], [], isConv ? [channels, 1, 1] : [channels]]);
    const number = f32(() => rng.pick(AWKWARD_NUMBERS), dims);
    const op = rng.pick(['Add', 'Sub', 'Mul', 'Mul', 'Div', 'Div', 'Relu', 'Clip']);
    const operands = { Relu: [], Clip: [f32(0), f32(rng.pick([1, 6]))] }[op] ?? [number];
    last = graph.add(op, [last, ...operands]);
  }
  const jump = rng.pick(['Floor', 'Ceil', 'Round', 'Sign', 'Mod', 'Greater']);
  const operands = ['Mod', 'Greater'].includes(jump) ? [f32(1)] : [];
  last = graph.add(jump, [last, ...operands], last.dims, jump === 'Mod' ? { fmod: 1 } : {});
  const { nodes, initializers, feeds } = graph;
  return { description: { opset: 20, nodes, initializers, outputs: [last.name] }, feeds };
}
