import {
  expectMatchesReference,
  expectNodeFails,
  expectNodeMatches,
  f32,
  floats,
  node,
  random,
  runReference,
  model,
  tensor,
  typeCode,
  weight,
} from '../../support/index.js';
import { randomWindow } from './random-window.js';

const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];

const CLOSE = { atol: 1e-4 };

const CHANNELS = [1, 2, 3, 4, 7, 8, 9, 17];

describe.each([
  ['constant', weight],
  ['fed', (value) => value],
])('with %s weights', (kind, give) => {
  const seed = kind.length;

  function expectConv(rng, image, filters, attributes, options = CLOSE) {
    const inputs = [rng.f32(image), give(rng.f32(filters))];
    if (rng.bool(0.7)) inputs.push(give(rng.f32([filters[0]])));
    return expectNodeMatches('Conv', inputs, attributes, options);
  }

  test.each([1, 2, 3])('Conv over %i axes', async (rank) => {
    const rng = random(seed + rank);
    for (let trial = 0; trial < 25; trial++) {
      const { kernel, size, attributes } = randomWindow(rng, rank);
      const [group, inputs, outputs] = [rng.pick([1, 1, 2, 3]), rng.pick(CHANNELS), rng.pick(CHANNELS)];
      await expectConv(rng, [rng.int(1, 2), group * inputs, ...size], [group * outputs, inputs, ...kernel], {
        ...attributes,
        group,
      });
    }
  });

  test('depthwise Conv with any window', async () => {
    const rng = random(seed);
    for (let trial = 0; trial < 30; trial++) {
      const { kernel, size, attributes } = randomWindow(rng, rng.int(1, 3));
      const group = rng.pick(CHANNELS);
      await expectConv(rng, [rng.int(1, 2), group, ...size], [group, 1, ...kernel], { ...attributes, group });
    }
  });

  test.each([
    [3, 1],
    [3, 2],
    [5, 1],
    [5, 2],
    [7, 1],
    [9, 1],
  ])('depthwise Conv of %i taps with stride %i', async (taps, stride) => {
    const rng = random(seed);
    const pad = taps >> 1;
    await expectConv(rng, [1, 14, 9, 61], [14, 1, taps, taps], {
      group: 14,
      strides: [stride, stride],
      pads: [pad, pad, pad, pad],
    });
    await expectConv(rng, [1, 130, 301], [130, 1, taps], { group: 130, strides: [stride], pads: [pad, 0] });
  });

  test('3x3 Conv with channels enough for Winograd', async () => {
    const rng = random(seed);
    const sizes = [
      [8, 8],
      [9, 14],
      [23, 29],
      [70, 71],
    ];
    for (const size of sizes) {
      const [inputs, outputs] = [rng.pick([16, 20, 36]), rng.pick([16, 20, 28])];
      await expectConv(
        rng,
        [rng.int(1, 2), inputs, ...size],
        [outputs, inputs, 3, 3],
        { pads: rng.dims(4, 0, 2) },
        { ofRange: 1e-5 },
      );
    }
  });

  test('Winograd with weights that are kept or made again, and with every height of the last band', async () => {
    const rng = random(seed);
    for (let tiles = 2; tiles <= 16; tiles++) {
      const [inputs, outputs] = rng.pick([
        [32, 32],
        [68, 20],
        [100, 44],
      ]);
      const image = [1, inputs, tiles % 2 ? 11 : 6, 4 * tiles - rng.int(0, 2)];
      await expectConv(rng, image, [outputs, inputs, 3, 3], { pads: [1, 1, 1, 1] }, { ofRange: 1e-5 });
    }
  });

  test.each(['VALID', 'SAME_UPPER', 'SAME_LOWER'])(
    'Conv and ConvTranspose with auto_pad %s',
    async (auto_pad) => {
      const rng = random(seed);
      for (const strides of [
        [1, 1],
        [2, 3],
      ]) {
        await expectConv(rng, [1, 3, 8, 10], [5, 3, 3, 4], { auto_pad, strides });
        await expectNodeMatches('ConvTranspose', [rng.f32([1, 3, 4, 5]), give(rng.f32([3, 2, 3, 4]))], {
          auto_pad,
          strides,
        });
      }
    },
  );

  test.each([1, 2, 3])('ConvTranspose over %i axes', async (rank) => {
    const rng = random(seed + rank);
    for (let trial = 0; trial < 20; trial++) {
      const { kernel, size, attributes } = randomWindow(rng, rank);
      const [group, inputs, outputs] = [rng.pick([1, 1, 2, 3]), rng.pick(CHANNELS), rng.pick(CHANNELS)];
      const image = [rng.int(1, 2), group * inputs, ...size.map((dim) => Math.max(dim, 3))];
      await expectNodeMatches(
        'ConvTranspose',
        [
          rng.f32(image),
          give(rng.f32([group * inputs, outputs, ...kernel])),
          give(rng.f32([group * outputs])),
        ],
        {
          ...attributes,
          group,
          pads: rng.dims(2 * rank, 0, 1),
          output_padding: attributes.strides.map((stride) => rng.int(0, stride - 1)),
        },
        CLOSE,
      );
    }
  });

  test.each([[[9, 8]], [[8, 7]], [[10, 9]]])('ConvTranspose to the output_shape %j', (output_shape) => {
    const rng = random(seed);
    return expectNodeMatches('ConvTranspose', [rng.f32([1, 2, 4, 3]), give(rng.f32([2, 3, 3, 3]))], {
      strides: [2, 3],
      output_shape,
    });
  });

  test('Conv of an empty batch, and over no channels', async () => {
    await expectNodeMatches(
      'Conv',
      [f32(1, [0, 2, 5]), give(f32(1, [3, 2, 2]))],
      {},
      { expected: [f32(0, [0, 3, 4])] },
    );
    await expectNodeMatches(
      'Conv',
      [f32(1, [1, 0, 3]), give(f32(1, [2, 0, 2])), give(f32([5, 6]))],
      {},
      { expected: [f32([5, 5, 6, 6], [1, 2, 2])] },
    );
  });

  test('Conv carries NaN and infinity', async () => {
    const rng = random(seed);
    const image = rng.f32([1, 16, 10, 10]);
    image.data[1555] = Infinity;
    await expectNodeMatches('Conv', [image, give(rng.f32([16, 16, 3, 3]))], {}, CLOSE);
    for (const group of [1, 4]) {
      await expectNodeMatches(
        'Conv',
        [rng.f32([1, 4, 6, 9], { special: true }), give(rng.f32([4, 4 / group, 1, 3]))],
        { group, pads: [0, 1, 0, 1] },
      );
    }
  });

  test('Winograd keeps a NaN at any pixel to its own windows, with a residual too', async () => {
    const rng = random(seed);
    const images = Array.from({ length: 36 }, (_, pixel) => {
      const x = rng.f32([1, 36, 6, 6]);
      x.data[36 * pixel + pixel] = NaN;
      return { x, other: rng.f32([1, 16, 6, 6]) };
    });
    const initializers = { w: rng.f32([16, 36, 3, 3]), mix: rng.f32([16, 16, 1, 1]) };
    const nodes = [
      node('Conv', ['x', 'w'], 'plain', { pads: [0, 0, 2, 2] }),
      // The sum is written over this residual.
      node('Conv', ['other', 'mix'], 'residual'),
      node('Conv', ['x', 'w'], 'padded', { pads: [1, 1, 1, 1] }),
      node('Add', ['padded', 'residual'], 'sum'),
    ];
    await expectMatchesReference({ nodes, initializers, outputs: ['plain', 'sum'] }, images, CLOSE);
  });

  test.each(['Conv', 'ConvTranspose'])('%s in float64 and float16', async (op) => {
    const rng = random(seed);
    const attributes = { group: 2, strides: [2, 1], pads: [1, 0, 0, 1], dilations: [1, 2] };
    // Small integers, so that every type holds the result exactly.
    const inputs = [[2, 4, 5, 6], op === 'Conv' ? [6, 2, 2, 3] : [4, 3, 2, 3], [6]].map((dims) =>
      f32(() => rng.int(-4, 4), dims),
    );
    const reference = model({
      nodes: [node(op, ['x', 'w', 'b'], 'y', attributes)],
      inputs: { x: 'float32', w: 'float32', b: 'float32' },
      outputs: { y: 'float32' },
    });
    const { y } = await runReference(reference, { x: inputs[0], w: inputs[1], b: inputs[2] });
    for (const type of ['float64', 'float16']) {
      const [x, w, b, expected] = [...inputs, y].map(({ data, dims }) => tensor(type, data, dims));
      await expectNodeMatches(op, [x, give(w), give(b)], attributes, { expected: [expected] });
    }
  });

  test.each([
    ['Relu', []],
    ['Tanh', []],
    ['Sigmoid', []],
    ['LeakyRelu', [0.1]],
    ['Clip', [-0.5, 1]],
    ['HardSigmoid', [0.3, 0.4]],
  ])('FusedConv with %s and a sum', (activation, parameters) => {
    const rng = random(seed);
    const inputs = [
      rng.f32([1, 3, 6, 6]),
      give(rng.f32([5, 3, 3, 3])),
      give(rng.f32([5])),
      rng.f32([1, 5, 4, 4]),
    ];
    return expectNodeMatches('com.microsoft.FusedConv', inputs, {
      activation,
      ...(parameters.length && { activation_params: floats(parameters) }),
    });
  });

  test.each([
    [
      [
        [1, 3, 5, 5],
        [2, 4, 3, 3],
      ],
      {},
      /do not suit/,
    ],
    [
      [
        [1, 4, 5, 5],
        [3, 2, 3, 3],
      ],
      { group: 2 },
      /groups/,
    ],
    [
      [
        [1, 3, 5, 5],
        [2, 3, 3],
      ],
      {},
      /does not suit/,
    ],
    [
      [
        [3, 5],
        [2, 5],
      ],
      {},
      /spatial axis/,
    ],
    [
      [
        [1, 3, 2, 5],
        [2, 3, 3, 3],
      ],
      {},
      /does not fit/,
    ],
    [
      [
        [1, 3, 5, 5],
        [2, 3, 0, 3],
      ],
      {},
      /empty/,
    ],
    [[[1, 3, 5, 5], [2, 3, 3, 3], [3]], {}, /bias/],
    [
      [
        [1, 3, 5, 5],
        [2, 3, 3, 3],
      ],
      { group: 0 },
      /group/,
    ],
    [
      [
        [1, 3, 5, 5],
        [2, 3, 3, 3],
      ],
      { strides: [1, 0] },
      /strides/,
    ],
    [
      [
        [1, 3, 5, 5],
        [2, 3, 3, 3],
      ],
      { dilations: [1] },
      /dilations/,
    ],
    [
      [
        [1, 3, 5, 5],
        [2, 3, 3, 3],
      ],
      { pads: [0, -1, 0, 0] },
      /pads/,
    ],
    [
      [
        [1, 3, 5, 5],
        [2, 3, 3, 3],
      ],
      { kernel_shape: [2, 2] },
      /kernel_shape/,
    ],
    [
      [
        [1, 3, 5, 5],
        [2, 3, 3, 3],
      ],
      { auto_pad: 'SAME' },
      /auto_pad/,
    ],
  ])('Conv refuses %j with %j', ([image, ...rest], attributes, message) =>
    expectNodeFails(
      'Conv',
      [f32(1, image), ...rest.map((dims) => give(f32(1, dims)))],
      attributes,
      BAD,
      message,
    ),
  );
});

test.each([
  ['Conv', [132, 64, 3, 3], { pads: [1, 1, 1, 1] }],
  ['Conv', [132, 32, 3, 3], { group: 2, strides: [2, 2] }],
  ['Conv', [601, 64, 1, 1], {}],
  ['ConvTranspose', [64, 70, 3, 3], { strides: [2, 2] }],
])('%s reads float16 weights of %j', (op, filters, attributes) => {
  const rng = random(1);
  return expectMatchesReference(
    {
      nodes: [
        node('Cast', 'halves', 'w', { to: typeCode('float32') }),
        node(op, ['x', 'w'], 'y', attributes),
      ],
      initializers: { halves: rng.tensor('float16', filters) },
      outputs: ['y'],
    },
    { x: rng.f32([1, 64, 9, 10]) },
    { ofRange: 1e-5 },
  );
});
