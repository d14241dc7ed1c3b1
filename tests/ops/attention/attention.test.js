import {
  bool,
  expectMatchesReference,
  expectNodeFails,
  expectNodeMatches,
  f32,
  float,
  i64,
  node,
  random,
} from '../../support/index.js';
import { LENGTHS } from './lengths.js';

const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];
const ONNX = { python: 'onnx' };

describe('Attention', () => {
  test.each(LENGTHS)('of %i queries and %i keys', async (queries, keys) => {
    const rng = random(queries + keys);
    for (let round = 0; round < 8; round++) {
      const [batch, keyHeads] = rng.dims(2, 1, 2);
      const group = rng.int(1, 5);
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

test('Attention over several bands of queries, with scores that rise and fall far from strip to strip', () => {
  const rng = random(2);
  const [queries, keys] = [531, 387];
  const mask = f32((index) => 60 * Math.sin((index % keys) / 50 + Math.floor(index / keys)), [queries, keys]);
  const inputs = [rng.f32([1, 1, queries, 8]), rng.f32([1, 1, keys, 8]), rng.f32([1, 1, keys, 12]), mask];
  return expectNodeMatches('Attention', inputs, {}, { opset: 24 });
});

describe.each([
  [1, 6],
  [3, 9],
  [9, 4],
  [70, 140],
])('Attention of %i queries and %i keys', (queries, keys) => {
  const rng = random(queries);
  const heads = () => [rng.f32([2, 6, queries, 8]), rng.f32([2, 2, keys, 8]), rng.f32([2, 2, keys, 12])];
  const matches = (inputs, attributes, options) =>
    expectNodeMatches('Attention', inputs, attributes, { opset: 25, reference: ONNX, ...options });
  // Every other query sees no key, and the rest not the first ones.
  const isSeen = (index) => Math.floor(index / keys) % 2 === 1 && index % keys >= keys - 2;

  test('gives zeros for a query that sees no key', async () => {
    const dims = [2, 1, queries, keys];
    for (const mask of [bool(isSeen, dims), f32((index) => (isSeen(index) ? 0.5 : -Infinity), dims)]) {
      await matches([...heads(), mask], {});
      await matches([...heads(), mask], { is_causal: 1 });
      await matches([...heads(), mask], { qk_matmul_output_mode: 3 }, { outputs: 4 });
    }
  });

  test('gives NaN for a query that is NaN, unless it sees no key', () => {
    const [query, ...rest] = heads();
    const mask = f32((index) => (isSeen(index) ? 0 : -Infinity), [2, 1, queries, keys]);
    return matches([f32(NaN, query.dims), ...rest, mask], {});
  });

  test.each([
    { is_causal: 1 },
    { is_causal: 1, left_window_size: 0 },
    { is_causal: 1, left_window_size: 5, right_window_size: 2 },
    { left_window_size: 2 },
    { right_window_size: 1 },
    { left_window_size: 9, right_window_size: 3 },
  ])('with %j', async (attributes) => {
    await matches(heads(), attributes);
    await matches([...heads(), null, null, null, i64([keys - 1, 2])], attributes);
    await matches([...heads(), rng.f32([queries, keys - 1]), null, null, i64([0, keys - 1])], attributes);
    const past = [rng.f32([2, 2, 131, 8]), rng.f32([2, 2, 131, 12])];
    await matches([...heads(), null, ...past], attributes, { outputs: 3 });
    await matches([...heads(), null, ...past], { ...attributes, qk_matmul_output_mode: 2 }, { outputs: 4 });
  });

  test.each(['uint8', 'int8', 'int32', 'uint32', 'int64', 'uint64'])('adds a mask of %s', (type) => {
    const mask = rng.tensor(type, [queries, keys], { min: type.startsWith('u') ? 0 : -3, max: 3 });
    return matches([...heads(), mask], {}, { reference: { python: 'onnxruntime' }, opset: 23 });
  });

  test('takes a scale of zero as it is', () => matches(heads(), { scale: float(0) }));

  test('spelled out, still gives NaN for a query that sees no key', () => {
    const [query, key, value] = [rng.f32([2, queries, 8]), rng.f32([2, 8, keys]), rng.f32([2, keys, 4])];
    return expectMatchesReference(
      {
        nodes: [
          node('MatMul', ['query', 'key'], 'scores'),
          node('Add', ['scores', 'mask'], 'masked'),
          node('Softmax', 'masked', 'weights'),
          node('MatMul', ['weights', 'value'], 'y'),
        ],
        outputs: ['y'],
      },
      { query, key, value, mask: f32((index) => (isSeen(index) ? 0 : -Infinity), [2, queries, keys]) },
      { reference: ONNX },
    );
  });
});
