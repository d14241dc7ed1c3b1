import { expectNodeFails, expectNodeMatches, f32, i64, random } from '../../support/index.js';
import { expectMatchesChannelsLast } from '../channels-last.js';

const rng = random(42);
const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];

function randomPool(type = 'float32') {
  const rank = rng.int(1, 3);
  const kernel = rng.dims(rank, 1, 3);
  const attributes = { kernel_shape: kernel, strides: rng.dims(rank, 1, 3) };
  if (rng.bool(0.25)) {
    attributes.auto_pad = rng.pick(['SAME_UPPER', 'SAME_LOWER', 'VALID']);
    attributes.strides = kernel.map((size) => rng.int(1, size));
  } else {
    attributes.pads = [...kernel, ...kernel].map((size) => rng.int(0, size - 1));
    attributes.dilations = rng.dims(rank, 1, 2);
    attributes.ceil_mode = rng.int(0, 1);
  }
  const dims = [rng.int(1, 2), rng.pick([1, 3, 6, 16, 23]), ...rng.dims(rank, 5, 8)];
  return { x: rng.tensor(type, dims), attributes };
}

test.each([
  ['MaxPool', 'float32', {}],
  ['MaxPool', 'float64', {}],
  ['MaxPool', 'uint8', {}],
  ['MaxPool', 'int8', {}],
  ['AveragePool', 'float32', {}],
  ['AveragePool', 'float32', { count_include_pad: 1 }],
  ['AveragePool', 'float16', {}],
  ['LpPool', 'float32', {}],
  ['LpPool', 'float32', { p: 3 }],
])('%s of %s with %j, in both layouts', async (op, type, extra) => {
  for (let trial = 0; trial < 8; trial++) {
    const { x, attributes } = randomPool(type);
    await expectNodeMatches(op, [x], { ...attributes, ...extra });
    await expectMatchesChannelsLast(op, [x], { ...attributes, ...extra });
  }
});

test.each([0, 1])('MaxPool gives indices in storage order %i', async (order) => {
  for (let trial = 0; trial < 8; trial++) {
    const { x, attributes } = randomPool(rng.pick(['float32', 'uint8']));
    await expectMatchesChannelsLast('MaxPool', [x], { ...attributes, storage_order: order }, { outputs: 2 });
  }
});

test('MaxUnpool puts back what MaxPool took', async () => {
  const attributes = { kernel_shape: [2, 3], strides: [2, 3] };
  const pooled = await expectNodeMatches('MaxPool', [rng.f32([2, 3, 4, 9])], attributes, { outputs: 2 });
  await expectNodeMatches('MaxUnpool', pooled, attributes);
});

test.each([[[2, 3, 5, 7]], [[2, 3, 4, 6]], [[2, 3, 3, 5]]])(
  "MaxUnpool's indices count positions in an output_shape of %j",
  (dims) => {
    const size = dims.reduce((a, b) => a * b);
    const indices = rng.shuffle([...Array(size).keys()]).slice(0, 36);
    const x = rng.f32([2, 3, 2, 3]);
    const expected = f32((at) => x.data[indices.indexOf(at)] ?? 0, dims);
    const attributes = { kernel_shape: [2, 2], strides: [2, 2] };
    return expectNodeMatches('MaxUnpool', [x, i64(indices, x.dims), i64(dims)], attributes, {
      expected: [expected],
    });
  },
);

test.each([
  ['MaxPool', {}],
  ['AveragePool', {}],
  ['AveragePool', { count_include_pad: 1 }],
  ['LpPool', {}],
])('%s with %j takes a window that is larger than its input', async (op, extra) => {
  const windows = [
    { kernel_shape: [3, 2], strides: [3, 2] },
    { kernel_shape: [3, 7], strides: [2, 3], ceil_mode: 1 },
    { kernel_shape: [4, 6], strides: [2, 2], pads: [1, 0, 0, 0] },
    { kernel_shape: [2, 2], strides: [2, 1], dilations: [2, 1], auto_pad: 'VALID' },
    // No output is left.
    { kernel_shape: [3, 2], strides: [1, 1] },
  ];
  for (const window of windows) {
    const options = { reference: { python: 'onnxruntime' } };
    await expectNodeMatches(op, [rng.f32([2, 5, 2, 5])], { ...window, ...extra }, options);
    await expectMatchesChannelsLast(op, [rng.f32([2, 5, 2, 5])], { ...window, ...extra }, options);
  }
});

test('pools take an empty batch', () =>
  expectNodeMatches('MaxPool', [rng.f32([0, 2, 4, 4])], { kernel_shape: [2, 2] }));

test('pools refuse what they cannot do', async () => {
  const x = rng.f32([1, 1, 4]);
  await expectNodeFails('MaxPool', [x], {}, BAD, /kernel_shape/);
  await expectNodeFails('MaxPool', [x], { kernel_shape: [2, 2] }, BAD, /kernel/);
  await expectNodeFails('AveragePool', [x], { kernel_shape: [9] }, BAD, /does not fit/);
  await expectNodeFails('LpPool', [x], { kernel_shape: [2], p: 0 }, BAD, /p cannot/);
  const one = [1, 1, 1];
  await expectNodeFails('MaxUnpool', [f32(1, one), i64(2, one)], { kernel_shape: [2] }, BAD, /index 2/);
  const empty = i64([1, 1, 0]);
  await expectNodeFails('MaxUnpool', [f32(1, one), i64(0, one), empty], { kernel_shape: [2] }, BAD, /hold/);
});

test.each([
  [[20, 20], { kernel_shape: [13, 13], pads: [6, 6, 6, 6] }],
  [[33, 70], { kernel_shape: [8, 8], strides: [8, 8], ceil_mode: 1 }],
  [[7, 7], { kernel_shape: [7, 7] }],
  [[6, 9, 37], { kernel_shape: [3, 2, 3], strides: [2, 1, 2], pads: [1, 0, 1, 1, 1, 1] }],
  [[3100], { kernel_shape: [1023], strides: [5], pads: [600, 600] }],
  [[3100], { kernel_shape: [1025], strides: [400] }],
  [[2051], { kernel_shape: [2], strides: [2], pads: [1, 1] }],
])('planes of %j under the window %j', async (size, window) => {
  for (const op of ['MaxPool', 'AveragePool'])
    await expectNodeMatches(op, [rng.f32([1, 3, ...size])], window);
});

test('MaxPool names the first of equal maxima, for any number of planes', async () => {
  for (const planes of [1, 2, 5, 9]) {
    const x = f32(() => rng.int(-1, 1), [1, planes, 6, 7]);
    await expectNodeMatches('MaxPool', [x], { kernel_shape: [2, 3], pads: [1, 1, 1, 1] }, { outputs: 2 });
  }
});
