import { bool, f32, i64, mapValues, node, random, typeCode, withSessions } from '../../support/index.js';
import { bytesOf, stepsOf } from '../steps.js';

describe('attention', () => {
  const product = node('MatMul', ['q', 'k'], 'product');
  const weigh = (scores) => [node('Softmax', scores, 'p', { axis: -1 }), node('MatMul', ['p', 'v'], 'y')];
  const guarded = (scores) => [
    node('Softmax', scores, 'p', { axis: -1 }),
    node('IsNaN', 'p', 'undefined'),
    node('Where', ['undefined', 'zero', 'p'], 'defined'),
    node('MatMul', ['defined', 'v'], 'y'),
  ];
  const initializers = {
    c: f32(2.5),
    zero: f32([0]),
    one: f32([1]),
    lowest: f32(-3.4028234663852886e38),
    never: f32(-Infinity),
    last: i64([-1]),
    end: i64([2n ** 63n - 1n]),
  };
  const add = node('Add', ['product', 'bias'], 's');
  const PATTERNS = {
    plain: [product, ...weigh('product')],
    'divided and biased': [
      product,
      node('Div', ['product', 'c'], 'scaled'),
      node('Add', ['bias', 'scaled'], 's'),
      ...weigh('s'),
    ],
    'scaled on both operands': [
      node('Mul', ['q', 'c'], 'q2'),
      node('Mul', ['c', 'k'], 'k2'),
      node('MatMul', ['q2', 'k2'], 'product'),
      add,
      ...guarded('s'),
    ],
    'selected, then biased': [
      product,
      node('Where', ['keep', 'product', 'lowest'], 'kept'),
      node('Add', ['kept', 'bias'], 's'),
      ...weigh('s'),
    ],
    filled: [product, node('Where', ['keep', 'never', 'product'], 's'), ...guarded('s')],
    capped: [
      product,
      node('Div', ['product', 'c'], 'small'),
      node('Tanh', 'small', 'bounded'),
      node('Mul', ['bounded', 'c'], 's'),
      ...weigh('s'),
    ],
  };
  const feedsOf = (rng, [q, k, v, mask]) => ({
    q: rng.f32(q),
    k: rng.f32(k),
    v: rng.f32(v),
    bias: rng.f32(mask),
    keep: rng.tensor('bool', mask),
  });

  describe.each(Object.entries(PATTERNS))('%s', (_, nodes) => {
    test.each([
      [
        [
          [2, 3, 21, 8],
          [2, 3, 8, 150],
          [2, 3, 150, 10],
          [2, 1, 1, 150],
        ],
      ],
      [
        [
          [2, 3, 1, 8],
          [2, 3, 8, 37],
          [2, 3, 37, 36],
          [1, 37],
        ],
      ],
      [
        [
          [135, 5],
          [5, 7],
          [7, 3],
          [135, 7],
        ],
      ],
      [
        [
          [3, 6, 4],
          [2, 1, 4, 9],
          [2, 1, 1, 9, 5],
          [4, 1, 1, 1, 6, 1],
        ],
      ],
      [
        [
          [1, 4],
          [4, 9],
          [9, 1],
          [7, 9],
        ],
      ],
      [[[6, 1], [1, 1], [1, 4], []]],
    ])('is one step for %j', async (shapes) => {
      expect(await stepsOf({ nodes, initializers }, feedsOf(random(1), shapes))).toEqual(['Attention']);
    });
  });

  test.each([
    [[4], [2, 3, 4, 5], [2, 5, 3], [3, 5]],
    [[4], [4, 5], [2, 5, 3], [5]],
    [[4], [4, 5], [5, 3], [6, 5]],
    [[2, 6, 4], [4], [3, 6, 3], [2, 1]],
    [[2, 6, 4], [4, 5], [5], [6, 5]],
    [[4], [4], [5], [5]],
  ])('vectors lose their axes as in MatMul: %j, %j, %j, %j', async (...shapes) => {
    const steps = await stepsOf({ nodes: [product, add, ...weigh('s')] }, feedsOf(random(2), shapes));
    expect(steps).toEqual(['Attention']);
  });

  test('a mask may give one key many columns', async () => {
    const feeds = feedsOf(random(2), [
      [6, 4],
      [4, 1],
      [9, 3],
      [6, 9],
    ]);
    expect(await stepsOf({ nodes: [product, add, ...weigh('s')] }, feeds)).toEqual(['Attention']);
  });

  test.each([2, 9])('rows of %i queries that are masked in full, or in their first tile', async (queries) => {
    const feeds = feedsOf(random(3), [
      [queries, 4],
      [4, 200],
      [200, 4],
      [queries, 200],
    ]);
    for (const fill of [-Infinity, -3.4028234663852886e38]) {
      feeds.bias = f32((index) => (index < 350 ? fill : 0), [queries, 200]);
      for (const ending of [weigh, guarded]) {
        expect(await stepsOf({ nodes: [product, add, ...ending('s')], initializers }, feeds)).toEqual([
          'Attention',
        ]);
      }
    }
    feeds.keep = bool(0, [queries, 1]);
    await stepsOf({ nodes: PATTERNS['selected, then biased'], initializers }, feeds);
  });

  test('a scale that is worked out from the shape is not applied to the keys', async () => {
    const nodes = [
      node('Shape', 'q', 'shape'),
      node('Slice', ['shape', 'last', 'end'], 'depth'),
      node('Cast', 'depth', 'real', { to: typeCode('float32') }),
      node('Sqrt', 'real', 'root'),
      node('Div', ['one', 'root'], 'scale'),
      node('Sqrt', 'scale', 'half'),
      node('Mul', ['q', 'half'], 'q2'),
      node('Mul', ['k', 'half'], 'k2'),
      node('MatMul', ['q2', 'k2'], 's'),
      ...weigh('s'),
    ];
    const feeds = feedsOf(random(4), [[2, 1, 8], [2, 8, 500], [2, 500, 8], []]);
    expect(await stepsOf({ nodes, initializers }, feeds)).toContain('Attention');
    const { q, k, v } = feeds;
    const needed = (graph) =>
      withSessions(bytesOf(graph, { q, k, v }), (session) => session.estimate({ q, k, v }).runBytes);
    expect(await needed({ nodes, initializers })).toBeLessThan(
      (await needed({ nodes: PATTERNS.plain })) + k.data.byteLength / 2,
    );
  });

  test('memory grows with the length, not with its square', async () => {
    const shapes = (length) => ({ q: [4, length, 16], k: [4, 16, length], v: [4, length, 16] });
    await withSessions(
      bytesOf(
        { nodes: PATTERNS.plain },
        mapValues(shapes(1), (dims) => f32(0, dims)),
      ),
      (session) => {
        expect(session.estimate(shapes(8192)).runBytes).toBeLessThan(
          8.1 * session.estimate(shapes(1024)).runBytes,
        );
      },
    );
  });

  test.each([
    [
      'the weights are an output too',
      { nodes: PATTERNS.plain, outputs: ['y', 'p'] },
      [[5, 4], [4, 5], [5, 3], []],
    ],
    [
      'the softmax is over the queries',
      { nodes: [product, node('Softmax', 'product', 'p', { axis: 0 }), weigh()[1]] },
      [[5, 4], [4, 5], [5, 3], []],
    ],
    [
      'an old softmax spans two axes',
      { opset: 11, nodes: [product, node('Softmax', 'product', 'p'), weigh()[1]] },
      [[2, 5, 4], [4, 5], [5, 3], []],
    ],
    [
      'the scale is a tensor',
      { nodes: [product, node('Mul', ['product', 'bias'], 's'), ...weigh('s')] },
      [[5, 4], [4, 5], [5, 3], [5]],
    ],
  ])('is left apart when %s', async (_, graph, shapes) => {
    expect(await stepsOf(graph, feedsOf(random(5), shapes))).toContain('Softmax');
  });
});
