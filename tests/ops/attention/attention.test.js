import { createRuntime, estimateMemory } from 'plateau-onnx';
import {
  bool,
  expectClose,
  expectNodeFails,
  expectNodeMatches,
  f32,
  float,
  i32,
  i64,
  model,
  node,
  random,
  referenceSession,
  weight,
  withSessions,
} from '../../support/index.js';

const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];
// Queries and keys on both sides of the kernel's panels and blocks.
const LENGTHS = [
  [1, 1],
  [1, 150],
  [3, 9],
  [5, 5],
  [17, 131],
  [140, 140],
  [133, 270],
];

describe('Attention', () => {
  test.each(LENGTHS)('of %i queries and %i keys', async (queries, keys) => {
    const rng = random(queries + keys);
    for (let round = 0; round < 8; round++) {
      const [batch, keyHeads, group] = rng.dims(3, 1, 2);
      const heads = keyHeads * group;
      const [depth, valueDepth] = [rng.pick([3, 8, 18]), rng.pick([1, 7, 36])];
      const past = round % 2 ? rng.int(1, 20) : 0;
      const isMerged = rng.bool();
      const input = (count, length, size) =>
        rng.f32(isMerged ? [batch, length, count * size] : [batch, count, length, size], { min: -2, max: 2 });
      const maskDims = [...rng.pick([[], [batch, 1], [1, heads], [batch, heads]]), queries, past + keys];
      const masks = [
        null,
        rng.f32(maskDims),
        bool((index) => index % (past + keys) === 0 || rng.bool(), maskDims),
      ];
      const inputs = [
        input(heads, queries, depth),
        input(keyHeads, keys, depth),
        input(keyHeads, keys, valueDepth),
        masks[round % 3],
      ];
      if (past)
        inputs.push(rng.f32([batch, keyHeads, past, depth]), rng.f32([batch, keyHeads, past, valueDepth]));
      await expectNodeMatches(
        'Attention',
        inputs,
        {
          ...(isMerged && { q_num_heads: heads, kv_num_heads: keyHeads }),
          // onnxruntime ignores this for one query after a past, which is right only for one new key.
          is_causal: rng.bool() && (queries > 1 || keys === 1) ? 1 : 0,
          scale: rng.pick([undefined, 0.7]),
          softcap: rng.pick([undefined, 2]),
        },
        { opset: 23, outputs: past ? 3 : 1 },
      );
    }
  });

  test('with a length for each sample', () => {
    const rng = random(1);
    const inputs = [
      rng.f32([3, 2, 9, 8]),
      rng.f32([3, 2, 140, 8]),
      rng.f32([3, 2, 140, 8]),
      null,
      null,
      null,
      i64([1, 130, 140]),
    ];
    return expectNodeMatches('Attention', inputs, {}, { opset: 24 });
  });

  const [q, k] = [f32(0, [1, 4, 2, 8]), f32(0, [1, 2, 3, 8])];
  test.each([
    ['heads', [q, f32(0, [1, 3, 3, 8]), f32(0, [1, 3, 3, 8])], /do not suit/],
    ['depth', [q, f32(0, [1, 2, 3, 7]), k], /do not suit/],
    ['value', [q, k, f32(0, [1, 2, 4, 8])], /do not suit/],
    ['rank', [f32(0, [1, 2, 32]), k, k], /heads/],
    ['mask', [q, k, k, f32(0, [2, 4])], /broadcast/],
    ['past', [q, k, k, null, k, f32(0, [1, 2, 5, 8])], /length/],
    ['length', [q, k, k, null, null, null, i64([4])], /nonpad_kv_seqlen/],
  ])('refuses a wrong %s', (_, inputs, message) =>
    expectNodeFails('Attention', inputs, {}, BAD, message, { opset: 24 }),
  );
});

describe.each(LENGTHS.slice(0, 6))('with %i queries and %i keys', (queries, keys) => {
  const rng = random(queries * keys);
  const [batch, heads, depth] = [2, 3, 8];
  const width = heads * depth;
  const padding = (dims) => i32((index) => index % dims.at(-1) === 0 || rng.bool(0.7), dims);
  const paddings = (total) => [
    null,
    rng.tensor('int32', [batch], { min: 1, max: total }),
    padding([batch, total]),
    padding([batch, queries, total]),
  ];

  test('MultiHeadAttention', async () => {
    const op = 'com.microsoft.MultiHeadAttention';
    const query = rng.f32([batch, queries, width]);
    for (const [round, mask] of paddings(keys).entries()) {
      const bias = round % 2 ? weight(rng.f32([2 * width + 15])) : null;
      const scoreBias = round > 1 ? rng.f32([1, heads, queries, keys]) : null;
      await expectNodeMatches(
        op,
        [query, rng.f32([batch, keys, width]), rng.f32([batch, keys, 15]), bias, mask, scoreBias],
        { num_heads: heads },
      );
    }
    const cache = () => rng.f32([batch, heads, keys, depth]);
    await expectNodeMatches(op, [query, cache(), cache()], { num_heads: heads, scale: 0.2 });
    const fresh = () => rng.f32([batch, queries, width]);
    await expectNodeMatches(
      op,
      [query, fresh(), fresh(), rng.f32([3 * width]), null, null, cache(), cache()],
      { num_heads: heads, unidirectional: 1 },
      { outputs: 3 },
    );
  });

  test('com.microsoft.Attention', async () => {
    const op = 'com.microsoft.Attention';
    const projection = (columns) => [
      rng.f32([batch, queries, 10]),
      weight(rng.f32([10, columns])),
      weight(rng.f32([columns])),
    ];
    for (const mask of [...paddings(queries), i32([queries, queries, 0, queries >> 1])]) {
      await expectNodeMatches(op, [...projection(3 * width), mask], {
        num_heads: heads,
        mask_filter_value: float(-1e5),
      });
    }
    await expectNodeMatches(
      op,
      [...projection(2 * width + 9), null, null, rng.f32([batch, heads, queries, queries])],
      { num_heads: heads, qkv_hidden_sizes: [width, width, 9] },
    );
    await expectNodeMatches(
      op,
      [...projection(3 * width), padding([batch, keys + queries]), rng.f32([2, batch, heads, keys, depth])],
      { num_heads: heads, unidirectional: 1 },
      { outputs: 2 },
    );
  });
});

describe('GroupQueryAttention', () => {
  const op = 'com.microsoft.GroupQueryAttention';
  const depth = 16;
  const heads = { num_heads: 4, kv_num_heads: 2 };
  const angles = (turn, pairs = depth / 2) => weight(f32((index) => turn(index * 0.37), [300, pairs]));

  function inputsOf(rng, { added, past, lengths, total = past + added }) {
    const batch = lengths.length;
    // Entries past a sample's length are zeros, as an earlier step would have left them.
    const isFilled = (index) =>
      Math.floor(index / depth) % past < lengths[Math.floor(index / (2 * past * depth))] - added;
    const cache = () => f32((index) => (isFilled(index) ? rng.float(-1, 1) : 0), [batch, 2, past, depth]);
    return [
      ...[4, 2, 2].map((count) => rng.f32([batch, added, count * depth])),
      cache(),
      cache(),
      i32(lengths.map((length) => length - 1)),
      i32(total),
    ];
  }

  describe.each([
    ['a prompt', { added: 140, past: 0, lengths: [140, 140] }],
    ['a token', { added: 1, past: 37, lengths: [38, 38] }],
    ['a token of uneven samples', { added: 1, past: 37, lengths: [12, 38] }],
    ['a second prompt', { added: 9, past: 130, lengths: [139] }],
    ['a cache with room', { added: 1, past: 40, lengths: [6, 9], total: 9 }],
  ])('on %s', (_, sizes) => {
    test.each([
      {},
      { local_window_size: 7 },
      { softcap: 1.5, scale: 0.6 },
      { smooth_softmax: 1 },
      { do_rotary: 1 },
      { do_rotary: 1, rotary_interleaved: 1 },
    ])('%j', (attributes) => {
      const inputs = inputsOf(random(1), sizes);
      if (attributes.do_rotary) inputs.push(angles(Math.cos), angles(Math.sin));
      return expectNodeMatches(op, inputs, { ...heads, ...attributes }, { outputs: 3 });
    });

    test('packed, with a bias and sinks', () => {
      const rng = random(2);
      const [query, , , ...rest] = inputsOf(rng, sizes);
      const [batch, added] = query.dims;
      const bias = rng.f32([batch, 1, added, rest.at(-1).data[0]]);
      return expectNodeMatches(
        op,
        [rng.f32([batch, added, 8 * depth]), null, null, ...rest, null, null, null, bias, rng.f32([4])],
        heads,
        { outputs: 3 },
      );
    });
  });

  test.each([
    [{ added: 1, past: 3, lengths: [5] }, /seqlens_k/],
    [{ added: 2, past: 3, lengths: [1] }, /seqlens_k/],
    [{ added: 1, past: 3, lengths: [4], total: 9 }, /total_sequence_length/],
  ])('refuses %j', (sizes, message) =>
    expectNodeFails(op, inputsOf(random(3), sizes), heads, BAD, message, { outputs: 3 }),
  );
});

const CACHE = { pastKey: 'key', pastValue: 'value' };
const GROUP_QUERY = [
  'com.microsoft.GroupQueryAttention',
  ['q', 'k', 'v', 'pastKey', 'pastValue', 'last', 'total'],
  { num_heads: 2, kv_num_heads: 2 },
];

function decoderLayer(op, names, attributes) {
  const tokens = ['float32', ['batch', 'added', 32]];
  const cache = ['float32', ['batch', 2, 'past', 16]];
  return model({
    opset: 23,
    inputs: {
      q: tokens,
      k: tokens,
      v: tokens,
      pastKey: cache,
      pastValue: cache,
      last: ['int32', ['batch']],
      total: ['int32', []],
    },
    nodes: [node(op, names, ['y', 'key', 'value'], attributes)],
    outputs: { y: 'float32', key: 'float32', value: 'float32' },
  });
}

/** The step that fills a cache of 4,096 tokens, and load options that give `last` as dims alone. */
function fullCache(lastPositions) {
  const batch = lastPositions.length;
  const token = f32(() => 1, [batch, 1, 32]);
  const both = (length) => ({ pastKey: [batch, 2, length, 16], pastValue: [batch, 2, length, 16] });
  const feeds = { q: token, k: token, v: token, last: i32(lastPositions), total: i32(4096) };
  const stream = { state: CACHE, initial: both(4095), maxShapes: both(4096) };
  return { feeds, options: { stream, maxShapes: { ...feeds, last: [batch] } } };
}

describe.each([
  [
    'Attention',
    ['q', 'k', 'v', '', 'pastKey', 'pastValue'],
    { q_num_heads: 2, kv_num_heads: 2, is_causal: 1 },
  ],
  [
    'com.microsoft.MultiHeadAttention',
    ['q', 'k', 'v', '', '', '', 'pastKey', 'pastValue'],
    { num_heads: 2, unidirectional: 1 },
  ],
  GROUP_QUERY,
])('%s in a stream', (op, names, attributes) => {
  const bytes = decoderLayer(op, names, attributes);

  test('holds no second copy of its cache', async () => {
    const { runBytes, streamBytes } = await estimateMemory(bytes, fullCache([4095]).options);
    expect(runBytes).toBeLessThan(streamBytes / 8);
  });

  test('appends to its cache, and gives what runs with the whole past give', async () => {
    const rng = random(4);
    const reference = await referenceSession(bytes);
    const steps = [];
    let state = { key: f32([], [1, 2, 0, 16]), value: f32([], [1, 2, 0, 16]) };
    for (const added of [6, 1, 1, 7, 1]) {
      const total = state.key.dims[2] + added;
      const [q, k, v] = [0, 1, 2].map(() => rng.f32([1, added, 32]));
      const feeds = { q, k, v, last: i32([total - 1]), total: i32(total) };
      state = await reference.run({ ...feeds, pastKey: state.key, pastValue: state.value });
      steps.push([feeds, state.y]);
    }
    await reference.release();

    await withSessions(bytes, (session) => {
      const capacity = [1, 2, 20, 16];
      const stream = session.stream({ state: CACHE, maxShapes: { pastKey: capacity, pastValue: capacity } });
      for (const [feeds, y] of steps) expectClose(stream.step(feeds).y, y);
      expectClose(stream.snapshot().pastKey, state.key);
      stream.dispose();
    });
  });
});

describe('GroupQueryAttention copies a cache that has padding', () => {
  const bytes = decoderLayer(...GROUP_QUERY);

  async function stepIn(heapBytes, { feeds, options }) {
    const runtime = await createRuntime({ heapBytes });
    try {
      return (await runtime.load(bytes, options)).stream(options.stream).step(feeds).y.dims;
    } finally {
      runtime.dispose();
    }
  }

  test("which a batch's estimate counts", async () => {
    const work = fullCache([4095, 100]);
    const { heapBytes, exact } = await estimateMemory(bytes, work.options);
    expect(exact).toBe(true);
    expect(await stepIn(heapBytes, work)).toEqual([2, 1, 32]);
  });

  test("which a lone sample's neededBytes counts", async () => {
    const work = fullCache([100]);
    const { heapBytes } = await estimateMemory(bytes, work.options);
    const error = await stepIn(heapBytes, work).catch((thrown) => thrown);
    expect(error.code).toBe('OUT_OF_MEMORY');
    expect(await stepIn(error.neededBytes, work)).toEqual([1, 1, 32]);
  });
});

describe.each([0, 1])('RotaryEmbedding, interleaved: %i', (interleaved) => {
  const rng = random(5);
  const positions = rng.tensor('int64', [2, 5], { min: 0, max: 8 });

  test.each([
    [[2, 3, 5, 20], 20],
    [[2, 5, 60], 20],
    [[2, 5, 60], 6],
  ])('of %j, turning %i', async (dims, turned) => {
    const attributes = { interleaved, num_heads: 3, rotary_embedding_dim: turned };
    const angles = (...leading) => [0, 1].map(() => rng.f32([...leading, turned / 2]));
    await expectNodeMatches('RotaryEmbedding', [rng.f32(dims), ...angles(9), positions], attributes, {
      opset: 23,
    });
    await expectNodeMatches('RotaryEmbedding', [rng.f32(dims), ...angles(2, 5)], attributes, { opset: 23 });
    for (const ids of [positions, i64([3])]) {
      await expectNodeMatches(
        'com.microsoft.RotaryEmbedding',
        [rng.f32(dims), ids, ...angles(9)],
        turned < 20 ? attributes : { interleaved },
      );
    }
  });

  test.each([-1, 9])('refuses the position %i', (position) =>
    expectNodeFails(
      'RotaryEmbedding',
      [f32(0, [1, 1, 1, 4]), f32(0, [9, 2]), f32(0, [9, 2]), i64(position, [1, 1])],
      { interleaved },
      BAD,
      /position_ids/,
      { opset: 23 },
    ),
  );
});

test.each([
  [
    'LinearAttention',
    [
      [1, 2, 8],
      [1, 2, 6],
      [1, 2, 8],
    ],
    { q_num_heads: 2, kv_num_heads: 2, update_rule: 'linear' },
    /key/,
  ],
  [
    'LinearAttention',
    [
      [1, 2, 8],
      [1, 2, 8],
      [1, 2, 8],
    ],
    { q_num_heads: 2, kv_num_heads: 2 },
    /decay/,
  ],
  [
    'CausalConvWithState',
    [
      [1, 2, 8],
      [3, 1, 4],
    ],
    {},
    /weight/,
  ],
  ['CausalConvWithState', [[1, 2, 8], [2, 1, 4], [2], [1, 2, 4]], {}, /past_state/],
])('%s refuses %j', (op, shapes, attributes, message) =>
  expectNodeFails(
    op,
    shapes.map((dims) => f32(0, dims)),
    attributes,
    BAD,
    message,
    { opset: 27, outputs: 2 },
  ),
);
