import { expectNodeFails, expectNodeMatches, f32, i64, random } from '../../support/index.js';

const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];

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

describe('MRotaryEmbedding', () => {
  const op = 'com.microsoft.MRotaryEmbedding';
  const rng = random(6);
  const positions = rng.tensor('int64', [3, 2, 5], { min: 0, max: 8 });
  const inputsOf = (dims, pairs, ids = positions) => [
    rng.f32(dims),
    ids,
    rng.f32([9, pairs]),
    rng.f32([9, pairs]),
  ];

  test.each([
    [[2, 3, 5, 20], { mrope_section: [2, 5, 3] }],
    [[2, 5, 60], { mrope_section: [5, 3, 2], num_heads: 3, mrope_layout: 1 }],
    [[2, 5, 60], { mrope_section: [1, 6, 3], num_heads: 3, mrope_layout: 1, interleaved: 1, scale: 0.5 }],
    [[2, 5, 60], { mrope_section: [3, 0, 1], num_heads: 3, rotary_embedding_dim: 8, scale: 1.5 }],
  ])('of %j with %j', (dims, attributes) => {
    const pairs = attributes.mrope_section.reduce((sum, length) => sum + length);
    return expectNodeMatches(op, inputsOf(dims, pairs), attributes, { reference: { python: 'onnxruntime' } });
  });

  test.each([
    [[2, 2, 2], positions, /add up to 10/],
    [[5, 5], positions, /three lengths/],
    [[4, 3, 3], i64(9, [3, 2, 5]), /outside cos_cache/],
    [[4, 3, 3], i64(-1, [3, 2, 5]), /outside cos_cache/],
    [[4, 3, 3], i64(0, [2, 5]), /position_ids/],
  ])('refuses bad input %#', (mrope_section, ids, message) =>
    expectNodeFails(op, inputsOf([2, 5, 60], 10, ids), { mrope_section, num_heads: 3 }, BAD, message),
  );
});
