import {
  bool,
  expectNodeFails,
  expectNodeMatches,
  f32,
  float,
  i64,
  random,
  tensor,
  weight,
} from '../../support/index.js';
import { expectMatchesOnViews, strided } from '../../support/views.js';

const rng = random(11);
const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];

const sigmoid = (x) => 1 / (1 + Math.exp(-x));
const softplus = (x) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)));
const ramp = (x) => Math.min(Math.max(x, 0), 1);
const roundToEven = (x) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x));

function erf(x) {
  if (!(Math.abs(x) < 6)) return Math.sign(x);
  let sum = 0;
  for (let n = 0, term = x; n < 200; n++, term *= (2 * x * x) / (2 * n + 1)) sum += term;
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

const FROM_MATH =
  'Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Exp Floor Log Sign Sin Sinh Sqrt Tan Tanh';

// The specification's formulas in double precision: onnxruntime's own are loose at the extremes.
const FORMULAS = [
  ...FROM_MATH.split(' ').map((op) => [op, {}, Math[op.toLowerCase()]]),
  ['Neg', {}, (x) => -x],
  ['Reciprocal', {}, (x) => 1 / x],
  ['Round', {}, roundToEven],
  ['Erf', {}, erf],
  ['Relu', {}, (x) => Math.max(x, 0)],
  ['Sigmoid', {}, sigmoid],
  ['Softplus', {}, softplus],
  ['Softsign', {}, (x) => x / (1 + Math.abs(x))],
  ['Mish', {}, (x) => x * Math.tanh(softplus(x))],
  ['LeakyRelu', { alpha: 0.25 }, (x) => (x < 0 ? x / 4 : x)],
  ['Elu', { alpha: 1.5 }, (x) => (x < 0 ? 1.5 * Math.expm1(x) : x)],
  ['Celu', { alpha: 1.5 }, (x) => (x < 0 ? 1.5 * Math.expm1(x / 1.5) : x)],
  ['Selu', { alpha: 1.5, gamma: 0.5 }, (x) => 0.5 * (x < 0 ? 1.5 * Math.expm1(x) : x)],
  ['ThresholdedRelu', { alpha: 0.5 }, (x) => (x > 0.5 ? x : 0)],
  ['Shrink', { lambd: 1.5, bias: 0.5 }, (x) => (Math.abs(x) > 1.5 ? x - Math.sign(x) / 2 : 0)],
  ['Swish', { alpha: 0.5 }, (x) => x * sigmoid(x / 2)],
  ['HardSigmoid', { alpha: 0.25, beta: 0.75 }, (x) => ramp(x / 4 + 0.75)],
  ['HardSwish', {}, (x) => x * ramp(x / 6 + 0.5), 1e-6],
  ['Gelu', {}, (x) => 0.5 * x * (1 + erf(x / Math.SQRT2)), 1e-6],
  [
    'Gelu',
    { approximate: 'tanh' },
    (x) => 0.5 * x * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3))),
    1e-6,
  ],
];

const MAGNITUDES = [0, 1e-30, 1e-10, 1e-4, 0.5, 1, 1.5, 2.5, 20, 80, 88.5, 200, 1e4, 1e10, 1e30, Infinity];
const ARGUMENTS = Float32Array.of(
  NaN,
  ...MAGNITUDES.flatMap((x) => [x, -x]),
  ...rng.f32([301]).data,
  ...rng.f32([700], { min: -12, max: 12 }).data,
);

test.each(FORMULAS)('%s %j follows its formula over the whole range', async (op, attributes, ...rest) => {
  const [formula, atol = 1e-36] = rest.slice(0, typeof rest[1] === 'number' ? 2 : 1);
  const results = Array.from(ARGUMENTS, (x) => formula(x));
  const opset = 24;
  await expectNodeMatches(op, [f32(ARGUMENTS)], attributes, {
    opset,
    expected: [f32(results)],
    rtol: 2e-6,
    atol,
  });
  const expected = [tensor('float64', results)];
  await expectNodeMatches(op, [tensor('float64', ARGUMENTS)], attributes, { opset, expected });
});

test('any shape and layout', async () => {
  for (const dims of [[], [0], [2, 0, 3], [5], [3, 700], [2, 5, 9, 31], [2, 3, 1, 2, 3, 2], [70, 600]]) {
    for (const op of ['Relu', 'Tanh', 'IsNaN']) {
      await expectMatchesOnViews(op, [strided(rng, dims, 'float32', { special: true })], {}, { atol: 1e-6 });
    }
    await expectMatchesOnViews('Not', [strided(rng, dims, 'bool')]);
    await expectMatchesOnViews('Neg', [strided(rng, dims, 'int64')]);
  }
});

test('the defaults of attributes, in float32 and float16', async () => {
  for (const op of ['LeakyRelu', 'Elu', 'Selu', 'ThresholdedRelu', 'Shrink', 'HardSigmoid']) {
    for (const type of ['float32', 'float16']) {
      await expectNodeMatches(op, [rng.tensor(type, [37], { min: -3, max: 3 })]);
    }
  }
});

test('integers', async () => {
  for (const type of ['int8', 'int16', 'int32', 'int64', 'uint8', 'uint16', 'uint32', 'uint64']) {
    for (const op of ['Abs', 'Sign', 'BitwiseNot', 'Shrink']) {
      await expectNodeMatches(op, [rng.tensor(type, [19])], {}, { opset: 18 });
    }
  }
  const large = 2n ** 62n + 1n;
  await expectNodeMatches('Abs', [i64([-large])], {}, { expected: [i64([large])] });
  await expectNodeMatches('Relu', [i64([-large, large])], {}, { expected: [i64([0, large])] });
});

test('IsInf looks for either sign', async () => {
  const x = rng.f32([200], { special: true });
  for (const attributes of [{}, { detect_negative: 0 }, { detect_positive: 0 }]) {
    await expectNodeMatches('IsInf', [x], attributes);
  }
});

test("onnxruntime's own Gelus", async () => {
  const x = rng.f32([2, 3, 17], { min: -4, max: 4 });
  const bias = weight(rng.f32([17]));
  await expectNodeMatches('com.microsoft.Gelu', [x]);
  await expectNodeMatches('com.microsoft.QuickGelu', [x]);
  await expectNodeMatches('com.microsoft.FastGelu', [x]);
  await expectNodeMatches('com.microsoft.FastGelu', [x, bias]);
  await expectNodeMatches('com.microsoft.BiasGelu', [x, bias]);
});

describe('Clip', () => {
  test.each(['float32', 'float64', 'float16', 'int8', 'uint8', 'int32', 'int64', 'uint64'])(
    '%s',
    async (type) => {
      const x = rng.tensor(type, [3, 23], { min: 0, max: 50 });
      const [low, high] = [tensor(type, 10), tensor(type, 30)];
      for (const bounds of [[], [low], [null, high], [low, high], [high, low]]) {
        await expectNodeMatches('Clip', [x, ...bounds]);
      }
    },
  );

  test('takes attributes before opset 11', () =>
    expectNodeMatches('Clip', [rng.f32([40], { special: true })], { min: float(0) }, { opset: 9 }));

  test('refuses a bound of several values', () =>
    expectNodeFails('Clip', [f32([1, 2]), f32([0, 0])], {}, BAD, /one value/));
});

describe('Dropout', () => {
  test('passes its input on outside training', () =>
    expectNodeMatches('Dropout', [rng.f32([3, 5]), f32(0.5), bool(0)], {}, { outputs: 2 }));

  test('refuses a ratio of 1', () =>
    expectNodeFails('Dropout', [f32([1]), f32(1), bool(1)], {}, BAD, /ratio/));
});

test('wrong types and attributes are refused', async () => {
  await expectNodeFails('Sqrt', [i64([4])], {}, 'INVALID_MODEL', /int64/);
  await expectNodeFails('Not', [f32([1])], {}, 'INVALID_MODEL', /float32/);
  await expectNodeFails('Gelu', [f32([1])], { approximate: 'cubic' }, [...BAD, 'UNSUPPORTED'], /cubic/);
});

test.each([
  ['Expm1', Math.expm1],
  ['Log1p', Math.log1p],
])('%s keeps small values, and takes special ones', (op, apply) => {
  const x = f32([1e-8, -1e-20, 0.5, -0.9, 30, 100, -1, -2, 0, Infinity, -Infinity, NaN]);
  return expectNodeMatches(op, [x], {}, { opset: 29, expected: [f32(x.data.map(apply))], atol: 0 });
});

test('Log of subnormal numbers', () => {
  const x = f32([2 ** -149, 3e-42, 2 ** -127, 2 ** -126]);
  return expectNodeMatches('Log', [x], {}, { expected: [f32(x.data.map(Math.log))], rtol: 2e-6 });
});
