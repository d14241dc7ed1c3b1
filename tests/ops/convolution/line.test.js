// Convolutions along one axis with channels and positions enough for Toom-Cook.
import {
  expectMatchesReference,
  expectNodeMatches,
  f32,
  importPlateau,
  model,
  node,
  random,
  typeCode,
  weight,
} from '../../support/index.js';

const CLOSE = { ofRange: 1e-5 };
const CHANNELS = [16, 17, 22, 32, 67, 140];

test.each([2, 3, 4, 5, 6, 7, 9, 11, 16])('Conv with %i taps', async (taps) => {
  const rng = random(taps);
  for (const dilation of [1, 1, 2, 5, 12]) {
    const [group, inputs, outputs] = [rng.pick([1, 1, 2]), rng.pick(CHANNELS), rng.pick(CHANNELS)];
    const reach = (taps - 1) * dilation;
    const line = rng.f32([
      rng.int(1, 2),
      group * inputs,
      reach + rng.pick([rng.int(20, 90), rng.int(300, 400)]),
    ]);
    const weights = [[group * outputs, inputs, taps], ...(rng.bool() ? [[group * outputs]] : [])];
    const attributes = { group, dilations: [dilation], pads: rng.dims(2, 0, reach + 2) };
    await expectNodeMatches(
      'Conv',
      [line, ...weights.map((dims) => weight(rng.f32(dims)))],
      attributes,
      CLOSE,
    );
  }
});

test.each([1, 2, 3, 8])('ConvTranspose with stride %i', async (stride) => {
  const rng = random(stride);
  for (const taps of [stride + 1, 2 * stride, 2 * stride + 1, 3 * stride, 7 * stride - 1]) {
    const [group, inputs, outputs] = [rng.pick([1, 1, 2]), rng.pick([35, 48, 72]), rng.pick([37, 44, 70])];
    const line = rng.f32([rng.int(1, 2), group * inputs, rng.pick([rng.int(80, 99), 350])]);
    const weights = [[group * inputs, outputs, taps], [group * outputs]].map((dims) => weight(rng.f32(dims)));
    const attributes = {
      group,
      strides: [stride],
      pads: rng.dims(2, 0, taps),
      output_padding: [rng.int(0, stride - 1)],
    };
    await expectNodeMatches('ConvTranspose', [line, ...weights], attributes, CLOSE);
  }
});

test("an image's rows are lines, and the weights may be fed", () => {
  const rng = random(1);
  return expectNodeMatches(
    'Conv',
    [rng.f32([2, 24, 9, 17]), rng.f32([20, 24, 1, 7])],
    { pads: [0, 3, 0, 3] },
    CLOSE,
  );
});

test.each(['Conv', 'ConvTranspose'])('%s with weights kept in float16', (op) => {
  const rng = random(2);
  return expectMatchesReference(
    {
      nodes: [node('Cast', 'halves', 'w', { to: typeCode('float32') }), node(op, ['x', 'w'], 'y')],
      initializers: { halves: rng.tensor('float16', [76, 76, 5]) },
      outputs: ['y'],
    },
    { x: rng.f32([1, 76, 450]) },
    CLOSE,
  );
});

describe.each([
  ['Conv', 3, { pads: [1, 1] }],
  ['Conv', 7, { dilations: [3], pads: [9, 9] }],
  ['ConvTranspose', 7, { strides: [4] }],
])('%s with %i taps', (op, taps, attributes) => {
  const rng = random(taps);
  const [channels, length] = [42, 200];
  const filters = () => rng.f32([channels, channels, taps]);

  test('NaN and infinities reach only the outputs whose windows hold them', async () => {
    const line = rng.f32([1, channels, length]);
    for (const [index, value] of [NaN, Infinity, -Infinity, Infinity, NaN].entries())
      line.data[index * 4 * length + Math.min(index * 50, length - 1)] = value;
    const [{ data }] = await expectNodeMatches(op, [line, weight(filters())], attributes, CLOSE);
    expect(data.filter((value) => !Number.isFinite(value)).length).toBeLessThanOrEqual(5 * taps * channels);
  });

  test('inputs near the largest float do not overflow on the way', () => {
    const line = f32(() => rng.float(-3e38, 3e38), [1, channels, length]);
    const small = rng.f32(filters().dims, { min: -1e-3, max: 1e-3 });
    return expectNodeMatches(op, [line, weight(small)], attributes, CLOSE);
  });

  test('a residual that is overwritten in place survives a NaN', () => {
    const x = rng.f32([1, channels, length]);
    x.data[100] = NaN;
    return expectMatchesReference(
      {
        nodes: [
          node(op, ['other', 'v'], 'residual', attributes),
          node(op, ['x', 'w'], 'product', attributes),
          node('Add', ['product', 'residual'], 'sum'),
          node('LeakyRelu', 'sum', 'y'),
        ],
        initializers: { v: filters(), w: filters() },
        outputs: ['y'],
      },
      { x, other: rng.f32(x.dims) },
      CLOSE,
    );
  });
});

test('the scratch does not grow with the line or the filter', async () => {
  const { loadSession } = await importPlateau();
  const scratchFor = async (channels, taps, length) => {
    const bytes = model({
      nodes: [
        node('Transpose', 'x', 'line', { perm: [0, 2, 1] }),
        node('Conv', ['line', 'w'], 'product', { pads: [taps - 1, 0] }),
        node('Transpose', 'product', 'y', { perm: [0, 2, 1] }),
      ],
      inputs: { x: ['float32', [1, length, channels]] },
      initializers: { w: f32(1, [channels, channels, taps]) },
      outputs: { y: 'float32' },
    });
    const session = await loadSession(bytes);
    const step = session
      .profile({ x: f32(1, [1, length, channels]) })
      .find(({ op }) => op === 'plateau.Conv');
    session.dispose();
    return step.bytes - 2 * 4 * length * channels;
  };
  for (const sizes of [
    [128, 3, 100],
    [256, 11, 2000],
  ])
    expect(await scratchFor(...sizes)).toBeLessThan(320 * 1024);
});
