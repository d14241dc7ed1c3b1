import {
  expectClose,
  expectNodeFails,
  expectNodeMatches,
  f32,
  i32,
  model,
  node,
  oneNode,
  random,
  referenceSession,
  runReference,
  weight,
  withSessions,
} from '../../support/index.js';

const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];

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
    ['a padded prompt', { added: 20, past: 0, lengths: [3, 20] }],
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

    test.each([1, 2])('with its scores at stage %i', (stage) =>
      expectNodeMatches(
        op,
        inputsOf(random(1), sizes),
        { ...heads, qk_output: stage },
        { outputs: 4, reference: { python: 'onnxruntime' } },
      ),
    );

    // onnxruntime has these norms only on GPUs, so it gets queries and keys that are normalised already.
    test('with norms of the queries and keys, apart or packed', async () => {
      const rng = random(5);
      const [query, key, value, ...rest] = inputsOf(rng, sizes);
      rest.push(angles(Math.cos), angles(Math.sin));
      const scales = [weight(rng.f32([depth])), weight(rng.f32([depth]))];
      const normed = ({ data, dims }, scale, epsilon) =>
        f32((index) => {
          const head = data.subarray(index - (index % depth)).subarray(0, depth);
          return (
            (data[index] * scale.data[index % depth]) / Math.sqrt(Math.hypot(...head) ** 2 / depth + epsilon)
          );
        }, dims);
      const plain = [normed(query, scales[0], 0.25), normed(key, scales[1], 0.5), value, ...rest];
      const attributes = { ...heads, do_rotary: 1 };
      const { description, feeds } = oneNode(op, plain, attributes, { outputs: 3 });
      const inputs = Object.fromEntries(Object.entries(feeds).map(([name, { type }]) => [name, type]));
      const { y0, y1, y2 } = await runReference(model({ ...description, inputs }), feeds);

      const [batch, added] = query.dims;
      const rowOf = ({ data, dims }, token) => [...data.subarray(token * dims[2], (token + 1) * dims[2])];
      const rows = Array.from({ length: batch * added }, (_, token) =>
        [query, key, value].map((part) => rowOf(part, token)),
      );
      for (const parts of [
        [query, key, value],
        [f32(rows.flat(2), [batch, added, 8 * depth]), null, null],
      ]) {
        await expectNodeMatches(
          op,
          [...parts, ...rest, ...Array(5).fill(null), ...scales],
          { ...attributes, qk_norm_epsilon: 0.25, k_norm_epsilon: 0.5 },
          { expected: [y0, y1, y2] },
        );
      }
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
    { added: 1, past: 9, lengths: [9, 4], total: 9 },
    { added: 7, past: 7, lengths: [7], total: 7 },
    { added: 6, past: 30, lengths: [21], total: 21 },
  ])('borrows a cache: %j', async (sizes) => {
    const rng = random(4);
    const [, none, , ...rest] = inputsOf(rng, { ...sizes, added: 0 });
    const inputs = [rng.f32([none.dims[0], sizes.added, 4 * depth]), none, none, ...rest];
    const options = { reference: { python: 'onnxruntime' }, outputs: 3 };
    await expectNodeMatches(op, inputs, heads, options);
    const rotating = { ...heads, do_rotary: 1, local_window_size: 5 };
    await expectNodeMatches(op, [...inputs, angles(Math.cos), angles(Math.sin)], rotating, options);
  });

  test.each([
    [{ added: 1, past: 3, lengths: [5] }, /seqlens_k/],
    [{ added: 2, past: 3, lengths: [1] }, /seqlens_k/],
    [{ added: 1, past: 3, lengths: [4], total: 9 }, /total_sequence_length/],
  ])('refuses %j', (sizes, message) =>
    expectNodeFails(op, inputsOf(random(3), sizes), heads, BAD, message, { outputs: 3 }),
  );
});

describe('GroupQueryAttention over many steps', () => {
  const depth = 16;
  const rows = (count) => ['float32', ['batch', 'added', count * depth]];
  const cache = ['float32', ['batch', 2, 'past', depth]];
  const perSample = ['int32', ['batch']];

  function layer(attributes, isPadded) {
    const names = ['q', 'k', 'v', 'pastKey', 'pastValue', 'last', 'total', 'cos', 'sin', '', 'bias'];
    const angles = (turn) => f32((index) => turn(index * 0.37), [100, depth / 2]);
    return model({
      inputs: {
        ...{ q: rows(6), k: rows(2), v: rows(2), pastKey: cache, pastValue: cache },
        ...{ last: perSample, total: ['int32', []], bias: ['float32', [1, 1, 'added', 'total']] },
        ...(isPadded && { counts: perSample }),
      },
      initializers: { cos: angles(Math.cos), sin: angles(Math.sin) },
      nodes: [
        node(
          'com.microsoft.GroupQueryAttention',
          isPadded ? [...names, '', '', '', '', '', 'counts'] : names,
          ['y', 'key', 'value'],
          { num_heads: 6, kv_num_heads: 2, do_rotary: 1, ...attributes },
        ),
      ],
      outputs: { y: 'float32', key: 'float32', value: 'float32' },
    });
  }

  /** The first `counts[sample]` rows of each matrix. The specification leaves the others open. */
  function firstRows({ data, dims }, counts) {
    const [length, width] = dims.slice(-2);
    const sampleSize = data.length / dims[0];
    const isSpecified = (index) =>
      Math.floor(index / width) % length < counts[Math.floor(index / sampleSize)];
    return f32((index) => (isSpecified(index) ? data[index] : 0), dims);
  }

  const sliding = (window) => ({ sliding_window_cache: 1, local_window_size: window });
  // A step is a number of queries, and then how many of them each sample has.
  const lone = [3, 1, 1, 1, 2, 9, 1, 20, 1, 1, 1, 1, 1, 6].map((count) => [count, [count]]);
  const pair = [[12, [12, 12]], ...Array(9).fill([1, [1, 1]])];
  const padded = [
    [6, [6, 1]],
    [6, [0, 4]],
    [1, [1, 0]],
    [12, [3, 12]],
    [1, [1, 1]],
    [5, [5, 2]],
  ];

  test.each([
    ['a cache as long as its window', sliding(4), 4, lone],
    ['a cache longer than its window', sliding(4), 7, lone],
    ['a window of one', sliding(1), 2, lone],
    ['a sliding cache for two samples', sliding(3), 5, pair],
    ['a cache of a fixed size', {}, 50, lone],
    ['query_seqlens', {}, 40, padded],
    ['query_seqlens and a window', { local_window_size: 3 }, 40, padded],
    ['query_seqlens and a sliding cache', sliding(3), 5, padded],
  ])('with %s', async (_, attributes, capacity, steps) => {
    const rng = random(capacity);
    const bytes = layer(attributes, steps === padded);
    const batch = steps[0][1].length;
    const empty = f32(0, [batch, 2, capacity, depth]);
    const reference = await referenceSession(bytes, { python: 'onnxruntime' });
    const expected = [];
    let state = { pastKey: empty, pastValue: empty };
    let lengths = Array(batch).fill(0);
    for (const [added, counts] of steps) {
      lengths = lengths.map((length, sample) => length + counts[sample]);
      const total = steps === padded ? 40 : Math.max(...lengths);
      const [q, k, v] = [6, 2, 2].map((count) => rng.f32([batch, added, count * depth]));
      const last = i32(lengths.map((length) => length - 1));
      const feeds = { q, k, v, last, total: i32(total), bias: rng.f32([1, 1, added, total]) };
      if (steps === padded) feeds.counts = i32(counts);
      const { y, key, value } = await reference.run({ ...feeds, ...state });
      const gap = capacity - attributes.local_window_size + 1;
      const held = lengths.map((length) =>
        length <= capacity ? length : length - gap * Math.ceil((length - capacity) / gap),
      );
      expected.push({ feeds, state, counts, held, y, key });
      state = { pastKey: key, pastValue: value };
    }
    await reference.release();

    await withSessions(bytes, (session) => {
      const stream = session.stream({
        state: { pastKey: 'key', pastValue: 'value' },
        initial: expected[0].state,
      });
      for (const { feeds, state, counts, held, y, key } of expected) {
        const run = session.run({ ...feeds, ...state });
        const step = { y: stream.step(feeds).y, key: stream.snapshot().pastKey };
        for (const actual of [run, step]) {
          expectClose(firstRows(actual.y, counts), firstRows(y, counts));
          expectClose(firstRows(actual.key, held), firstRows(key, held));
        }
      }
      stream.dispose();
    });
  });
});
