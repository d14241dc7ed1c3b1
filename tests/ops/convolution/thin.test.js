// Convolutions with few output channels in a group, and pools, on images large enough to take several tiles.
import { expectMatchesReference, expectNodeMatches, node, random, weight } from '../../support/index.js';
import { expectMatchesChannelsLast } from '../channels-last.js';

const CLOSE = { ofRange: 1e-5 };
const LAYOUTS = [
  ['channels-first', expectNodeMatches],
  ['channels-last', expectMatchesChannelsLast],
];

function largeWindow(rng) {
  const size = rng.pick([[2500], [70, 45], [5, 700], [300, 2], [9, 9]]);
  const kernel = size.map((dim) => rng.int(1, Math.min(dim, 5)));
  const dilations = size.map((dim) => (dim > 40 && rng.bool(0.3) ? rng.int(2, 9) : 1));
  const pads = [...kernel, ...kernel].map((taps) => rng.int(0, taps - 1));
  return { size, kernel, attributes: { dilations, pads, strides: rng.dims(size.length, 1, 3) } };
}

describe.each(LAYOUTS)('%s', (layout, expectMatches) => {
  test.each(['Conv', 'ConvTranspose'])('%s', async (op) => {
    const rng = random(op.length + layout.length);
    for (let trial = 0; trial < 30; trial++) {
      const { size, kernel, attributes } = largeWindow(rng);
      const [group, inputs, outputs] = [rng.pick([1, 1, 3, 9]), rng.pick([1, 2, 4, 7]), rng.int(1, 4)];
      const filters = op === 'Conv' ? [group * outputs, inputs] : [group * inputs, outputs];
      if (op === 'ConvTranspose') {
        attributes.output_padding = attributes.strides.map((stride) => rng.int(0, stride - 1));
        // The pads must leave some output.
        if (size.includes(2)) attributes.pads.fill(0);
      }
      const operands = [[rng.int(1, 2), group * inputs, ...size], [...filters, ...kernel], [group * outputs]];
      const [image, ...weights] = operands.map((dims) => rng.f32(dims));
      await expectMatches(op, [image, ...weights.map(weight)], { ...attributes, group }, CLOSE);
    }
  });

  test.each([
    ['Conv', [3, 6, 1, 1], 1],
    ['Conv', [7, 17, 1, 1], 1],
    ['ConvTranspose', [17, 6, 2, 2], 2],
    ['ConvTranspose', [6, 1, 3, 3], 3],
    ['ConvTranspose', [6, 1, 2, 2], 2],
    ['ConvTranspose', [6, 1, 4, 4], 4],
    ['ConvTranspose', [6, 3, 2, 2], 2],
  ])('%s by %j, whose windows do not overlap', async (op, filters, stride) => {
    const rng = random(5);
    for (const size of [
      [61, 53],
      [3, 1501],
      [2, 4099],
      [1, 1],
    ]) {
      const inputs = [rng.f32([2, filters[op === 'Conv' ? 1 : 0], ...size]), weight(rng.f32(filters))];
      await expectMatches(op, inputs, { strides: [stride, stride] }, CLOSE);
    }
  });

  test.each([
    [[5, 1, 9, 9], 3],
    [[5, 3, 4, 4], 2],
    [[5, 1, 8, 8], 4],
  ])('ConvTranspose by %j, whose phases read the same pixels', (filters, stride) => {
    const rng = random(6);
    const attributes = { strides: [stride, stride], pads: [1, 2, 0, 1] };
    return expectMatches(
      'ConvTranspose',
      [rng.f32([1, 5, 23, 37]), weight(rng.f32(filters))],
      attributes,
      CLOSE,
    );
  });

  test.each(['MaxPool', 'AveragePool'])('%s', async (op) => {
    const rng = random(op.length);
    for (let trial = 0; trial < 25; trial++) {
      const { size, kernel, attributes } = largeWindow(rng);
      const more = op === 'AveragePool' ? { count_include_pad: rng.int(0, 1) } : {};
      await expectMatches(
        op,
        [rng.f32([2, rng.pick([1, 3]), ...size])],
        { ...attributes, ...more, kernel_shape: kernel },
        CLOSE,
      );
    }
  });
});

test.each(['channels-first', 'channels-last'])(
  'what is fused after a thin convolution, %s',
  async (layout) => {
    const rng = random(9);
    const perm = layout === 'channels-last' ? [0, 3, 1, 2] : [0, 1, 2, 3];
    const same = { pads: [1, 1, 1, 1], group: 2 };
    const nodes = [
      node('Transpose', 'x', 'image', { perm }),
      node('Conv', ['image', 'w', 'b'], 'first', same),
      node('HardSwish', 'first', 'activated'),
      node('Mul', ['activated', 'scale'], 'scaled'),
      node('Add', ['scaled', 'scale'], 'shifted'),
      node('Add', ['shifted', 'image'], 'late'),
      node('Conv', ['image', 'w'], 'second', same),
      node('Add', ['second', 'late'], 'early'),
      node('Relu', 'early', 'y'),
    ];
    const initializers = { w: rng.f32([6, 3, 3, 3]), b: rng.f32([6]), scale: rng.f32([6, 1, 1]) };
    const x = rng.f32(layout === 'channels-last' ? [2, 37, 41, 6] : [2, 6, 37, 41]);
    await expectMatchesReference({ nodes, initializers, outputs: ['y'] }, { x }, CLOSE);
  },
);

test.each([
  [[1, 1, 3000], 1, [511], { pads: [255, 255] }],
  [[1, 1, 5000], 1, [2048], {}],
  [[1, 1, 5000], 1, [2049], {}],
  [[1, 1, 70, 90], 2, [21, 21], { pads: [10, 10, 10, 10] }],
  [[1, 6, 30, 30], 3, [13, 13], { strides: [2, 1] }],
])('a long filter: %j to %i channels by %j', (dims, outputs, kernel, attributes) => {
  const rng = random(dims.at(-1));
  const filters = weight(rng.f32([outputs, dims[1], ...kernel]));
  return expectNodeMatches('Conv', [rng.f32(dims), filters], attributes, { ofRange: 1e-5 });
});
