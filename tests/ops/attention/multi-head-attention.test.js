import {
  expectMatchesReference,
  expectNodeMatches,
  float,
  i32,
  node,
  random,
  weight,
} from '../../support/index.js';
import { LENGTHS } from './lengths.js';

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
    await expectMatchesReference(
      {
        nodes: [
          node(op, ['query', 'key', 'key'], ['y', '', '', 'scores'], { num_heads: heads, unidirectional: 1 }),
        ],
        outputs: { y: 'float32', scores: 'float32' },
      },
      { query, key: fresh() },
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
