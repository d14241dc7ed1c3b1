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
  await expectNodeFails(
    'MaxUnpool',
    [f32(1, one), i64(0, one), i64(one)],
    { kernel_shape: [2] },
    BAD,
    /hold/,
  );
});
