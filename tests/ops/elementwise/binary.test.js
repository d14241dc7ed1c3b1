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
import { expectMatchesOnViews, strided } from '../../support/views.js';

const rng = random(12);
const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];
const COMPARISONS = ['Equal', 'Less', 'LessOrEqual', 'Greater', 'GreaterOrEqual'];
const INTEGERS = ['int8', 'int16', 'int32', 'int64', 'uint8', 'uint16', 'uint32', 'uint64'];

/** Small, empty, or long enough on one axis to span several blocks. */
function randomDims() {
  const dims = rng.dims(rng.int(0, 6), rng.bool(0.1) ? 0 : 1, 3);
  if (dims.length > 0 && rng.bool(0.6))
    dims[rng.int(0, dims.length - 1)] = rng.pick([17, 96, 257, 515, 1100]);
  return dims;
}

test.each(['Add', 'Sub', 'Mul', 'Div', 'Min', 'Max', 'Less', 'Equal'])(
  '%s broadcasts float32 in any layout',
  async (op) => {
    for (let round = 0; round < 15; round++) {
      const dims = randomDims();
      const inputs = [rng.bool() ? dims : rng.broadcastable(dims), rng.broadcastable(dims)].map((own) =>
        strided(rng, own, 'float32', { special: true }),
      );
      await expectMatchesOnViews(op, rng.shuffle(inputs));
    }
  },
);

test.each(['float32', 'float16', 'int64', 'uint8'])('Where broadcasts %s in any layout', async (type) => {
  for (let round = 0; round < 8; round++) {
    const dims = randomDims();
    const inputs = ['bool', type, type].map((own) => strided(rng, rng.broadcastable(dims), own));
    await expectMatchesOnViews('Where', inputs);
  }
});

test.each(['Sum', 'Mean', 'Min', 'Max'])('%s takes any number of inputs', async (op) => {
  for (const count of [1, 2, 3, 12]) {
    const dims = rng.dims(3, 1, 9);
    const inputs = Array.from({ length: count }, () => strided(rng, rng.broadcastable(dims)));
    await expectMatchesOnViews(op, inputs, {}, { atol: 1e-6 });
  }
});

test.each(INTEGERS)('%s arithmetic wraps', async (type) => {
  const bits = Number(type.match(/\d+/)[0]);
  const wrap = (value) => (type.startsWith('u') ? BigInt.asUintN(bits, value) : BigInt.asIntN(bits, value));
  const top = 1n << BigInt(bits - 1);
  const values = [0n, 1n, -1n, 3n, -7n, top, top - 1n, top + 1n, top / 3n].map(wrap);
  const floorMod = (a, b) => ((a % b) + b) % b;
  const rules = [
    ['Add', {}, (a, b) => a + b],
    ['Sub', {}, (a, b) => a - b],
    ['Mul', {}, (a, b) => a * b],
    ['Div', {}, (a, b) => b && a / b],
    ['Mod', {}, (a, b) => b && floorMod(a, b)],
    ['Mod', { fmod: 1 }, (a, b) => b && a % b],
    ['Min', {}, (a, b) => (a < b ? a : b)],
    ['Max', {}, (a, b) => (a > b ? a : b)],
    ['BitwiseAnd', {}, (a, b) => a & b],
    ['BitwiseOr', {}, (a, b) => a | b],
    ['BitwiseXor', {}, (a, b) => a ^ b],
    ['Less', {}, (a, b) => a < b],
    ['GreaterOrEqual', {}, (a, b) => a >= b],
  ];
  if (type.startsWith('u')) {
    rules.push(['BitShift', { direction: 'LEFT' }, (a, b) => (b < bits ? a << b : 0n)]);
    rules.push(['BitShift', { direction: 'RIGHT' }, (a, b) => (b < bits ? a >> b : 0n)]);
  }
  const inputs = [tensor(type, values, [values.length, 1]), tensor(type, values)];
  for (const [op, attributes, rule] of rules) {
    const results = values.flatMap((a) => values.map((b) => rule(a, b)));
    const dims = [values.length, values.length];
    const expected = COMPARISONS.includes(op) ? bool(results, dims) : tensor(type, results.map(wrap), dims);
    await expectNodeMatches(op, inputs, attributes, { opset: 18, expected: [expected] });
  }
});

test.each(['float32', 'float64', 'float16'])('%s arithmetic and comparisons', async (type) => {
  const inputs = [rng.tensor(type, [5, 21], { special: true }), rng.tensor(type, [21], { special: true })];
  for (const op of ['Add', 'Sub', 'Mul', 'Div', 'Pow', ...COMPARISONS]) await expectNodeMatches(op, inputs);
  await expectNodeMatches('Mod', inputs, { fmod: 1 });
});

test('a remainder of zero has the sign of the divisor', async () => {
  const inputs = [f32([0, -0, 6, -6, 1, 1]), f32([-3, 3, -3, 3, -Infinity, Infinity])];
  const expected = [-0, 0, -0, 0, -Infinity, 1];
  const [result] = await expectNodeMatches('Mod', inputs, {}, { opset: 28, expected: [f32(expected)] });
  expect([...result.data]).toEqual(expected);
});

test.each(['int8', 'int16', 'int32', 'int64'])('BitShift of %s, by any amount', async (type) => {
  const inputs = [rng.tensor(type, [9, 1]), tensor(type, [-1, 0, 1, 5, 7, 8, 15, 16, 31, 32, 63, 64, 100])];
  for (const direction of ['LEFT', 'RIGHT'])
    await expectNodeMatches('BitShift', inputs, { direction }, { opset: 28, reference: { python: 'onnx' } });
});

describe.each([
  ['SwiGLU', { alpha: 1.7 }],
  ['GeGLU', {}],
  ['GeGLU', { approximate: 'tanh' }],
])('%s with %j', (op, attributes) => {
  test.each(['float32', 'float64'])('of %s', (type) => {
    const operand = () => rng.tensor(type, [3, 700], { min: -4, max: 4 });
    // The function that defines GeGLU holds its constants as float32.
    return expectNodeMatches(op, [operand(), operand()], attributes, {
      opset: 29,
      reference: { python: 'onnx' },
      rtol: 1e-4,
      atol: 1e-5,
    });
  });
  test('does not broadcast', () =>
    expectNodeFails(
      op,
      [rng.f32([2, 3]), rng.f32([3])],
      attributes,
      ['INVALID_INPUT', 'INVALID_MODEL'],
      /gate/,
      { opset: 29 },
    ));
});

test('logic', async () => {
  for (const op of ['And', 'Or', 'Xor', 'Equal']) {
    await expectNodeMatches(op, [rng.tensor('bool', [7, 1, 37]), rng.tensor('bool', [9, 37])]);
  }
});

test('Equal and Where on strings', async () => {
  const [a, b] = [tensor('string', ['a', 'b', '', 'é']), weight(tensor('string', ['a', 'c', '', 'é']))];
  await expectNodeMatches('Equal', [a, b], {}, { opset: 19 });
  await expectNodeMatches('Where', [bool([0, 0, 1, 1]), a, b]);
});

test('Pow with mixed types and simple exponents', async () => {
  for (const base of ['float32', 'float64', 'int32', 'int64']) {
    for (const exponent of ['float32', 'float64', 'int32', 'int64']) {
      const x = rng.tensor(base, [23], { min: 1, max: 9 });
      await expectNodeMatches('Pow', [x, tensor(exponent, (index) => index % 5, [23])]);
    }
  }
  const x = rng.f32([3, 101], { special: true });
  for (const exponent of [f32(2), f32([3], [1, 1, 1]), i64(2), weight(f32(1)), f32(-1.5)]) {
    await expectNodeMatches('Pow', [x, exponent]);
  }
  await expectNodeMatches(
    'Pow',
    [i64([3, -1, 2]), i32([39, -3, -1])],
    {},
    { expected: [i64([3n ** 39n, -1, 0])] },
  );
});

test('PRelu broadcasts only its slope', async () => {
  await expectNodeMatches('PRelu', [rng.f32([2, 5, 7, 9]), weight(rng.f32([5, 1, 1]))]);
  await expectNodeMatches('PRelu', [i32([-3, 3]), i32([2])], {}, { expected: [i32([-6, 3])] });
  await expectNodeFails('PRelu', [rng.f32([1, 3]), rng.f32([2, 3])], {}, BAD, /broadcast/);
});

test('wrong shapes, types and attributes are refused', async () => {
  await expectNodeFails('Add', [rng.f32([2]), rng.f32([3])], {}, BAD, /broadcast/);
  await expectNodeFails('Sum', [rng.f32([2]), rng.f32([1]), rng.f32([0])], {}, BAD, /broadcast/);
  await expectNodeFails('Add', [f32([1]), i32([1])], {}, 'INVALID_MODEL', /int32/);
  await expectNodeFails('Where', [f32([1]), f32([1]), f32([1])], {}, 'INVALID_MODEL', /float32/);
  await expectNodeFails(
    'BitShift',
    [tensor('uint8', [1]), tensor('uint8', [1])],
    {},
    'INVALID_MODEL',
    /direction/,
  );
});

describe('Pow of floats', () => {
  const power = (bases, exponents, options) => {
    const [x, y] = [f32(bases, [bases.length, 1]), f32(exponents)];
    // In IEEE 754, unlike JavaScript, these powers are 1.
    const isOne = (a, b) => a === 1 || (a === -1 && Math.abs(b) === Infinity);
    const powers = [...x.data].flatMap((a) => [...y.data].map((b) => (isOne(a, b) ? 1 : a ** b)));
    const expected = f32(powers, [bases.length, exponents.length]);
    return expectNodeMatches('Pow', [x, y], {}, { expected: [expected], ...options }).then(([z]) => [
      z.data,
      expected.data,
    ]);
  };
  const signed = (sizes) => [NaN, ...sizes.flatMap((size) => [size, -size])];

  test('is within one step of the true power', () => {
    const bases = [...Array(200)].map(() => 2 ** rng.float(-20, 20));
    const exponents = [...Array(53)].map(() => rng.float(-6, 6));
    return power(bases, exponents, { rtol: 2 ** -23, atol: 0 });
  });

  test('is exact where a float holds the power', () =>
    power([2, 3, -3, 5, 7, 10, 0.5, 1.5], [0, 1, 2, 3, 4, 5, 6, 7, 8], { rtol: 0, atol: 0 }));

  test('follows IEEE 754 at zeros, signs, infinities and the ends of the range', async () => {
    const [got, expected] = await power(
      signed([0, 2 ** -140, 2 ** -126, 0.25, 1, 4, 2 ** 126, Infinity]),
      signed([0, 1e-40, 0.5, 1, 2, 3, 70, 2 ** 23 + 1, 1e30, Infinity]),
    );
    expect([...got]).toEqual([...expected]);
  });
});

test('fmod of floats is exact for quotients of any size', async () => {
  const draw = () => rng.pick([1, -1]) * 2 ** rng.float(-22, 22);
  const x = f32([0, -0, 6, -6, Infinity, NaN, ...Array.from({ length: 90 }, draw)], [96, 1]);
  const y = f32([0, 3, Infinity, 1e-42, ...Array.from({ length: 60 }, draw)]);
  const expected = f32((at) => x.data[at >> 6] % y.data[at % 64], [96, 64]);
  const [result] = await expectNodeMatches('Mod', [x, y], { fmod: 1 }, { expected: [expected] });
  expect([...result.data]).toEqual([...expected.data]);
});

test.each(COMPARISONS)('%s of int64 looks at both halves', (op) => {
  const values = [0n, 1n, -1n, 2n ** 32n, 2n ** 32n + 1n, -(2n ** 32n), 2n ** 31n];
  return expectNodeMatches(op, [i64(values, [7, 1]), i64(values)]);
});
