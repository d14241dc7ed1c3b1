import {
  bool,
  expectNodeFails,
  expectNodeMatches,
  f32,
  i32,
  i64,
  random,
  tensor,
  weight,
} from '../../support/index.js';
import { expectMatchesOnViews, ints, strided } from '../../support/views.js';

const rng = random(14);
const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];
const CLOSE = { rtol: 1e-4, atol: 1e-5 };
const REDUCTIONS = ['Sum', 'Mean', 'Max', 'Min', 'Prod', 'L1', 'L2', 'SumSquare', 'LogSum', 'LogSumExp'].map(
  (name) => `Reduce${name}`,
);

function randomDims(leastRank = 1) {
  const dims = rng.dims(rng.int(leastRank, 6), 1, 3);
  dims[rng.int(0, dims.length - 1)] = rng.pick([1, 5, 23, 70, 1045]);
  return dims;
}
const randomAxis = (dims) => rng.int(-dims.length, dims.length - 1);
const flag = () => rng.int(0, 1);

test.each(REDUCTIONS)('%s over any axes, in any layout', async (op) => {
  const range = op === 'ReduceProd' ? { min: 0.99, max: 1.01 } : op === 'ReduceLogSum' ? { min: 0.1 } : {};
  for (let round = 0; round < 14; round++) {
    const dims = randomDims();
    const axes = rng.shuffle(dims.flatMap((_, axis) => (rng.bool() ? [axis - flag() * dims.length] : [])));
    // onnxruntime lacks some of them in float64.
    const isWide = round % 7 === 0 && op !== 'ReduceProd' && !op.startsWith('ReduceL');
    const inputs = [strided(rng, dims, isWide ? 'float64' : 'float32', range), ints(axes)];
    await expectMatchesOnViews(op, inputs, { keepdims: flag() }, { opset: 18, rtol: 1e-4, atol: 2e-4 });
  }
});

test.each(REDUCTIONS)('%s of scalars, empty tensors and no axes', async (op) => {
  const options = { opset: 18 };
  await expectNodeMatches(op, [f32(2)], {}, options);
  await expectNodeMatches(op, [f32([], [2, 0, 3]), i64([1])], {}, options);
  await expectNodeMatches(op, [f32([], [2, 0, 3]), i64([2])], { keepdims: 0 }, options);
  await expectNodeMatches(op, [rng.f32([2, 9], { min: 1, max: 2 })], { noop_with_empty_axes: 1 }, options);
  await expectNodeMatches(op, [rng.f32([2, 9], { min: 1, max: 2 })], { axes: [0] }, { opset: 11 });
});

test('integers and float16', async () => {
  for (const op of [
    'ReduceSum',
    'ReduceMean',
    'ReduceMax',
    'ReduceMin',
    'ReduceProd',
    'ReduceL1',
    'ReduceL2',
  ]) {
    for (const type of ['int32', 'int64', 'float16']) {
      const x = rng.tensor(type, [4, 3, 5], { min: -9, max: 9 });
      await expectNodeMatches(op, [x, weight(i64([1]))], {}, { opset: 18 });
    }
  }
  const large = tensor('uint64', [2n ** 63n + 1n, 2n]);
  await expectNodeMatches('ReduceSum', [large], {}, { expected: [tensor('uint64', [2n ** 63n + 3n])] });
  await expectNodeMatches('ReduceMax', [large], {}, { expected: [tensor('uint64', [2n ** 63n + 1n])] });
});

test('the mean of int32 does not overflow on the way, along either axis', async () => {
  const most = 2 ** 31 - 1;
  for (const [dims, axis] of [
    [[2, 37], 1],
    [[37, 2], 0],
  ]) {
    const x = tensor('int32', () => most, dims);
    const options = { opset: 18, expected: [i32([most, most])] };
    await expectNodeMatches('ReduceMean', [x, weight(i64([axis]))], { keepdims: 0 }, options);
  }
});

test("the extreme of nothing is the type's other limit", async () => {
  for (const [type, lowest, highest] of [
    ['int8', -128, 127],
    ['uint32', 0, 2 ** 32 - 1],
    ['bool', 0, 1],
  ]) {
    const x = tensor(type, []);
    await expectNodeMatches('ReduceMax', [x], {}, { opset: 20, expected: [tensor(type, [lowest])] });
    await expectNodeMatches('ReduceMin', [x], {}, { opset: 20, expected: [tensor(type, [highest])] });
  }
  await expectNodeMatches('ReduceMax', [bool([0, 1])], {}, { opset: 20 });
});

test('NaN reaches the result from any position', async () => {
  const x = f32((index) => (index % 38 === 0 ? NaN : index), [37, 37]);
  for (const op of ['ReduceMax', 'ReduceMin', 'ReduceLogSumExp']) {
    for (const axis of [0, 1]) {
      await expectNodeMatches(
        op,
        [x],
        { axes: [axis], keepdims: 0 },
        { opset: 13, expected: [f32(NaN, [37])] },
      );
    }
  }
});

test('long sums stay accurate, and LogSumExp does not overflow', async () => {
  await expectNodeMatches(
    'ReduceMean',
    [f32(0.1, [1 << 20])],
    {},
    { expected: [f32([0.1])], rtol: 2e-5, atol: 0 },
  );
  await expectNodeMatches('ReduceLogSumExp', [f32([1000, 1000])], {}, { expected: [f32([1000 + Math.LN2])] });
});

test.each(['GlobalAveragePool', 'GlobalMaxPool', 'GlobalLpPool'])('%s in any layout', async (op) => {
  for (let round = 0; round < 8; round++) {
    const dims = [rng.int(1, 2), rng.pick([1, 7, 37]), ...rng.dims(rng.int(1, 3), 1, 11)];
    const attributes = op === 'GlobalLpPool' ? { p: rng.int(1, 3) } : {};
    await expectMatchesOnViews(op, [strided(rng, dims)], attributes, CLOSE);
  }
});

test.each(['ArgMax', 'ArgMin'])('%s breaks ties', async (op) => {
  for (let round = 0; round < 16; round++) {
    const dims = randomDims();
    const attributes = { axis: randomAxis(dims), keepdims: flag(), select_last_index: flag() };
    await expectMatchesOnViews(
      op,
      [strided(rng, dims, rng.pick(['float32', 'int32']), { min: -2, max: 2 })],
      attributes,
    );
  }
});

test.each([11, 13])('Hardmax at opset %d', async (opset) => {
  for (let round = 0; round < 8; round++) {
    const dims = randomDims();
    await expectMatchesOnViews('Hardmax', [strided(rng, dims)], { axis: randomAxis(dims) }, { opset });
  }
});

test('CumSum and CumProd', async () => {
  for (let round = 0; round < 16; round++) {
    const dims = randomDims();
    const inputs = [
      strided(rng, dims, rng.pick(['float32', 'float64', 'int32', 'int64'])),
      weight(i32(randomAxis(dims))),
    ];
    await expectMatchesOnViews('CumSum', inputs, { exclusive: flag(), reverse: flag() }, CLOSE);
  }
  const options = { opset: 26, expected: [i32([-12, 4, 1])] };
  await expectNodeMatches('CumProd', [i32([2, -3, 4]), i64(0)], { exclusive: 1, reverse: 1 }, options);
});

test('wrong axes are refused', async () => {
  const x = rng.f32([2, 3]);
  await expectNodeFails('ReduceSum', [x, i64([2])], {}, BAD, /axis 2/);
  await expectNodeFails('CumSum', [x, i64(-3)], {}, BAD, /axis -3/);
  await expectNodeFails('ArgMax', [f32([], [0, 2])], {}, BAD, /empty/);
  await expectNodeFails('Hardmax', [f32(1)], {}, BAD, /axis/);
  await expectNodeFails('GlobalMaxPool', [f32([1])], {}, BAD, /channels/);
});

test.each(['float16', 'float32', 'float64'])('LogCumSumExp of %s along each axis', async (type) => {
  for (const axis of [0, 1, -1]) {
    const x = rng.tensor(type, [5, 4, 9], { min: -200, max: 200, special: true });
    await expectNodeMatches('LogCumSumExp', [x], { axis }, { opset: 29, reference: { python: 'onnx' } });
  }
});

test.each(['ArgMax', 'ArgMin'])('%s finds the first or last of equals in a row', async (op) => {
  for (const length of [1, 2, 7, 8, 9, 23, 200]) {
    const x = f32(() => rng.int(-length, length) >> 2, [40, length]);
    for (const last of [0, 1]) await expectNodeMatches(op, [x], { axis: 1, select_last_index: last });
  }
});

test.each(['ReduceLogSumExp', 'ReduceSum', 'ReduceMax'])('%s of many long columns', (op) =>
  expectNodeMatches(op, [rng.f32([2, 150, 263], { min: -1, max: 9 }), weight(i64([1]))]),
);
