import { expectNodeFails, expectNodeMatches, i64, random } from '../../support/index.js';

const rng = random(29);
const options = { opset: 29, reference: { python: 'onnx' } };
const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];

test.each([
  { type: 'float32', rows: 1, depth: 33, transB: 0 },
  { type: 'float32', rows: 300, depth: 19, transB: 1 },
  { type: 'float32', rows: 4, depth: 0, transB: 0 },
  { type: 'float64', rows: 7, depth: 5, transB: 1 },
  { type: 'float16', rows: 7, depth: 5, transB: 0 },
])('GroupedMatMul %j', async ({ type, rows, depth, transB }) => {
  const inputs = [
    rng.tensor(type, [rows, depth]),
    rng.tensor(type, transB ? [4, 21, depth] : [4, depth, 21]),
    rng.tensor('int64', [rows, 2], { min: 1, max: 3 }),
  ];
  await expectNodeMatches('GroupedMatMul', inputs, { transB }, options);
  await expectNodeMatches(
    'GroupedMatMul',
    [...inputs, rng.tensor(type, [4, 21])],
    { transB },
    { ...options, weights: [1, 3] },
  );
});

test('GroupedMatMul refuses a group that it lacks, and shapes that do not fit', async () => {
  const fails = (depth, indices, message) =>
    expectNodeFails(
      'GroupedMatMul',
      [rng.f32([1, depth]), rng.f32([2, 3, 4]), indices],
      {},
      BAD,
      message,
      options,
    );
  await fails(3, i64(2, [1, 1]), /index 2/);
  await fails(3, i64(-1, [1, 1]), /index -1/);
  await fails(3, i64(0, [2, 1]), /group_indices/);
  await fails(4, i64(0, [1, 1]), /multiplied/);
});
