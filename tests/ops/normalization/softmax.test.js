import { expectNodeFails, expectNodeMatches, f32, random } from '../../support/index.js';
import { expectMatchesOnView } from './transposed.js';

const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];

describe.each(['Softmax', 'LogSoftmax'])('%s', (op) => {
  test.each([7, 11, 13])('on any axis and layout at opset %i', async (opset) => {
    const rng = random(opset);
    for (let round = 0; round < 12; round++) {
      const dims = rng.dims(rng.int(1, 5), 1, 7);
      const axis = rng.int(opset < 11 ? 0 : -dims.length, dims.length - 1);
      await expectMatchesOnView(rng, op, dims, rng.shuffle([...dims.keys()]), {}, { axis }, opset);
    }
  });

  test.each(['float16', 'float32', 'float64'])('of long %s rows with a wide range', async (type) => {
    const x = random(1).tensor(type, [3, 1031], { min: -60, max: 60 });
    for (const axis of [0, 1]) await expectNodeMatches(op, [x], { axis });
  });

  test('of an empty tensor', () => expectNodeMatches(op, [f32([], [2, 0, 3])]));
  test('refuses an axis out of range', () => expectNodeFails(op, [f32([1, 2])], { axis: 1 }, BAD, /axis/));
});

test('Softmax gives masked elements nothing, and is NaN where the specification is', async () => {
  const rows = [
    [0, -Infinity, 0],
    [-Infinity, -Infinity, -Infinity],
    [1, NaN, 2],
    [1, Infinity, 2],
    [-3.4e38, -3.4e38, -Infinity],
  ];
  const results = [
    [0.5, 0, 0.5],
    [NaN, NaN, NaN],
    [NaN, NaN, NaN],
    [NaN, NaN, NaN],
    [0.5, 0.5, 0],
  ];
  const columns = (matrix) =>
    f32(
      [0, 1, 2].flatMap((column) => matrix.map((row) => row[column])),
      [3, 5],
    );
  await expectNodeMatches(
    'Softmax',
    [f32(rows.flat(), [5, 3])],
    {},
    { expected: [f32(results.flat(), [5, 3])], atol: 0 },
  );
  await expectNodeMatches('Softmax', [columns(rows)], { axis: 0 }, { expected: [columns(results)], atol: 0 });
});

test.each([
  [[1, 300], 1],
  [[300, 3], 0],
])('LogSoftmax of %j keeps a log-probability close to zero', (dims, axis) => {
  const isLargest = (at) => Math.floor(at / (axis === 0 ? 3 : 1)) === 258;
  const logSum = Math.log1p(299 * Math.exp(-25));
  const expected = [f32((at) => (isLargest(at) ? 0 : -25) - logSum, dims)];
  return expectNodeMatches(
    'LogSoftmax',
    [f32((at) => (isLargest(at) ? 27 : 2), dims)],
    { axis },
    { expected, atol: 0 },
  );
});
