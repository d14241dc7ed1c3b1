import {
  expectMatchesReference,
  expectNodeFails,
  expectNodeMatches,
  f32,
  i64,
  node,
  random,
  tensor,
} from '../../support/index.js';
import { expectMatchesOnViews, strided } from '../../support/views.js';
import { NUMBERS, anyAxis, indices, sweep } from '../sweep.js';

sweep(
  'Gather',
  (rng, dims, type) => {
    const axis = anyAxis(rng, dims);
    const picked = indices(rng, dims.at(axis) ? rng.dims(rng.int(0, 2), 1, 3) : [0], dims.at(axis));
    return expectMatchesOnViews('Gather', [strided(rng, dims, type), picked], { axis });
  },
  { leastRank: 1, types: NUMBERS, cases: 48 },
);

test('GatherElements and ScatterND over long rows', async () => {
  const rng = random(6);
  await expectNodeMatches('GatherElements', [rng.f32([4, 150]), indices(rng, [3, 130], 4)]);
  const places = i64(rng.shuffle([...Array(150).keys()]), [150, 1]);
  await expectNodeMatches('ScatterND', [rng.f32([150]), places, rng.f32([150])]);
});

// onnxruntime copies only the first string of each slice.
test('Gather of strings', () =>
  expectNodeMatches(
    'Gather',
    [tensor('string', [...'abcd'], [2, 2]), i64([1, 0])],
    {},
    { expected: [tensor('string', [...'cdab'], [2, 2])] },
  ));

sweep(
  'GatherElements',
  (rng, dims, type) => {
    const axis = anyAxis(rng, dims);
    const shape = dims.map((dim) => rng.int(1, dim)).with(axis, rng.int(1, 9));
    return expectMatchesOnViews(
      'GatherElements',
      [strided(rng, dims, type), indices(rng, shape, dims.at(axis))],
      { axis },
    );
  },
  { leastRank: 1, empty: false },
);

const tuples = (rng, grid, sizes) =>
  i64(
    (index) => rng.int(-sizes[index % sizes.length], sizes[index % sizes.length] - 1),
    [...grid, sizes.length],
  );

sweep(
  'GatherND',
  (rng, dims, type) => {
    const batch = rng.int(0, dims.length - 1);
    const picked = tuples(
      rng,
      [...dims.slice(0, batch), rng.int(0, 5)],
      dims.slice(batch, rng.int(batch + 1, dims.length)),
    );
    return expectMatchesOnViews('GatherND', [strided(rng, dims, type), picked], { batch_dims: batch });
  },
  { leastRank: 1, empty: false },
);

const REDUCTIONS = ['none', 'add', 'mul', 'max', 'min'];

const scatters = { leastRank: 1, empty: false, types: ['float32', 'float64', 'int64', 'int32', 'uint8'] };

const small = { min: 0, max: 2 };

sweep(
  'ScatterElements',
  (rng, dims, type) => {
    const axis = anyAxis(rng, dims);
    const shape = dims.map((dim) => rng.int(1, dim));
    const inputs = [
      strided(rng, dims, type, small),
      indices(rng, shape, dims.at(axis)),
      strided(rng, shape, type, small),
    ];
    return expectMatchesOnViews('ScatterElements', inputs, { axis, reduction: rng.pick(REDUCTIONS) });
  },
  scatters,
);

sweep(
  'ScatterND',
  (rng, dims, type) => {
    const depth = rng.int(1, dims.length);
    const count = rng.int(0, 3);
    const inputs = [
      strided(rng, dims, type, small),
      tuples(rng, [count], dims.slice(0, depth)),
      strided(rng, [count, ...dims.slice(depth)], type, small),
    ];
    return expectMatchesOnViews(
      'ScatterND',
      inputs,
      { reduction: rng.pick(REDUCTIONS) },
      { reference: { intraOpNumThreads: 1 } },
    );
  },
  scatters,
);

test('a scatter does not overwrite data that is also its updates', () =>
  expectMatchesReference(
    {
      nodes: [node('Neg', 'x', 'own'), node('ScatterElements', ['own', 'at', 'own'], 'y')],
      outputs: ['y'],
    },
    { x: f32([1, 2, 3, 4]), at: i64([3, 2, 1, 0]) },
  ));

describe('a scatter that takes the mean', () => {
  const rng = random(29);
  const options = { opset: 29, reference: { python: 'onnx' } };
  const mean = { reduction: 'mean' };

  test.each(['float16', 'float32', 'float64', 'int8', 'uint8', 'int64'])('of %s', async (type) => {
    const indices = (dims) => rng.tensor('int32', dims, { min: -4, max: 3 });
    const data = rng.tensor(type, [5, 4, 3]);
    await expectNodeMatches(
      'ScatterElements',
      [data, indices([5, 9, 2]), rng.tensor(type, [5, 9, 2])],
      { ...mean, axis: 1 },
      options,
    );
    await expectNodeMatches('ScatterND', [data, indices([30, 2]), rng.tensor(type, [30, 3])], mean, options);
  });

  test.each([
    ['uint64', 2n ** 64n - 1n],
    ['int64', -(2n ** 63n)],
    ['float32', 3e38],
  ])('of %s does not overflow', (type, value) =>
    expectNodeMatches(
      'ScatterElements',
      [tensor(type, [value]), i64([0, 0]), tensor(type, [value, value])],
      mean,
      { opset: 29, expected: [tensor(type, [value])] },
    ),
  );
});

test.each(['uint8', 'float32', 'int64'])('gathers of %s by many indices', async (type) => {
  const rng = random(3);
  const indices = (size, dims) => rng.tensor('int64', dims, { min: -size, max: size - 1 });
  const data = rng.tensor(type, [21, 30, 2]);
  await expectNodeMatches('Gather', [data, indices(30, [1100])], { axis: 1 });
  await expectNodeMatches('GatherElements', [data, indices(30, [21, 13, 1])], { axis: 1 });
  await expectNodeMatches('GatherElements', [data, indices(2, [21, 30, 11])], { axis: 2 });
  const wide = rng.tensor(type, [9, 35]);
  await expectNodeMatches('GatherElements', [wide, indices(9, [4, 33])]);
  for (const bad of [9, -10, 2 ** 32]) {
    const stray = i64((at) => (at === 70 ? bad : 0), [4, 33]);
    await expectNodeFails(
      'GatherElements',
      [wide, stray],
      {},
      ['INVALID_INPUT'],
      new RegExp(`index ${bad} `),
    );
  }
});
