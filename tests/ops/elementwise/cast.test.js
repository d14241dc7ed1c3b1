import {
  expectMatchesReference,
  expectNodeFails,
  expectNodeMatches,
  f32,
  fromHalf,
  i32,
  i64,
  node,
  random,
  tensor,
  typeCode,
} from '../../support/index.js';
import { expectMatchesOnViews, strided } from '../../support/views.js';

const rng = random(13);
const EXACT = { rtol: 0, atol: 0 };
const INTEGERS = ['int8', 'int16', 'int32', 'int64', 'uint8', 'uint16', 'uint32', 'uint64'];
const TYPES = ['float32', 'float64', 'float16', 'bool', ...INTEGERS];

test.each(TYPES)('%s casts to every type', (from) => {
  // Integers wrap. A real that does not fit has no defined result.
  const range = INTEGERS.includes(from)
    ? { min: -70000, max: 70000 }
    : from === 'bool'
      ? {}
      : { min: 0, max: 127 };
  const nodes = TYPES.map((type) => node('Cast', 'x', type, { to: typeCode(type) }));
  const x = rng.tensor(from, [3, 301], range);
  // onnxruntime rounds twice on the way from float64 to float16.
  if (from === 'float64') x.data = x.data.map(Math.fround);
  return expectMatchesReference({ nodes, outputs: TYPES }, { x }, EXACT);
});

test('any layout', async () => {
  for (let round = 0; round < 20; round++) {
    const input = strided(rng, rng.dims(rng.int(0, 4), 0, 12), rng.pick(TYPES), { min: 0, max: 1 });
    await expectMatchesOnViews('Cast', [input], { to: typeCode(rng.pick(TYPES)) });
  }
});

test('every float16 widens exactly, and narrows to nearest with ties to even', async () => {
  const halves = {
    type: 'float16',
    dims: [65536],
    data: Uint16Array.from({ length: 65536 }, (_, bits) => bits),
  };
  const expected = [f32(Array.from(halves.data, fromHalf))];
  await expectNodeMatches('Cast', [halves], { to: typeCode('float32') }, { ...EXACT, expected });

  const values = [NaN, Infinity, -Infinity, 65519, 65520, -1e30, 1e-30];
  for (let bits = 0; bits < 0x7bff; bits += 7) {
    const middle = (fromHalf(bits) + fromHalf(bits + 1)) / 2;
    values.push(middle, -middle * (1 + 1e-6), middle * (1 - 1e-6));
  }
  const narrowed = [tensor('float16', f32(values).data)];
  await expectNodeMatches(
    'Cast',
    [f32(values)],
    { to: typeCode('float16') },
    { ...EXACT, expected: narrowed },
  );
});

test('float64 rounds to float16 in one step', () => {
  const options = { ...EXACT, expected: [tensor('float16', [2050])] };
  return expectNodeMatches('Cast', [tensor('float64', [2049 + 1e-9])], { to: typeCode('float16') }, options);
});

test('64-bit integers keep every bit', async () => {
  const x = tensor('uint64', [2n ** 64n - 1n, 2n ** 63n + 2n ** 39n + 1n, 2n ** 53n + 1n]);
  for (const type of ['int64', 'uint32', 'float32', 'float64']) {
    await expectNodeMatches('Cast', [x], { to: typeCode(type) }, EXACT);
  }
});

test('reals that do not fit saturate and do not trap', async () => {
  const x = f32([Infinity, -Infinity, NaN, -2.9]);
  const wide = i64([2n ** 63n - 1n, -(2n ** 63n), 0, -2]);
  await expectNodeMatches('Cast', [x], { to: typeCode('int64') }, { expected: [wide] });
  await expectNodeMatches(
    'Cast',
    [x],
    { to: typeCode('int32') },
    { expected: [i32([2 ** 31 - 1, -(2 ** 31), 0, -2])] },
  );
});

test.each(['int4', 'uint4'])('through %s', async (type) => {
  const nodes = [
    node('Cast', 'x', 'small', { to: typeCode(type) }),
    ...['float32', 'int8', 'int64'].map((to) => node('Cast', 'small', to, { to: typeCode(to) })),
  ];
  for (const from of ['float32', 'int32']) {
    const x = rng.tensor(from, [3, 11], { min: -9, max: 17 });
    await expectMatchesReference({ opset: 21, nodes, outputs: ['float32', 'int8', 'int64'] }, { x });
  }
});

test('CastLike', () => expectNodeMatches('CastLike', [rng.f32([7], { min: -9, max: 9 }), i64([1])]));

test('BitCast', async () => {
  const options = { opset: 26, expected: [i32([0x3f800000, -0x40000000])] };
  await expectNodeMatches('BitCast', [f32([1, -2])], { to: typeCode('int32') }, options);
  await expectNodeFails('BitCast', [f32([1])], { to: typeCode('int64') }, 'INVALID_MODEL', /bits/, {
    opset: 26,
  });
});
