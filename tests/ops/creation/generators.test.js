import { bool, expectNodeMatches, f32, i32, i64, tensor, typeCode } from '../../support/index.js';
import { ints } from '../../support/views.js';
import { MAX, sweep } from '../sweep.js';

sweep(
  'OneHot',
  (rng, dims) =>
    expectNodeMatches('OneHot', [rng.tensor('int64', dims, { min: -6, max: 6 }), ints(4), f32([2, 7])], {
      axis: rng.int(-dims.length - 1, dims.length),
    }),
  { leastRank: 1, cases: 12 },
);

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
