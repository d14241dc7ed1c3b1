import {
  bool,
  expectMatchesReference,
  expectNodeFails,
  expectNodeMatches,
  f32,
  i32,
  i64,
  node,
  random,
  sizeOf,
  tensor,
  typeCode,
  weight,
} from '../../support/index.js';
import { expectMatchesOnViews, ints, strided } from '../../support/views.js';

// One type of each element size, and strings.
const TYPES = ['float32', 'float32', 'int64', 'uint8', 'float16', 'string'];
const NUMBERS = ['float32', 'float32', 'int64', 'uint8', 'float64'];
const MAX = 2n ** 63n - 1n;

/** Calls `check(rng, dims, type)` for ranks from `leastRank` to 6, with some empty shapes. */
function sweep(name, check, { leastRank = 0, types = TYPES, empty = true, cases = 28 } = {}) {
  test(name, async () => {
    const rng = random(name.length);
    for (let index = 0; index < cases; index++) {
      const rank = leastRank + (index % (7 - leastRank));
      const dims = rng.dims(rank, 1, rank > 3 ? 3 : 7);
      if (empty && rank > 0 && index % 8 === 5) dims[rng.int(0, rank - 1)] = 0;
      await check(rng, dims, rng.pick(types));
    }
  });
}

const anyAxis = (rng, dims) => rng.int(-dims.length, dims.length - 1);
const someAxes = (rng, rank) => rng.shuffle([...Array(rank).keys()]).slice(0, rng.int(1, rank));
const signed = (rng, axes, rank) => axes.map((axis) => (rng.bool() ? axis - rank : axis));
const indices = (rng, dims, size) =>
  rng.tensor(rng.pick(['int32', 'int64']), dims, { min: -size, max: size - 1 });

describe('views', () => {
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

  sweep(
    'Slice',
    (rng, dims, type) => {
      const axes = someAxes(rng, dims.length);
      const steps = axes.map(() => rng.pick([1, 1, 2, 3, -1, -1, -2]));
      const starts = steps.map((step) => (rng.bool() ? rng.int(-3, 3) : step > 0 ? 0 : -1));
      const ends = steps.map((step) => (rng.bool(0.3) ? rng.int(-9, 9) : step > 0 ? MAX : -MAX));
      return expectMatchesOnViews('Slice', [
        strided(rng, dims, type),
        ...[starts, ends, signed(rng, axes, dims.length), steps].map((list) => ints(list)),
      ]);
    },
    { leastRank: 1, cases: 60 },
  );

  test('Slice takes the extreme steps and bounds', async () => {
    const slice = (list, expected) =>
      expectNodeMatches(
        'Slice',
        [f32([1, 2, 3]), ...list.map((value) => ints([value]))],
        {},
        { expected: [f32(expected)] },
      );
    await slice([-MAX - 1n, MAX, 0, MAX], [1]);
    await slice([MAX, -MAX - 1n, 0, -MAX - 1n], [3]);
  });

  sweep(
    'Split',
    (rng, dims, type) => {
      const axis = anyAxis(rng, dims);
      const first = rng.int(0, dims.at(axis));
      const second = rng.int(0, dims.at(axis) - first);
      return expectMatchesOnViews(
        'Split',
        [strided(rng, dims, type), ints([first, second, dims.at(axis) - first - second])],
        { axis },
        { outputs: 3 },
      );
    },
    { leastRank: 1 },
  );
});

describe('copies', () => {
  sweep(
    'Concat',
    (rng, dims, type) => {
      const axis = anyAxis(rng, dims);
      const parts = rng.dims(rng.int(1, 4), 0, 4).map((size) => strided(rng, dims.with(axis, size), type));
      return expectMatchesOnViews('Concat', parts, { axis });
    },
    { leastRank: 1, cases: 48 },
  );

  test('Concat of many inputs, and after an empty one of another shape', async () => {
    await expectNodeMatches(
      'Concat',
      Array.from({ length: 40 }, (_, index) => i64([index])),
      { axis: 0 },
    );
    await expectNodeMatches(
      'Concat',
      [f32([], [0, 0]), f32([1, 2], [1, 2])],
      { axis: 0 },
      { expected: [f32([1, 2], [1, 2])] },
    );
  });

  for (const mode of ['constant', 'reflect', 'edge', 'wrap']) {
    sweep(
      `Pad with ${mode}`,
      (rng, dims, type) => {
        const axes = someAxes(rng, dims.length);
        const least = (axis) => (mode === 'constant' && dims[axis] > 2 ? -1 : 0);
        const pads = [...axes, ...axes].map((axis) =>
          rng.int(least(axis), mode === 'reflect' || mode === 'wrap' ? dims[axis] - 1 : 3),
        );
        const value = rng.bool() ? rng.tensor(type, []) : null;
        return expectMatchesOnViews('Pad', [strided(rng, dims, type), ints(pads), value, ints(axes)], {
          mode,
        });
      },
      { leastRank: 1, types: NUMBERS, empty: mode === 'constant', cases: 18 },
    );
  }

  test('Pad goes round more than once, and crops before it repeats', async () => {
    const pad = (mode, pads, expected) =>
      expectNodeMatches('Pad', [f32([1, 2, 3]), ints(pads)], { mode }, { expected: [f32(expected)] });
    await pad('reflect', [5, 4], [2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3]);
    await pad('wrap', [4, 4], [3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1]);
    await pad('wrap', [-1, 3], [2, 3, 2, 3, 2]);
    await pad('edge', [-1, -1], [2]);
    await pad('constant', [-4, 3], [0, 0]);
  });

  sweep(
    'Tile',
    (rng, dims, type) =>
      expectMatchesOnViews('Tile', [
        strided(rng, dims, type),
        ints(dims.map(() => (rng.bool(0.05) ? 0 : rng.int(1, 3)))),
      ]),
    { leastRank: 1, types: NUMBERS },
  );

  sweep(
    'CenterCropPad',
    (rng, dims, type) => {
      const axes = someAxes(rng, dims.length);
      return expectMatchesOnViews('CenterCropPad', [strided(rng, dims, type), ints(rng.dims(axes.length))], {
        axes,
      });
    },
    { leastRank: 1, types: NUMBERS, empty: false, cases: 12 },
  );

  sweep(
    'Trilu',
    (rng, dims, type) =>
      expectMatchesOnViews('Trilu', [strided(rng, dims, type), i64(rng.int(-4, 4))], {
        upper: rng.int(0, 1),
      }),
    { leastRank: 2, types: ['float32', 'int64'], cases: 15 },
  );

  test('DepthToSpace and SpaceToDepth', async () => {
    const rng = random(3);
    for (const blocksize of [1, 2, 2, 3]) {
      for (const mode of ['DCR', 'CRD']) {
        await expectMatchesOnViews('DepthToSpace', [strided(rng, [2, 3 * blocksize ** 2, 4, 5])], {
          blocksize,
          mode,
        });
      }
      await expectMatchesOnViews('SpaceToDepth', [strided(rng, [2, 3, 4 * blocksize, 5 * blocksize])], {
        blocksize,
      });
    }
  });

  sweep(
    'ReverseSequence',
    (rng, dims, type) => {
      const batch = rng.int(0, 1);
      const lengths = rng.tensor('int64', [dims[batch]], { min: 1, max: dims[1 - batch] });
      return expectMatchesOnViews('ReverseSequence', [strided(rng, dims, type), lengths], {
        batch_axis: batch,
        time_axis: 1 - batch,
      });
    },
    { leastRank: 2, empty: false, cases: 10 },
  );
});

describe('indexing', () => {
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

  sweep(
    'OneHot',
    (rng, dims) =>
      expectNodeMatches('OneHot', [rng.tensor('int64', dims, { min: -6, max: 6 }), ints(4), f32([2, 7])], {
        axis: rng.int(-dims.length - 1, dims.length),
      }),
    { leastRank: 1, cases: 12 },
  );
});

describe('sizes that depend on data', () => {
  sweep(
    'NonZero',
    (rng, dims, type) =>
      expectMatchesOnViews('NonZero', [strided(rng, dims, type, { min: 0, max: 1, special: true })]),
    { leastRank: 1, types: ['float32', 'int64', 'bool'], cases: 18 },
  );

  test('NonZero of a scalar has no coordinates', () =>
    expectNodeMatches('NonZero', [f32(3)], {}, { expected: [i64([], [0, 1])] }));

  sweep(
    'Compress',
    (rng, dims, type) => {
      const axis = rng.bool(0.7) ? anyAxis(rng, dims) : undefined;
      const size = axis === undefined ? sizeOf(dims) : dims.at(axis);
      return expectMatchesOnViews(
        'Compress',
        [strided(rng, dims, type), rng.tensor('bool', [rng.int(size >> 1, size)])],
        { axis },
      );
    },
    { leastRank: 1, cases: 18 },
  );

  sweep(
    'Unique',
    (rng, dims, type) => {
      const data = tensor(type, () => rng.int(-1, 1), dims);
      return expectNodeMatches(
        'Unique',
        [data],
        { axis: rng.bool() ? anyAxis(rng, dims) : undefined, sorted: rng.int(0, 1) },
        { outputs: 4 },
      );
    },
    { leastRank: 1, types: ['float32', 'int64', 'int8'], empty: false },
  );

  sweep(
    'TopK',
    (rng, dims, type) => {
      const axis = anyAxis(rng, dims);
      const data = strided(rng, dims.with(axis, 40), type, { min: -9, max: 9 });
      return expectMatchesOnViews(
        'TopK',
        [data, ints([rng.pick([0, 1, 5, 40])])],
        { axis, largest: rng.int(0, 1) },
        { outputs: 2 },
      );
    },
    { leastRank: 1, types: ['float32', 'float64', 'int32', 'int64'], empty: false, cases: 18 },
  );

  test('NonMaxSuppression', async () => {
    const rng = random(4);
    for (const [count, limit, least] of [
      [300, 20, 0.5],
      [300, MAX, 0.9],
      [50, MAX, null],
      [50, 0, null],
      [50, 5, 2],
      [0, 5, 0],
    ]) {
      for (const centred of [0, 1]) {
        const inputs = [
          rng.f32([2, count, 4], { min: 0, max: 9 }),
          f32(() => rng.int(0, 50) / 50, [2, 3, count]),
          ints([limit]),
          f32([0.3]),
          least === null ? null : f32([least]),
        ];
        await expectNodeMatches('NonMaxSuppression', inputs, { center_point_box: centred });
      }
    }
  });
});

describe('generators', () => {
  test('Range', async () => {
    for (const type of ['float32', 'float64', 'int16', 'int32', 'int64']) {
      for (const numbers of [
        [0, 10, 3],
        [10, -2, -4],
        [3, 3, 1],
        [5, 1, 1],
      ]) {
        await expectNodeMatches(
          'Range',
          numbers.map((number) => tensor(type, number)),
        );
      }
    }
    await expectNodeMatches('Range', [f32(0.5), f32(2), f32(0.1)]);
    await expectNodeMatches('Range', [i64(-MAX), i64(MAX), i64(MAX)], {}, { expected: [i64([-MAX, 0])] });
  });

  test('ConstantOfShape', async () => {
    for (const value of [undefined, bool([1]), tensor('float16', [1.5]), i32([-7]), i64([MAX])]) {
      for (const dims of [[], [2, 0], [3, 7]])
        await expectNodeMatches('ConstantOfShape', [i64(dims)], { value });
    }
  });

  test('EyeLike', async () => {
    for (const k of [-5, -1, 0, 2, 9])
      await expectNodeMatches('EyeLike', [f32(0, [3, 4])], { k, dtype: typeCode('int64') });
  });
});

test('old opsets take their lists as attributes', async () => {
  const x = random(5).f32([3, 1, 6]);
  await expectNodeMatches('Slice', [x], { starts: [1, -4], ends: [9, -1], axes: [0, 2] }, { opset: 9 });
  await expectNodeMatches('Squeeze', [x], { axes: [1] }, { opset: 7 });
  await expectNodeMatches('Unsqueeze', [x], { axes: [-1, 0] }, { opset: 11 });
  await expectNodeMatches('Split', [x], { axis: 2, split: [2, 4] }, { opset: 11, outputs: 2 });
  await expectNodeMatches('Split', [x], { axis: 2 }, { opset: 7, outputs: 3 });
  await expectNodeMatches('Pad', [x], { pads: [1, 0, 2, 0, 1, -1], value: 1.5 }, { opset: 10 });
  await expectNodeMatches('TopK', [x], { k: 2 }, { opset: 9, outputs: 2 });
  await expectNodeMatches('Scatter', [f32([1, 2, 3]), i64([2]), f32([9])], {}, { opset: 9 });
});

describe('bad input', () => {
  const x = f32(1, [2, 3]);
  test.each([
    ['Gather', [x, i64([0, 2])], /index 2 is out of range/],
    ['Gather', [x, i64(-3)], /index -3 is out of range/],
    ['Gather', [weight(x), i64(2n ** 32n)], /out of range/],
    ['GatherElements', [x, i64([5], [1, 1])], /out of range/],
    ['GatherND', [x, i64([0, 3], [1, 2])], /out of range/],
    ['ScatterND', [x, i64([2], [1, 1]), f32(0, [1, 3])], /out of range/],
    ['ScatterElements', [x, i64([-3], [1, 1]), f32(0, [1, 1])], /out of range/],
    ['ReverseSequence', [x, i64([1, 1, 3])], /length 3/],
  ])('%s refuses an index out of range', (op, inputs, message) =>
    expectNodeFails(op, inputs, {}, 'INVALID_INPUT', message),
  );

  test.each([
    ['Reshape', [x, i64([4, -1])], {}, /cannot be reshaped/],
    ['Reshape', [x, i64([-1, -1])], {}, /more than one -1/],
    ['Reshape', [x, i64([-2, -3])], {}, /negative/],
    ['Squeeze', [x, i64([0])], {}, /not of size 1/],
    ['Unsqueeze', [x, i64([1, 1])], {}, /repeated/],
    ['Transpose', [x], { perm: [0, 0] }, /repeated/],
    ['Transpose', [x], { perm: [0, 2, 1] }, /does not fit/],
    ['Expand', [x, i64([2, 4])], {}, /broadcast/],
    ['Slice', [x, i64([0]), i64([1]), i64([0]), i64([0])], {}, /step/],
    ['Split', [x, i64([MAX])], {}, /add up/],
    ['Concat', [x, f32(1, [2, 4])], { axis: 0 }, /cannot be joined/],
    ['Pad', [x, i64([0, 1])], {}, /pads/],
    ['Pad', [x, i64([0, -2, 0, -2])], {}, /negative/],
    ['Pad', [f32([]), i64([1, 1])], { mode: 'edge' }, /no elements/],
    ['Tile', [x, i64([1, -1])], {}, /negative/],
    ['GatherElements', [x, i64(0, [1, 4])], {}, /do not fit/],
    ['ScatterND', [x, i64([0], [1, 1]), f32(0, [1, 2])], {}, /updates/],
    ['TopK', [x, i64([4])], {}, /k is 4/],
    ['Range', [f32(0), f32(1), f32(0)], {}, /delta/],
    ['Range', [f32(0), f32(NaN), f32(1)], {}, /not a number/],
    ['DepthToSpace', [f32(0, [1, 3, 1, 1])], { blocksize: 2 }, /blocks/],
  ])('%s refuses what does not fit', (op, inputs, attributes, message) =>
    expectNodeFails(op, inputs, attributes, ['INVALID_INPUT', 'INVALID_MODEL'], message),
  );

  test.each([
    ['Tile', [x, i64([MAX, 1])]],
    ['Pad', [x, i64([MAX, 0, MAX, 0])]],
    ['ConstantOfShape', [i64([2 ** 20, 2 ** 20])]],
    ['Range', [f32(0), f32(Infinity), f32(1)]],
  ])('%s refuses a size past the limit', (op, inputs) => expectNodeFails(op, inputs, {}, 'LIMIT'));
});
