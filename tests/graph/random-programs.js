// Seeded graphs whose memory depends on their inputs in every way that is known to matter: views and the
// parents that they keep, layouts, padding, branches, loops, sizes from data, and state that grows.
import { model, node } from '../support/builder.js';
import { typeCode } from '../support/proto.js';
import { random } from '../support/random.js';
import { f32, i64, tensor } from '../support/tensors.js';

const END = 1 << 30;

/** Every value is a float32 image, and only its channels are known. */
class Scope {
  nodes = [];

  constructor(shared, values) {
    this.shared = shared;
    this.rng = shared.rng;
    this.values = [...values];
  }

  name() {
    return `v${this.shared.count++}`;
  }

  constant(value) {
    const name = this.name();
    this.shared.initializers[name] = value;
    return name;
  }

  /** An input may be a value, a name, a list of integers or a tensor. */
  emit(op, inputs, attributes, outputs = 1) {
    const nameOf = (input) =>
      typeof input === 'string'
        ? input
        : (input.name ?? this.constant(Array.isArray(input) ? i64(input) : input));
    const names = Array.from({ length: outputs }, () => this.name());
    this.nodes.push(node(op, inputs.map(nameOf), names, attributes));
    return outputs === 1 ? names[0] : names;
  }

  dim(x, axis) {
    return this.emit('Shape', [x], { start: axis, end: axis + 1 });
  }

  list(...parts) {
    return this.emit('Concat', parts, { axis: 0 });
  }

  /** A bool that depends on the data, or on a dimension. */
  condition(x) {
    if (this.rng.bool()) return this.emit('Greater', [this.emit('ReduceMean', [x], { keepdims: 0 }), f32(0)]);
    return this.emit(this.rng.pick(['Less', 'Greater', 'Equal']), [
      this.dim(x, this.rng.int(2, 3)),
      [this.rng.int(1, 20)],
    ]);
  }

  withChannels(x, channels) {
    if (x.channels === channels) return x;
    return { name: this.emit('Conv', [x, this.rng.f32([channels, x.channels, 1, 1])]), channels };
  }

  grow(steps, kinds) {
    for (let step = 0; step < steps; step++) {
      const x = this.rng.bool(0.7) ? this.values.at(-1) : this.rng.pick(this.values);
      const made = this.rng.pick(kinds)(this, x, this.rng);
      this.values.push(typeof made === 'string' ? { name: made, channels: x.channels } : made);
    }
    return this.values.at(-1);
  }

  subgraph(inputs, build) {
    const inner = new Scope(this.shared, this.values);
    const outputs = build(inner).map((value) => inner.emit('Identity', [value]));
    return { nodes: inner.nodes, inputs, outputs };
  }
}

const KEEPING_SHAPE = [
  (g, x, rng) => g.emit(rng.pick(['Relu', 'Tanh', 'Neg']), [x]),
  (g, x, rng) => g.emit('Softmax', [x], { axis: rng.int(1, 3) }),
  (g, x, rng) =>
    g.emit('Add', [g.emit('Conv', [x, rng.f32([x.channels, x.channels, 3, 3])], { pads: [1, 1, 1, 1] }), x]),
  (g, x, rng) => g.emit('Mul', rng.shuffle([x, g.emit('ReduceMean', [x, [rng.int(0, 3)]])])),
  (g, x) => g.emit('Reshape', [g.emit('Relu', [g.emit('Reshape', [x, [0, 0, -1]])]), g.emit('Shape', [x])]),
  (g, x, rng) => {
    const perm = rng.shuffle([0, 1, 2, 3]);
    const moved = g.emit('Transpose', [x], { perm });
    const flat = g.emit('Neg', [g.emit('Flatten', [moved], { axis: rng.int(1, 3) })]);
    const back = g.emit('Reshape', [flat, g.emit('Shape', [moved])]);
    return g.emit('Transpose', [back], { perm: perm.map((_, axis) => perm.indexOf(axis)) });
  },
  (g, x) =>
    g.emit('MatMul', [
      g.emit('Softmax', [g.emit('MatMul', [x, g.emit('Transpose', [x], { perm: [0, 1, 3, 2] })])]),
      x,
    ]),
  (g, x, rng) => g.emit('Slice', [x, [-1], [-END], [rng.int(0, 3)], [-1]]),
];

const RESIZING = [
  (g, x) => g.emit('Transpose', [x], { perm: [0, 1, 3, 2] }),
  (g, x, rng) =>
    g.emit('Slice', [
      x,
      [rng.pick([0, 1, -3])],
      [rng.pick([END, END, -1, 4])],
      [rng.int(2, 3)],
      [rng.pick([1, 1, 2])],
    ]),
  (g, x, rng) => g.emit('Slice', [x, [0], g.dim(rng.pick(g.values), rng.int(2, 3)), [rng.int(2, 3)]]),
  (g, x, rng) => g.emit('Pad', [x, [0, 0, rng.int(0, 2), rng.int(0, 1), 0, 0, 0, rng.int(0, 3)]]),
  (g, x, rng) => {
    const missing = g.emit('Mod', [
      g.emit('Neg', [g.emit('Shape', [x], { start: 2 })]),
      [rng.pick([4, 7, 8])],
    ]);
    return g.emit('Pad', [x, g.list([0, 0, 0, 0, 0, 0], missing)]);
  },
  (g, x, rng) => {
    const missing = g.emit('Max', [g.emit('Sub', [[rng.int(8, 40)], g.dim(x, 3)]), [0]]);
    return g.emit('Pad', [x, g.list([0, 0, 0, 0, 0, 0, 0], missing)]);
  },
  (g, x, rng) => {
    const channels = rng.pick([1, 4, 16]);
    const attributes = { pads: [1, 1, 1, 1], strides: [rng.int(1, 2), rng.int(1, 2)] };
    return { name: g.emit('Conv', [x, rng.f32([channels, x.channels, 3, 3])], attributes), channels };
  },
  (g, x) => g.emit('MaxPool', [x], { kernel_shape: [2, 2], strides: [2, 2], ceil_mode: 1 }),
  (g, x, rng) =>
    g.emit('Resize', [x, '', f32([1, 1, rng.pick([1, 1.5, 2]), rng.pick([1, 1.5])])], {
      mode: rng.pick(['nearest', 'linear']),
    }),
  (g, x, rng) => g.emit('Resize', [x, '', '', [rng.int(8, 30), rng.int(8, 30)]], { axes: [2, 3] }),
  (g, x) => g.emit('Resize', [x, '', '', [6, 6]], { axes: [2, 3], keep_aspect_ratio_policy: 'not_smaller' }),
  (g, x, rng) => g.emit('Concat', rng.shuffle([x, g.emit('Neg', [x])]), { axis: rng.pick([0, 2, 3]) }),
  (g, x, rng) => {
    const other = rng.pick(g.values);
    const fitted = g.emit('Resize', [
      other,
      '',
      '',
      g.list(g.dim(x, 0), [other.channels], g.emit('Shape', [x], { start: 2 })),
    ]);
    return {
      name: g.emit('Concat', rng.shuffle([x, fitted]), { axis: 1 }),
      channels: x.channels + other.channels,
    };
  },
  (g, x, rng) => {
    const column = g.emit('ReduceMax', [g.withChannels(rng.pick(g.values), x.channels), [0, 3]]);
    return g.emit('Add', rng.shuffle([g.emit('ReduceMax', [x, [2]]), column]));
  },
  (g, x, rng) =>
    g.emit('Expand', [g.emit('ReduceMean', [x, [2]]), g.list([1, 1], g.dim(rng.pick(g.values), 3), [1])]),
  (g, x) => g.emit('Tile', [x, [1, 1, 1, 2]]),
  (g, x, rng) => rng.pick(g.emit('Split', [x], { axis: rng.int(2, 3), num_outputs: 3 }, 3)),
  (g, x, rng) =>
    g.emit('SequenceAt', [
      g.emit('SplitToSequence', [x, i64(4)], { axis: rng.int(2, 3) }),
      i64(rng.pick([0, -1])),
    ]),
  (g, x, rng) =>
    g.emit('Resize', [x, '', '', [rng.int(4, 12), rng.pick([1, 2, 8])]], { axes: [2, 3], mode: 'linear' }),
  (g, x) => {
    const half = g.emit('Ceil', [
      g.emit('Mul', [g.emit('Cast', [g.dim(x, 3)], { to: typeCode('float32') }), f32([0.6])]),
    ]);
    const count = g.emit('Squeeze', [g.emit('Cast', [half], { to: typeCode('int64') })]);
    return g.emit('Gather', [x, g.emit('Range', [i64(0), count, i64(1)])], { axis: 3 });
  },
];

const STRAIGHT = [...KEEPING_SHAPE, ...RESIZING];

const BRANCHING = [
  (g, x, rng) => {
    const branch = () =>
      g.subgraph([], (inner) => [inner.withChannels(inner.grow(rng.int(0, 3), STRAIGHT), x.channels)]);
    return g.emit('If', [g.condition(x)], { then_branch: branch(), else_branch: branch() });
  },
  (g, x, rng) => {
    const [trip, goesOn, carried] = [g.name(), g.name(), g.name()];
    const scans = rng.bool(0.4);
    const body = g.subgraph([trip, goesOn, carried], (inner) => {
      inner.values = [{ name: carried, channels: x.channels }];
      const next = inner.grow(rng.int(1, 2), KEEPING_SHAPE);
      const grown = !scans && rng.bool() ? inner.emit('Pad', [next, [0, 0, 0, 0, 0, 0, 1, 0]]) : next;
      return [rng.bool() ? goesOn : inner.condition(next), grown, ...(scans ? [next] : [])];
    });
    const trips = rng.bool() ? i64(rng.int(0, 5)) : g.emit('Min', [g.emit('Squeeze', [g.dim(x, 2)]), i64(6)]);
    const outputs = g.emit('Loop', [trips, tensor('bool', [1], []), x], { body }, scans ? 2 : 1);
    return scans ? g.emit('Add', [outputs[0], g.emit('ReduceSum', [outputs[1]], { keepdims: 0 })]) : outputs;
  },
];

const positiveColumns = (g, x) =>
  g.emit('Greater', [g.emit('ReduceMean', [x, [0, 1, 2]], { keepdims: 0 }), f32(0)]);

const FROM_DATA = [
  (g, x) => g.emit('Compress', [x, positiveColumns(g, x)], { axis: 3 }),
  (g, x) =>
    g.emit('Gather', [x, g.emit('Reshape', [g.emit('NonZero', [positiveColumns(g, x)]), [-1]])], { axis: 3 }),
  (g, x) => g.emit('Unique', [x], { axis: 3 }),
  (g, x) => {
    const count = g.emit('ReduceSum', [g.emit('Cast', [positiveColumns(g, x)], { to: typeCode('int64') })]);
    return g.emit('Pad', [g.emit('Slice', [x, [0], count, [2]]), g.list([0, 0, 0, 0, 0, 0, 0], count)]);
  },
];

const FAMILIES = {
  straight: STRAIGHT,
  branching: [...STRAIGHT, ...Array(4).fill(BRANCHING).flat()],
  data: [...STRAIGHT, ...BRANCHING, ...FROM_DATA, ...FROM_DATA],
  stream: STRAIGHT,
};
export const FAMILY_NAMES = Object.keys(FAMILIES);

/** A model, the options for its estimate, and a source of feeds within them. */
export function randomProgram(family, seed) {
  const rng = random(seed);
  const channels = rng.pick([1, 3, 8]);
  const largest = [rng.pick([1, 1, 3]), channels, rng.int(4, 32), rng.int(4, 32)];
  const inputs = { x: ['float32', ['n', channels, 'h', 'w']] };
  const g = new Scope({ rng, count: 0, initializers: {} }, [{ name: 'x', channels }]);
  const outputs = [];
  let stream;
  if (family === 'stream') {
    // Only the height varies, since the state keeps the other dimensions.
    inputs.past = ['float32', ['n', channels, 'past', 'w']];
    const joined = g.emit('Concat', ['past', 'x'], { axis: 2 });
    const capacity = rng.int(32, 64);
    outputs.push(rng.bool(0.3) ? g.emit('Slice', [joined, [-capacity], [END], [2]]) : joined);
    g.values.push({ name: joined, channels });
    stream = {
      state: { past: outputs[0] },
      initial: { past: largest.with(2, 0) },
      maxShapes: { past: largest.with(2, capacity) },
    };
  }
  g.grow(rng.int(2, 8), FAMILIES[family]);
  const results = new Set([g.values.at(-1), rng.pick(g.values.slice(stream ? 2 : 1))]);
  for (const result of results) outputs.push(rng.bool(0.3) ? g.emit('GlobalMaxPool', [result]) : result.name);

  const anySize = (most) =>
    rng.pick([1, Math.min(2, most), most, most, Math.max(most - 1, 1), rng.int(1, most), rng.int(1, most)]);
  const feeds = () => {
    const dims = largest.map((most, axis) => (axis === 1 || (stream && axis !== 2) ? most : anySize(most)));
    const shift = rng.pick([-2, 0, 0, 2]);
    return { x: rng.f32(dims, { min: shift - 1, max: shift + 1 }) };
  };
  const bytes = model({ nodes: g.nodes, inputs, outputs, initializers: g.shared.initializers });
  return { bytes, options: { maxShapes: { x: largest }, stream }, feeds, nodes: g.nodes };
}
