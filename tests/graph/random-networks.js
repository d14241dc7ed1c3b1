// Seeded networks that can be computed in parts, each valid for inputs of any size from a least one.
import { network } from '../models/networks.js';
import { f32, i64, typeCode } from '../support/index.js';

const END = 2 ** 31 - 1;

/** Layers over `rank` spatial axes. A value is `{ name, channels }`. */
function spatialLayers({ rng, add, weights }, rank) {
  const each = (make) => Array.from({ length: rank }, (_, axis) => make(axis));
  const axes = each((axis) => axis + 2);
  const same = (x, name) => ({ ...x, name });
  const width = () => rng.pick([1, 3, 8, 16, 20]);
  const sizeOf = (x) => add('Shape', x.name, { start: 2 });

  function convolve(x, channels, { kernel, group = 1, ...attributes }) {
    const filters = [channels, x.channels / group, ...kernel];
    const depth = filters.slice(1).reduce((product, size) => product * size);
    return {
      name: add('Conv', [x.name, weights(filters, depth), rng.f32([channels])], { group, ...attributes }),
      channels,
    };
  }
  function sameConv(x, channels = width()) {
    const size = rng.pick(rank === 1 ? [1, 3, 4, 7, 11] : [1, 2, 3, 3, 3, 5]);
    const dilations = each(() => rng.pick([1, 1, 1, 2, 3]));
    const before = each((axis) => rng.pick([0, (size - 1) >> 1, (size - 1) >> 1]) * dilations[axis]);
    const pads = [...before, ...each((axis) => (size - 1) * dilations[axis] - before[axis])];
    const group = channels === x.channels && rng.bool(0.3) ? channels : 1;
    return convolve(x, channels, { kernel: each(() => size), dilations, pads, group });
  }
  const padding = (kernel) =>
    rng.bool(0.3)
      ? { auto_pad: rng.pick(['SAME_UPPER', 'SAME_LOWER']) }
      : { pads: [...kernel, ...kernel].map((size) => rng.int(0, size - 1)) };
  const resizing = () => ({
    mode: rng.pick(['nearest', 'linear', 'cubic']),
    coordinate_transformation_mode: rng.pick(['half_pixel', 'align_corners', 'asymmetric']),
  });
  const resizeTo = (x, size) => same(x, add('Resize', [x.name, '', '', size], { ...resizing(), axes }));

  const keeping = {
    conv: (x) => sameConv(x),
    activation: (x) => same(x, add(rng.pick(['Relu', 'Tanh', 'LeakyRelu', 'Sigmoid']), x.name)),
    scale: (x) => same(x, add('Mul', [x.name, rng.f32([x.channels, ...each(() => 1)])])),
    softmax: (x) => same(x, add('Softmax', x.name, { axis: 1 })),
    halves: (x) => same(x, add('Cast', add('Cast', x.name, { to: typeCode('float64') }), { to: 1 })),
    batchNorm: (x) =>
      same(
        x,
        add('BatchNormalization', [x.name, ...[0, 1, 2, 3].map(() => rng.f32([x.channels], { min: 0.5 }))]),
      ),
    channelMean: (x) =>
      same(x, add('Sub', [sameConv(x, x.channels).name, add('ReduceMean', [x.name, i64([1])])])),
    residual: (x) => same(x, add('Add', [x.name, sameConv(keep(x), x.channels).name])),
    dense(x) {
      const grown = keep(x);
      return {
        name: add('Concat', [x.name, grown.name], { axis: 1 }),
        channels: x.channels + grown.channels,
      };
    },
    gate(x) {
      const both = sameConv(x, 16).name;
      const half = (first) => add('Slice', [both, i64([first]), i64([first + 8]), i64([1])]);
      return { name: add('Mul', [add('Tanh', half(0)), half(8)]), channels: 8 };
    },
    padded(x) {
      const pads = [...axes, ...axes].map(() => rng.int(0, 3));
      const mode = rng.pick(['constant', 'reflect', 'edge']);
      const kernel = each((axis) => pads[axis] + pads[rank + axis] + 1);
      return convolve(same(x, add('Pad', [x.name, i64(pads), '', i64(axes)], { mode })), width(), { kernel });
    },
    excite: (x) => same(x, add('Mul', [x.name, add('Sigmoid', add('GlobalAveragePool', x.name))])),
    skip(x) {
      const up = resizeTo(keep(rng.pick(Object.values(shrinking))(x)), sizeOf(x));
      const joined = add('Concat', [up.name, x.name], { axis: 1 });
      return sameConv({ name: joined, channels: x.channels + up.channels });
    },
    // As models do that need a multiple of some size.
    padAndCrop(x) {
      const extra = add('Mod', [add('Neg', sizeOf(x)), i64(8)]);
      const before = add('Div', [extra, i64(2)]);
      const pads = add('Concat', [before, add('Sub', [extra, before])], { axis: 0 });
      const inner = keep(same(x, add('Pad', [x.name, pads, '', i64(axes)])));
      return same(inner, add('Slice', [inner.name, before, add('Add', [before, sizeOf(x)]), i64(axes)]));
    },
  };
  let depth = 0;
  function keep(x) {
    const layer = ++depth > 2 ? keeping.conv : rng.pick(Object.values(keeping));
    const y = layer(x);
    depth--;
    return y;
  }

  const shrinking = {
    strided(x) {
      const kernel = each(() => rng.int(1, 4));
      return convolve(x, width(), { kernel, strides: each(() => rng.int(1, 3)), ...padding(kernel) });
    },
    pool(x) {
      const kernel = each(() => rng.int(1, 3));
      const op = rng.pick(['MaxPool', 'AveragePool', 'LpPool']);
      const counting = op === 'AveragePool' ? { count_include_pad: rng.int(0, 1) } : {};
      const window = { kernel_shape: kernel, strides: each(() => rng.int(1, 3)), ...padding(kernel) };
      return same(x, add(op, x.name, { ...window, ...counting, ceil_mode: window.pads && rng.int(0, 1) }));
    },
    crop: (x) =>
      same(
        x,
        add('Slice', [
          x.name,
          ...[() => rng.int(0, 3), () => rng.pick([-2, END]), (axis) => axis + 2, () => rng.int(1, 2)].map(
            (make) => i64(each(make)),
          ),
        ]),
      ),
    reduce: (x) =>
      same(
        x,
        add('Resize', [x.name, '', f32(each(() => rng.pick([0.5, 0.7])))], {
          ...resizing(),
          axes,
          antialias: rng.int(0, 1),
        }),
      ),
  };
  const growing = {
    transposed(x) {
      const channels = width();
      const kernel = each(() => rng.int(1, rank === 1 ? 8 : 4));
      const strides = each(() => rng.int(1, rank === 1 ? 4 : 2));
      const attributes = {
        strides,
        dilations: each(() => rng.pick([1, 1, 2])),
        output_padding: each((axis) => rng.int(0, strides[axis] - 1)),
        pads: [...kernel, ...kernel].map((size) => rng.int(0, size >> 1)),
      };
      const filters = weights([x.channels, channels, ...kernel], 2 * x.channels);
      return { name: add('ConvTranspose', [x.name, filters], attributes), channels };
    },
    enlarge: (x) =>
      same(x, add('Resize', [x.name, '', f32(each(() => rng.pick([1.5, 2])))], { ...resizing(), axes })),
    shuffle: (x) =>
      rank === 2
        ? {
            name: add('DepthToSpace', sameConv(x, 12).name, { blocksize: 2, mode: rng.pick(['DCR', 'CRD']) }),
            channels: 3,
          }
        : same(x, add('Squeeze', [add('Unsqueeze', [x.name, i64([2])]), i64([2])])),
  };
  return { sameConv, keep, shrinking: Object.values(shrinking), growing: Object.values(growing) };
}

function convolutional(seed, rank) {
  const net = network(seed);
  const { rng } = net;
  const { sameConv, keep, shrinking, growing } = spatialLayers(net, rank);
  const changes = rng
    .shuffle([rng.pick(shrinking), rng.pick(growing), keep, keep, keep])
    .slice(rng.int(0, 2));
  const values = [sameConv({ name: 'x', channels: 2 }, 16)];
  for (const change of changes) values.push(change(values.at(-1)));
  const outputs = { y: sameConv(values.at(-1), 2).name };
  if (rng.bool(0.2)) outputs.early = sameConv(rng.pick(values), 1).name;
  const batch = rng.pick([1, 1, 2]);
  const size =
    rank === 1 ? [(rng.int(16000, 24000) / batch) | 0] : [(rng.int(150, 200) / batch) | 0, rng.int(90, 130)];
  return {
    bytes: net.finish({ x: ['float32', ['batch', 2, 'height', 'width'].slice(0, rank + 2)] }, outputs),
    largest: [batch, 2, ...size],
    least: [1, 2, ...size.map(() => 48)],
  };
}

/** Encoder layers as exporters write them, over a batch of short texts or one long one. */
function transformer(seed) {
  const net = network(seed);
  const { rng, add, weights } = net;
  const [width, heads] = [32, 2];
  const dense = (x, from, to) => add('Add', [add('MatMul', [x, weights([from, to], from)]), rng.f32([to])]);
  const norm = (x) => add('LayerNormalization', [x, rng.f32([width]), rng.f32([width])]);
  const reshaped = (x, like, tail) =>
    add('Reshape', [
      x,
      rng.bool()
        ? i64([0, 0, ...tail])
        : add('Concat', [add('Shape', like, { end: 2 }), i64(tail)], { axis: 0 }),
    ]);
  function attend(x) {
    const split = (perm) =>
      add('Transpose', reshaped(dense(x, width, width), x, [heads, width / heads]), { perm });
    const scores = add('Div', [add('MatMul', [split([0, 2, 1, 3]), split([0, 2, 3, 1])]), f32(4)]);
    const mask = add('Unsqueeze', [add('Gather', ['x', i64(0)], { axis: 2 }), i64([1, 2])]);
    const mixed = add('MatMul', [add('Softmax', add('Add', [scores, mask])), split([0, 2, 1, 3])]);
    return dense(reshaped(add('Transpose', mixed, { perm: [0, 2, 1, 3] }), x, [width]), width, width);
  }
  const hidden = 512;
  const feedForward = (x) => dense(add('Gelu', dense(x, width, hidden)), hidden, width);
  const flatFeedForward = (x) =>
    add('Reshape', [feedForward(add('Reshape', [x, i64([-1, width])])), add('Shape', x)]);
  const centre = (x) => add('Sub', [feedForward(x), add('ReduceMean', [x, i64([rng.int(0, 2)])])]);

  let x = dense('x', 4, width);
  for (let layer = rng.int(1, 2); layer > 0; layer--) {
    if (rng.bool(0.8)) x = norm(add('Add', [x, attend(x)]));
    x = norm(add('Add', [x, rng.pick([feedForward, flatFeedForward, centre])(x)]));
  }
  const batch = rng.pick([1, 5, 24]);
  return {
    bytes: net.finish(
      { x: ['float32', ['batch', 'length', 4]] },
      { y: rng.bool() ? x : add('ReduceMax', [x, i64([1])]) },
    ),
    largest: [batch, Math.round(rng.int(1200, 1600) / batch), 4],
    least: [1, 1, 4],
  };
}

/** By family: from a seed, a model with one input `x`, and the range of that input's dims. */
export const NETWORKS = {
  images: (seed) => convolutional(seed, 2),
  signals: (seed) => convolutional(seed, 1),
  transformers: transformer,
};
