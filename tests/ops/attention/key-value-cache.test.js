import { createRuntime, estimateMemory } from 'plateau-onnx';
import { failure, inRuntime } from '../../api/helpers.js';
import { recordCase } from '../../engines/record.js';
import {
  expectClose,
  f32,
  i32,
  i64,
  model,
  node,
  random,
  referenceSession,
  runReference,
  tensor,
  valuesOf,
  withSessions,
} from '../../support/index.js';

const STATE = { pastKey: 'key', pastValue: 'value' };
const CACHES = ['float32', 'float16', 'int8'];
const both = (value) => ({ pastKey: value, pastValue: value });
const OUTPUTS = ['y', 'key', 'value'];

const split = (name) => [
  node('Reshape', [name, 'asHeads'], `${name}Split`),
  node('Transpose', `${name}Split`, `${name}Heads`, { perm: [0, 2, 1, 3] }),
];
const appended = [
  ...['q', 'k', 'v'].flatMap(split),
  node('Concat', ['pastKey', 'kHeads'], 'key', { axis: 2 }),
  node('Concat', ['pastValue', 'vHeads'], 'value', { axis: 2 }),
];
const groupQuery = (heads, outputs = OUTPUTS, attributes) =>
  node(
    'com.microsoft.GroupQueryAttention',
    ['q', 'k', 'v', 'pastKey', 'pastValue', 'last', 'total'],
    outputs,
    {
      num_heads: heads,
      kv_num_heads: 2,
      ...attributes,
    },
  );

/** The ways in which models write one layer of a decoder with two heads of keys. */
const LAYERS = {
  Attention: (heads) => [
    node('Attention', ['q', 'k', 'v', '', 'pastKey', 'pastValue'], OUTPUTS, {
      q_num_heads: heads,
      kv_num_heads: 2,
      is_causal: 1,
    }),
  ],
  MultiHeadAttention: () => [
    node('com.microsoft.MultiHeadAttention', ['q', 'k', 'v', '', '', '', 'pastKey', 'pastValue'], OUTPUTS, {
      num_heads: 2,
      unidirectional: 1,
    }),
  ],
  GroupQueryAttention: (heads) => [groupQuery(heads)],
  'Concat and Attention': () => [...appended, node('Attention', ['qHeads', 'key', 'value'], 'y')],
  'Concat and MatMul': () => [
    ...appended,
    node('Transpose', 'key', 'keyColumns', { perm: [0, 1, 3, 2] }),
    node('MatMul', ['qHeads', 'keyColumns'], 'scores'),
    node('Softmax', 'scores', 'weights'),
    node('MatMul', ['weights', 'value'], 'y'),
  ],
};

/** As PyTorch exports a layer with three heads of queries for each head of keys. */
const repeatingHeads = [
  ...appended,
  node('Constant', [], 'groupAxis', { value: i64([2]) }),
  node('Constant', [], 'grouped', { value: i64([1, 1, 3, 1, 1]) }),
  node('Constant', [], 'inferred', { value: i64([-1]) }),
  ...['key', 'value'].flatMap((name) => [
    node('Unsqueeze', [name, 'groupAxis'], `${name}Once`),
    node('Expand', [`${name}Once`, 'grouped'], `${name}Groups`),
    node('Shape', name, `${name}Batch`, { end: 1 }),
    node('Shape', name, `${name}Matrix`, { start: 2 }),
    node('Concat', [`${name}Batch`, 'inferred', `${name}Matrix`], `${name}Sizes`, { axis: 0 }),
    node('Reshape', [`${name}Groups`, `${name}Sizes`], `${name}Repeated`),
  ]),
  node('Transpose', 'keyRepeated', 'keyColumns', { perm: [0, 1, 3, 2] }),
  node('MatMul', ['qHeads', 'keyColumns'], 'scores'),
  node('Softmax', 'scores', 'weights'),
  node('MatMul', ['weights', 'valueRepeated'], 'y'),
];

function decoder(nodes, { type = 'float32', depth = 16, heads = 2, inputs, outputs = OUTPUTS } = {}) {
  const tokens = (count) => [type, ['batch', 'added', count * depth]];
  return model({
    opset: 23,
    inputs: {
      ...{ q: tokens(heads), k: tokens(2), v: tokens(2), last: ['int32', ['batch']], total: ['int32', []] },
      ...both([type, ['batch', 2, 'past', depth]]),
      ...inputs,
    },
    initializers: { asHeads: i64([0, 0, -1, depth]) },
    nodes,
    outputs: Object.fromEntries(outputs.map((name) => [name, type])),
  });
}

/** Rows that every form of cache holds exactly: multiples of a power of two, of which the largest is 127. */
function exactRows(rng, dims, depth, type = 'float32') {
  const step = (index) => 2 ** -(7 + (Math.floor(index / depth) % 3));
  return tensor(type, (index) => (index % depth === 1 ? -127 : rng.int(-127, 127)) * step(index), dims);
}

const widened = (half) => (half.type === 'float16' ? f32(Array.from(valuesOf(half)), half.dims) : half);
const widenedAll = (feeds) =>
  Object.fromEntries(Object.entries(feeds).map(([name, feed]) => [name, widened(feed)]));

/** Streams `counts` tokens at a time in each form of cache, and compares with onnxruntime's runs in float32. */
async function expectStreamMatches(nodes, counts, shape = {}) {
  const { type = 'float32', depth = 16, heads = 2 } = shape;
  const rng = random(4);
  const reference = await referenceSession(decoder(nodes, { ...shape, type: 'float32' }));
  const steps = [];
  let state = { key: f32([], [1, 2, 0, depth]), value: f32([], [1, 2, 0, depth]) };
  for (const added of counts) {
    const total = state.key.dims[2] + added;
    const [q, k, v] = [heads, 2, 2].map((count) => exactRows(rng, [1, added, count * depth], depth, type));
    const feeds = { q, k, v, last: i32([total - 1]), total: i32(total) };
    state = await reference.run({ ...widenedAll(feeds), pastKey: state.key, pastValue: state.value });
    steps.push([feeds, state]);
  }
  await reference.release();

  const asType = ({ data, dims }) => tensor(type, Array.from(data), dims);
  const bytes = decoder(nodes, shape);
  const optionsFor = (cache) => ({ state: STATE, maxShapes: both([1, 2, 300, depth]), cache });
  await withSessions(bytes, (session) => {
    for (const cache of CACHES) {
      const stream = session.stream(optionsFor(cache));
      for (const [feeds, expected] of steps) {
        for (const [name, output] of Object.entries(stream.step(feeds)))
          expectClose(output, asType(expected[name]));
      }
      expect(stream.length).toBe(state.key.dims[2]);
      expectClose(stream.snapshot().pastKey, asType(state.key), { atol: 0, rtol: 0 });
      stream.dispose();
    }
  });
  const runs = steps.map(([feeds, { y }]) => ({ feeds, expected: { y: asType(y) } }));
  for (const cache of CACHES) recordCase({ model: bytes, stream: optionsFor(cache), runs });
}

/** The step that fills a cache of 4,096 tokens, and load options that give `last` as dims alone. */
function fullCache(lastPositions, { type = 'float32', cache } = {}) {
  const batch = lastPositions.length;
  const token = tensor(type, 1, [batch, 1, 32]);
  const feeds = { q: token, k: token, v: token, last: i32(lastPositions), total: i32(4096) };
  const stream = {
    state: STATE,
    initial: both([batch, 2, 4095, 16]),
    maxShapes: both([batch, 2, 4096, 16]),
    cache,
  };
  return { feeds, options: { stream, maxShapes: { ...feeds, last: [batch] } } };
}

describe.each(['float32', 'float16'])('repeated heads of a %s model in a stream', (type) => {
  test('give what runs with the whole past give', () =>
    expectStreamMatches(repeatingHeads, [6, 1, 140, 1], { type, heads: 6 }));

  test.each(CACHES)('with a %s cache, are not copied', async (cache) => {
    const { options } = fullCache([4095], { type, cache });
    options.maxShapes.q = [1, 1, 96];
    const { runBytes, streamBytes } = await estimateMemory(
      decoder(repeatingHeads, { type, heads: 6 }),
      options,
    );
    expect(runBytes).toBeLessThan(streamBytes / 2);
  });
});

describe.each(Object.keys(LAYERS))('%s in a stream', (name) => {
  describe.each(['float32', 'float16'])('of a %s model', (type) => {
    test('gives what runs with the whole past give', () =>
      expectStreamMatches(LAYERS[name](2), [6, 1, 1, 3, 140, 1], { type }));

    test.each(CACHES)('with a %s cache, holds no second copy of it', async (cache) => {
      const bytes = decoder(LAYERS[name](2), { type });
      const { runBytes, streamBytes } = await estimateMemory(
        bytes,
        fullCache([4095], { type, cache }).options,
      );
      const rowBytes = cache === 'int8' ? 16 + 4 : type === 'float32' && cache === 'float32' ? 64 : 32;
      expect(streamBytes).toBe(2 * 2 * 4096 * rowBytes);
      // The scores of a few heads take most of this. One cache in float32 takes 512 KiB.
      expect(runBytes).toBeLessThan(128 * 1024);
    });
  });
});

test.each([
  [2, 7],
  [4, 36],
  [6, 64],
  [8, 20],
  [10, 8],
])('%i heads of %i read each form of cache', (heads, depth) =>
  expectStreamMatches(LAYERS.Attention(heads), [67, 1, 2, 70, 1], { heads, depth }),
);

test.each([
  ['an elementwise operator', [node('Neg', 'key', 'y')]],
  [
    'a product',
    [node('Transpose', 'key', 'columns', { perm: [0, 1, 3, 2] }), node('MatMul', ['qHeads', 'columns'], 'y')],
  ],
  ['an output', [node('Transpose', 'value', 'y', { perm: [3, 1, 2, 0] })]],
  ['a second Concat', [node('Concat', ['key', 'value'], 'y', { axis: 3 })]],
  [
    'attention across its rows',
    [
      node('Transpose', 'key', 'columns', { perm: [0, 1, 3, 2] }),
      node('Attention', ['columns', 'columns', 'columns'], 'y'),
    ],
  ],
  [
    'a Scan',
    [
      node('Scan', 'key', 'y', {
        num_scan_inputs: 1,
        scan_input_axes: [3],
        body: {
          inputs: { x: 'float32' },
          nodes: [node('Identity', 'x', 'same')],
          outputs: { same: 'float32' },
        },
      }),
    ],
  ],
])('a cache in any form can be read by %s', (_, nodes) =>
  expectStreamMatches([...appended, ...nodes], [3, 1]),
);

describe('a cache', () => {
  const bytes = decoder(LAYERS.Attention(2));
  const options = { state: STATE, maxShapes: both([1, 2, 200, 16]) };
  const rng = random(7);
  const tokens = (count) => {
    const [q, k, v] = [0, 1, 2].map(() => rng.f32([1, count, 32]));
    return { q, k, v, last: i32([0]), total: i32(0) };
  };

  test.each([
    // Half a unit in the last place, and half of the step between two codes for elements up to 1.
    ['float16', { rtol: 2 ** -11, atol: 2 ** -25 }],
    ['int8', { rtol: 1e-6, atol: 0.5 / 127 }],
  ])('in %s rounds what initial and reset give it to the nearest', (cache, tolerance) =>
    inRuntime(async ({ load, scope }) => {
      const given = rng.f32([1, 2, 150, 16], { min: -1, max: 1 });
      const inHeap = scope.tensor('float32', given.dims);
      inHeap.data.set(given.data);
      const stream = (await load(bytes)).stream({ ...options, cache, initial: both(given) });
      const first = stream.snapshot();
      expectClose(first.pastKey, given, tolerance);
      for (const state of [undefined, both(given), both(inHeap)]) {
        stream.reset(both([1, 2, 170, 16]));
        expect(stream.snapshot().pastValue.data).toEqual(new Float32Array(2 * 170 * 16));
        stream.reset(state);
        expect(stream.snapshot()).toEqual(first);
      }
    })(),
  );

  describe.each(CACHES)('in %s', (cache) => {
    test.each([NaN, Infinity])('does not hide a value of %d', (special) =>
      inRuntime(async ({ load }) => {
        const stream = (await load(bytes)).stream({ ...options, cache });
        const feeds = tokens(70);
        feeds.v.data[66 * 32 + 3] = special;
        stream.step(feeds);
        const { data } = stream.step(tokens(1)).y;
        expect([Number.isFinite(data[3]), Number.isFinite(data[16 + 3])]).toEqual([false, true]);
      })(),
    );

    test(
      'rewinds to any earlier length',
      inRuntime(async ({ load }) => {
        const stream = (await load(bytes)).stream({ ...options, cache });
        const [prompt, next] = [tokens(9), tokens(1)];
        expect(stream.length).toBe(0);
        stream.step(prompt);
        const expected = stream.step(next);
        stream.step(tokens(20));
        expect(stream.length).toBe(30);
        for (const length of [31, -1, 1.5, '9', undefined])
          await failure(() => stream.rewind(length), 'INVALID_INPUT');
        stream.rewind(9);
        expect(stream.length).toBe(9);
        expect(stream.step(next)).toEqual(expected);
        stream.rewind(0);
        expect(stream.snapshot().pastKey.dims).toEqual([1, 2, 0, 16]);
      }),
    );
  });

  test(
    'cannot rewind beside state of a fixed size',
    inRuntime(async ({ load }) => {
      const stream = (await load(bytes)).stream({ ...options, state: { ...STATE, q: 'y' } });
      const { q: _, ...feeds } = tokens(1);
      stream.step(feeds);
      stream.rewind(1);
      await failure(() => stream.rewind(0), 'UNSUPPORTED', /'q'/);
      expect(stream.length).toBe(1);
    }),
  );

  test(
    'must have a known form, and room to grow',
    inRuntime(async ({ load }) => {
      const session = await load(bytes);
      await failure(() => session.stream({ ...options, cache: 'int4' }), 'INVALID_INPUT', /'float16'/);
      await failure(() => session.stream({ state: STATE, cache: 'int8' }), 'INVALID_INPUT', /maxShapes/);
    }),
  );
});

describe('GroupQueryAttention with padding', () => {
  test.each([[[100]], [[4095, 100]]])('runs in its estimate, with no copy of the cache: %j', async (last) => {
    const bytes = decoder([groupQuery(2)]);
    const { feeds, options } = fullCache(last);
    const { heapBytes, runBytes, streamBytes, exact } = await estimateMemory(bytes, options);
    expect(exact).toBe(true);
    expect(runBytes).toBeLessThan(streamBytes / 8);
    const runtime = await createRuntime({ heapBytes });
    const stream = (await runtime.load(bytes, options)).stream(options.stream);
    expect(stream.step(feeds).y.dims).toEqual([last.length, 1, 32]);
    runtime.dispose();
  });

  const rng = random(8);
  const past = both(exactRows(rng, [2, 2, 6, 16], 16));
  const stepOf = (added, lengths, total) => {
    const [q, k, v] = [0, 1, 2].map(() => rng.f32([2, added, 32]));
    return { q, k, v, last: i32(lengths.map((length) => length - 1)), total: i32(total) };
  };

  describe.each([
    ['rows of a growing cache', {}, stepOf(1, [3, 7], 7)],
    ['a whole cache, by a first prompt', {}, stepOf(8, [8, 2], 8)],
    ['rows that slide out', { sliding_window_cache: 1, local_window_size: 4 }, stepOf(2, [7, 4], 7)],
  ])('overwrites %s', (_, attributes, feeds) => {
    // The Gather after the attention fails on a bad index.
    const bytes = decoder(
      [groupQuery(2, ['attended', 'key', 'value'], attributes), node('Gather', ['attended', 'index'], 'y')],
      {
        inputs: { index: ['int64', []] },
      },
    );
    const options = (cache) => ({ state: STATE, initial: past, maxShapes: both([2, 2, 9, 16]), cache });
    const good = { ...feeds, index: i64(0) };

    test.each(CACHES)('in %s, but not if the step fails', (cache) =>
      inRuntime(async ({ load }) => {
        const session = await load(bytes);
        const stream = session.stream(options(cache));
        const before = stream.snapshot();
        await failure(() => stream.step({ ...feeds, index: i64(9) }), 'INVALID_INPUT');
        expect(stream.snapshot()).toEqual(before);
        expect(stream.step(good)).toEqual(session.stream(options(cache)).step(good));
        expect(stream.snapshot()).not.toEqual(before);
      })(),
    );

    test(
      'unseen by a snapshot, a reset or a dispose during the step',
      inRuntime(async ({ load }) => {
        const session = await load(bytes);
        const [stream, twin] = [0, 1].map(() => session.stream(options()));
        const before = stream.snapshot();
        const expected = twin.step(good);
        const seen = [];
        expect(await stream.stepAsync(good, { onProgress: () => seen.push(stream.snapshot()) })).toEqual(
          expected,
        );
        expect(seen.at(-1)).toEqual(before);
        expect(stream.snapshot()).toEqual(twin.snapshot());

        const zeros = both([2, 2, 6, 16]);
        let resets = 0;
        stream.reset();
        twin.reset(zeros);
        const onProgress = ({ done, total }) => done === total && resets++ === 0 && stream.reset(zeros);
        expect(await stream.stepAsync(good, { onProgress })).toEqual(twin.step(good));
        expect(stream.snapshot()).toEqual(twin.snapshot());

        stream.reset();
        await failure(stream.stepAsync(good, { onProgress: () => stream.dispose() }), 'DISPOSED');
      }),
    );
  });

  test.each(CACHES)('slides a %s cache of a fixed size', (cache) =>
    inRuntime(async ({ load }) => {
      const session = await load(
        decoder([groupQuery(2, OUTPUTS, { sliding_window_cache: 1, local_window_size: 4 })]),
      );
      const stream = session.stream({ state: STATE, initial: past, cache });
      let [state, total] = [past, 6];
      for (const added of [1, 1, 5, 1, 9, 1]) {
        total += added;
        const [k, v] = [0, 1].map(() => exactRows(rng, [2, added, 32], 16));
        const feeds = { ...stepOf(added, [total, total - 2], total), k, v };
        const { y, key, value } = session.run({ ...feeds, ...state });
        expectClose(stream.step(feeds).y, y);
        state = { pastKey: key, pastValue: value };
      }
      expect(stream.length).toBe(0);
    })(),
  );

  test(
    'leaves the past as it is for another reader',
    inRuntime(async ({ load }) => {
      const nodes = [groupQuery(2), node('Neg', 'pastKey', 'negated')];
      const session = await load(decoder(nodes, { outputs: [...OUTPUTS, 'negated'] }));
      const stream = session.stream({ state: STATE, initial: past, maxShapes: both([2, 2, 9, 16]) });
      const { negated } = stream.step(stepOf(1, [3, 7], 7));
      expect(negated.data).toEqual(past.pastKey.data.map((value) => -value));
    }),
  );
});

describe('TensorScatter in a stream', () => {
  const dims = [2, 2, 9, 16];
  const bytes = (mode, capacity = 9) =>
    model({
      opset: 24,
      inputs: {
        past: ['float32', [2, 2, capacity, 16]],
        update: ['float32', [2, 2, 'added', 16]],
        starts: ['int64', [2]],
      },
      nodes: [
        node('TensorScatter', ['past', 'update', 'starts'], 'present', { mode }),
        node('Attention', ['update', 'present', 'present'], 'y'),
      ],
      outputs: { y: 'float32', present: 'float32' },
    });
  const state = { past: 'present' };

  describe.each(CACHES)('with a %s cache', (cache) => {
    test.each([
      ['linear', [6, 0]],
      ['circular', [17, 2]],
    ])('writes in the mode %s, and not if the step fails', async (mode, starts) => {
      const rng = random(9);
      const past = exactRows(rng, dims, 16);
      const feeds = { update: exactRows(rng, [2, 2, 3, 16], 16), starts: i64(starts) };
      const expected = await runReference(bytes(mode), { past, ...feeds });
      await withSessions(bytes(mode), async (session) => {
        const stream = session.stream({ state, initial: { past }, cache });
        await failure(() => stream.step({ ...feeds, starts: i64([starts[0], -1]) }), 'INVALID_INPUT');
        expect(stream.snapshot().past.data).toEqual(past.data);
        expectClose(stream.step(feeds).y, expected.y);
        expectClose(stream.snapshot().past, expected.present, { atol: 0, rtol: 0 });
        stream.dispose();
      });
    });

    test('holds no second copy of it', async () => {
      const options = { stream: { state, cache }, maxShapes: { update: [2, 2, 1, 16] } };
      const { runBytes } = await estimateMemory(bytes('linear', 4096), options);
      expect(runBytes).toBeLessThan(128 * 1024);
    });
  });
});
