import { expectNodeMatches, f32, random, sizeOf } from '../../support/index.js';
import { expectMatchesOnViews, ints, strided } from '../../support/views.js';
import { signed, sweep } from '../sweep.js';

sweep(
  'Reshape regroups any layout',
  (rng, dims, type) => {
    const factors = dims.flatMap((dim) => (dim > 2 && dim % 2 === 0 ? [dim / 2, 2] : [dim]));
    const shape = [1];
    for (const factor of factors) shape.push(rng.bool() ? factor * shape.pop() : factor);
    if (sizeOf(dims) > 0 && rng.bool()) shape[rng.int(0, shape.length - 1)] = -1;
    return expectMatchesOnViews('Reshape', [strided(rng, dims, type), ints(shape)], { allowzero: 1 });
  },
  { cases: 84 },
);

test('Reshape copies a dimension for 0, in an empty batch too', async () => {
  await expectNodeMatches('Reshape', [random().f32([2, 3, 4]), ints([0, -1])]);
  await expectNodeMatches(
    'Reshape',
    [f32([], [0, 3, 4]), ints([0, -1])],
    {},
    { expected: [f32([], [0, 12])] },
  );
});

sweep('Flatten', (rng, dims, type) =>
  expectMatchesOnViews('Flatten', [strided(rng, dims, type)], { axis: rng.int(-dims.length, dims.length) }),
);

sweep('Squeeze', (rng, dims, type) => {
  const ones = [...dims.keys()].filter((axis) => dims[axis] === 1 && rng.bool());
  return expectMatchesOnViews('Squeeze', [
    strided(rng, dims, type),
    ...(ones.length ? [ints(signed(rng, ones, dims.length))] : []),
  ]);
});

sweep('Unsqueeze', (rng, dims, type) => {
  const rank = dims.length + 2;
  const axes = signed(rng, rng.shuffle([...Array(rank).keys()]).slice(0, 2), rank);
  return expectMatchesOnViews('Unsqueeze', [strided(rng, dims, type), ints(axes)]);
});

sweep(
  'Transpose',
  (rng, dims, type) =>
    expectMatchesOnViews('Transpose', [strided(rng, dims, type)], {
      perm: rng.bool() ? rng.shuffle([...dims.keys()]) : undefined,
    }),
  { leastRank: 1 },
);

sweep(
  'Expand',
  (rng, dims, type) =>
    expectMatchesOnViews('Expand', [
      strided(rng, rng.broadcastable(dims), type),
      ints(rng.broadcastable(dims)),
    ]),
  { empty: false },
);

test.each([2, 3])('Transpose between planes and pixels of %i channels', async (channels) => {
  const rng = random(channels);
  for (const pixels of [4, 5, 8, 9, 103]) {
    await expectNodeMatches('Transpose', [rng.f32([2, channels, pixels])], { perm: [0, 2, 1] });
    await expectNodeMatches('Transpose', [rng.f32([2, pixels, channels])], { perm: [0, 2, 1] });
  }
});

test.each(['uint8', 'float16', 'float32', 'int64'])(
  'transposes of %s with long and short axes',
  async (type) => {
    const rng = random(3);
    for (const [dims, perm] of [
      [
        [43, 29],
        [1, 0],
      ],
      [
        [301, 3],
        [1, 0],
      ],
      [
        [3, 301],
        [1, 0],
      ],
      [
        [300, 3, 3],
        [0, 2, 1],
      ],
      [
        [2, 17, 19, 2],
        [3, 0, 2, 1],
      ],
    ])
      await expectNodeMatches('Transpose', [rng.tensor(type, dims)], { perm });
  },
);
