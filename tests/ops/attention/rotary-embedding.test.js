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
