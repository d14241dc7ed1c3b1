import {
  expectMatchesReference,
  expectNodeFails,
  expectNodeMatches,
  f32,
  float,
  node,
  random,
  typeCode,
  weight,
  i64,
  model,
  withSessions,
} from '../../support/index.js';

const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];
const CLOSE = { atol: 1e-4 };
// Around the tile's 4 or 6 rows, the panel's 8 columns and the four panels of one row.
const SIZES = [1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 16, 31, 33, 41];

describe.each([
  ['constant', weight],
  ['fed', (value) => value],
])('with %s weights', (_, give) => {
  test('MatMul at sizes off the tile', async () => {
    const rng = random(1);
    for (let trial = 0; trial < 40; trial++) {
      const [rows, depth, columns] = [0, 1, 2].map(() => rng.pick(SIZES));
      await expectNodeMatches('MatMul', [rng.f32([rows, depth]), give(rng.f32([depth, columns]))]);
    }
  });

  test('MatMul over several blocks of columns and chunks of the file', async () => {
    const rng = random(2);
    for (const [rows, depth, columns] of [
      [1, 300, 523],
      [29, 1100, 70],
      [3, 2, 40001],
    ]) {
      await expectNodeMatches('MatMul', [rng.f32([rows, depth]), give(rng.f32([depth, columns]))], {}, CLOSE);
    }
  });

  test('MatMul of many tiny matrices', async () => {
    const rng = random(21);
    for (let trial = 0; trial < 20; trial++) {
      const [rows, depth, columns] = [rng.int(1, 4), rng.int(1, 16), rng.int(1, 8)];
      await expectNodeMatches('MatMul', [rng.f32([11, rows, depth]), give(rng.f32([11, depth, columns]))]);
    }
  });

  test('MatMul broadcasts stacks and takes vectors', async () => {
    const rng = random(3);
    for (let trial = 0; trial < 30; trial++) {
      const batch = rng.dims(rng.int(0, 4), 1, 3);
      const [rows, depth, columns] = rng.dims(3, 1, 10);
      const a = rng.bool(0.2) ? [depth] : [...rng.broadcastable(batch), rows, depth];
      const b = rng.bool(0.2) ? [depth] : [...rng.broadcastable(batch), depth, columns];
      await expectNodeMatches('MatMul', [rng.f32(a), give(rng.f32(b))]);
    }
  });

  test.each([
    [
      [0, 3],
      [3, 4],
      [0, 4],
    ],
    [
      [2, 3],
      [3, 0],
      [2, 0],
    ],
    [
      [2, 0],
      [0, 9],
      [2, 9],
    ],
    [
      [0, 2, 3],
      [1, 3, 4],
      [0, 2, 4],
    ],
    [
      [2, 2, 0],
      [2, 0, 3],
      [2, 2, 3],
    ],
  ])('MatMul of the empty %j and %j', (a, b, result) =>
    expectNodeMatches('MatMul', [f32(1, a), give(f32(1, b))], {}, { expected: [f32(0, result)] }),
  );

  test('MatMul carries NaN and infinity', () => {
    const rng = random(4);
    return expectNodeMatches('MatMul', [
      rng.f32([9, 3], { special: true }),
      give(rng.f32([3, 11], { special: true })),
    ]);
  });

  test('Gemm with every attribute and broadcast of C', async () => {
    const rng = random(5);
    for (let trial = 0; trial < 50; trial++) {
      const [rows, depth, columns] = [0, 1, 2].map(() => rng.pick(SIZES));
      const [transA, transB] = rng.dims(2, 0, 1);
      const inputs = [
        rng.f32(transA ? [depth, rows] : [rows, depth]),
        give(rng.f32(transB ? [columns, depth] : [depth, columns])),
      ];
      if (rng.bool(0.8)) inputs.push(give(rng.f32(rng.broadcastable([rows, columns]))));
      const [alpha, beta] = [float(rng.pick([1, 0.5])), float(rng.pick([1, 0, -2]))];
      await expectNodeMatches('Gemm', inputs, { transA, transB, alpha, beta });
    }
  });

  test('FusedMatMul with transposed matrices and batches', async () => {
    const rng = random(6);
    const arrange = (matrix, trans, transBatch) => {
      const [first, second] = trans ? matrix.toReversed() : matrix;
      return transBatch ? [first, 2, 3, second] : [2, 3, first, second];
    };
    for (let flags = 0; flags < 16; flags++) {
      const [transA, transB, transBatchA, transBatchB] = [0, 1, 2, 3].map((bit) => (flags >> bit) & 1);
      const inputs = [
        rng.f32(arrange([5, 7], transA, transBatchA)),
        give(rng.f32(arrange([7, 9], transB, transBatchB))),
      ];
      await expectNodeMatches('com.microsoft.FusedMatMul', inputs, {
        transA,
        transB,
        transBatchA,
        transBatchB,
        alpha: 0.25,
      });
    }
  });

  test.each(['float16', 'float64', 'int32', 'int64', 'uint32', 'uint64'])('MatMul in %s', (type) => {
    const rng = random(7);
    return expectNodeMatches('MatMul', [rng.tensor(type, [2, 3, 5]), give(rng.tensor(type, [5, 9]))]);
  });

  test('Gemm in float64', () => {
    const rng = random(8);
    const [a, b, c] = [[5, 3], [4, 5], [4]].map((dims) => rng.tensor('float64', dims));
    return expectNodeMatches('Gemm', [a, give(b), give(c)], { transA: 1, transB: 1, alpha: 0.5, beta: 0.25 });
  });

  test.each([
    [
      'MatMul',
      [
        [2, 3],
        [4, 5],
      ],
      /cannot be multiplied/,
    ],
    ['MatMul', [[], [1, 5]], /cannot be multiplied/],
    [
      'MatMul',
      [
        [2, 1, 3],
        [3, 3, 5],
      ],
      /broadcast/,
    ],
    [
      'Gemm',
      [
        [1, 2, 3],
        [3, 5],
      ],
      /cannot be multiplied/,
    ],
    [
      'Gemm',
      [
        [1, 3],
        [3, 5],
        [2, 5],
      ],
      /cannot be added/,
    ],
    ['Gemm', [[2, 3], [3, 5], [4]], /broadcast/],
  ])('%s refuses %j', (op, [first, ...rest], message) =>
    expectNodeFails(op, [f32(1, first), ...rest.map((dims) => give(f32(1, dims)))], {}, BAD, message),
  );
});

test('MatMul reads transposed and sliced views', async () => {
  const rng = random(9);
  for (let trial = 0; trial < 24; trial++) {
    const [permA, permB] = [rng.shuffle([0, 1, 2]), rng.shuffle([0, 1, 2])];
    const before = (dims, perm) => dims.map((_, axis) => dims[perm.indexOf(axis)]);
    const [rows, columns] = [rng.pick([1, 7]), rng.pick([3, 13])];
    await expectMatchesReference(
      {
        nodes: [
          node('Transpose', 'a', 'wide', { perm: permA }),
          node('Slice', ['wide', 'start', 'end', 'axis'], 'left'),
          node('Transpose', 'b', 'right', { perm: permB }),
          node('MatMul', ['left', 'right'], 'y'),
          node('MatMul', ['left', 'w'], 'z'),
        ],
        initializers: { start: i64([1]), end: i64([10]), axis: i64([2]), w: rng.f32([9, columns]) },
        outputs: ['y', 'z'],
      },
      { a: rng.f32(before([5, rows, 12], permA)), b: rng.f32(before([5, 9, columns], permB)) },
    );
  }
});

describe('the heap holds a large matrix once', () => {
  const rng = random(10);
  const [words, width] = [4101, 260];

  async function expectSessionUnder(bytes, description, feeds) {
    const inputs = Object.fromEntries(Object.entries(feeds[0]).map(([name, { type }]) => [name, type]));
    await expectMatchesReference(description, feeds, CLOSE);
    await withSessions(model({ ...description, inputs, outputs: { y: 'float32' } }), (session) => {
      const loaded = session.runtime.memory().usedBytes;
      session.dispose();
      expect(loaded - session.runtime.memory().usedBytes).toBeLessThan(bytes);
    });
  }

  test('when an embedding is also the output projection', () =>
    expectSessionUnder(
      words * width * 4 * 1.1,
      {
        nodes: [
          node('Gather', ['table', 'ids'], 'x'),
          node('Transpose', 'table', 'w'),
          node('MatMul', ['x', 'w'], 'y'),
        ],
        initializers: { table: rng.f32([words, width]) },
        outputs: ['y'],
      },
      [{ ids: i64([7]) }, { ids: i64([1, 4100, 3]) }],
    ));

  test('packed, when a scalar scales thousands of its columns', async () => {
    const nodes = [node('MatMul', ['x', 'w'], 'product'), node('Mul', ['product', 'scale'], 'y')];
    const initializers = { w: rng.f32([4, 20000]), scale: f32(0.5) };
    const bytes = model({ nodes, initializers, inputs: { x: 'float32' }, outputs: { y: 'float32' } });
    const feeds = { x: rng.f32([1, 4]) };
    await expectMatchesReference(bytes, feeds);
    await withSessions(bytes, (session) => expect(session.profile(feeds)).toHaveLength(1));
  });

  test('and as float16 when the file has it so', () =>
    expectSessionUnder(
      words * width * 2 * 1.1,
      {
        nodes: [node('Cast', 'halves', 'w', { to: typeCode('float32') }), node('MatMul', ['x', 'w'], 'y')],
        initializers: { halves: rng.tensor('float16', [width, words]) },
        outputs: ['y'],
      },
      [{ x: rng.f32([1, width]) }, { x: rng.f32([27, width]) }],
    ));
});

describe('Einsum', () => {
  test.each([
    ['ij,jk->ik', [7, 9], [9, 11]],
    ['ij,jk', [3, 4], [4, 5]],
    ['bhqd,bhkd->bhqk', [2, 3, 5, 8], [2, 3, 7, 8]],
    ['bqhd,bkhd->kbqh', [2, 5, 3, 4], [2, 7, 3, 4]],
    ['...ij, ...jk -> ...ik', [2, 1, 3, 4], [1, 5, 4, 2]],
    ['i,j->ji', [3], [5]],
    ['i,i', [9], [9]],
    ['ij,kl->il', [2, 3], [4, 5]],
    ['ii->i', [4, 4]],
    ['...ii->...', [3, 4, 4]],
    ['iji->j', [3, 2, 3]],
    ['ij->', [3, 5]],
    ['ba', [3, 5]],
    [',ij->ji', [], [2, 3]],
    ['ij,jk,kl->li', [2, 3], [3, 4], [4, 5]],
    ['...i,ij,...j,j->...', [2, 3], [3, 4], [2, 4], [4]],
  ])('%s', async (equation, ...shapes) => {
    const rng = random(11);
    for (const type of ['float32', 'float64', 'int32']) {
      const range = type === 'int32' ? { min: -9, max: 9 } : {};
      await expectNodeMatches(
        'Einsum',
        shapes.map((dims) => rng.tensor(type, dims, range)),
        { equation },
      );
    }
  });

  test('a sum over nothing is zero', () =>
    expectNodeMatches(
      'Einsum',
      [f32(1, [2, 0]), f32(1, [0, 3])],
      { equation: 'ij,jk->ik' },
      { expected: [f32(0, [2, 3])] },
    ));

  test.each([
    ['ij,jk->ik', /should have the size/],
    ['ijk,jk->i', /does not suit term 0/],
    ['ij->i', /not for 2 inputs/],
    ['ij,kl->ii', /repeats a letter/],
    ['ij,kl->z', /no input has/],
    ['i.j,k1->i', /not a term/],
  ])('refuses %s', (equation, message) =>
    expectNodeFails('Einsum', [f32(1, [2, 3]), f32(1, [4, 5])], { equation }, BAD, message),
  );
});

describe('Gemm at opset 29', () => {
  const rng = random(29);
  const options = { opset: 29, reference: { python: 'onnx' } };

  test.each([
    [[5], 0],
    [[5], 1],
    [[3, 5], 0],
    [[2, 3, 5], 0],
    [[2, 4, 5, 3], 1],
  ])('takes an A of %j with transA %i', async (dims, transA) => {
    for (const transB of [0, 1]) {
      for (const weights of [[], [1, 2]]) {
        const inputs = [rng.f32(dims), rng.f32(transB ? [7, 5] : [5, 7]), rng.f32([7])];
        await expectNodeMatches(
          'Gemm',
          inputs,
          { transA, transB, alpha: 0.5, beta: 2 },
          { ...options, weights },
        );
      }
    }
  });

  test('needs a matrix for B', () =>
    expectNodeFails(
      'Gemm',
      [rng.f32([2, 3, 5]), rng.f32([2, 5, 7])],
      {},
      ['INVALID_INPUT', 'INVALID_MODEL'],
      /./,
      options,
    ));
});
