// bfloat16 and the types of eight bits or fewer, which the API lacks: each test casts to them and back.
import {
  expectFails,
  expectMatchesReference,
  f32,
  i64,
  model,
  node,
  random,
  tensor,
  typeCode,
  withSessions,
} from '../../support/index.js';

const rng = random(16);
const EXACT = { rtol: 0, atol: 0 };
const ONNX = { reference: { python: 'onnx' }, ...EXACT };
const FLOAT8 = ['float8e4m3fn', 'float8e4m3fnuz', 'float8e5m2', 'float8e5m2fnuz'];
const TINY = ['float4e2m1', 'float6e2m3', 'float6e3m2'];

const cast = (from, to, type, attributes) => node('Cast', from, to, { to: typeCode(type), ...attributes });
const roundTrip = (type, attributes, back = 'float32') => ({
  opset: 28,
  nodes: [cast('x', 'narrow', type, attributes), cast('narrow', 'y', back)],
  outputs: 'y',
});
/** A weight of any type from its bytes. */
const stored = (type, dims, bytes) => ({ type, dims, data: Uint8Array.from(bytes) });

/** Every number of six significant bits over a wide range, which includes every tie. */
const probes = [0, Infinity, 3.4e38, 1e-40];
for (let exponent = -25; exponent < 13; exponent++)
  for (let units = 32; units < 64; units++) probes.push(units * 2 ** exponent);
const signed = [...probes, ...probes.map((value) => -value)];

test.each([...FLOAT8, ...TINY])('a Cast to %s rounds to even, and saturates', (type) =>
  expectMatchesReference(roundTrip(type), { x: f32([...signed, NaN]) }, ONNX),
);

test.each(FLOAT8)('a Cast to %s overflows if it may not saturate', (type) =>
  expectMatchesReference(roundTrip(type, { saturate: 0 }), { x: f32(signed) }, ONNX),
);

test.each(['up', 'down', 'nearest'])('a Cast to float8e8m0 rounds %s', (mode) =>
  expectMatchesReference(roundTrip('float8e8m0', { round_mode: mode }), { x: f32(probes.slice(4)) }, ONNX),
);

test.each(['float32', 'float64', 'float16', 'int32'])('bfloat16 is cast from and to %s', (type) =>
  expectMatchesReference(
    roundTrip('bfloat16', {}, type),
    { x: rng.tensor(type, [1001], { min: -3000, max: 3000, special: true }) },
    { reference: { python: 'onnxruntime' }, ...EXACT },
  ),
);

test.each(['int2', 'uint2'])('a Cast to %s keeps the low bits', (type) =>
  expectMatchesReference(roundTrip(type, {}, 'int32'), { x: rng.tensor('int8', [23]) }, ONNX),
);

test.each(FLOAT8)('every %s weight is read', (type) =>
  expectMatchesReference(
    {
      opset: 28,
      nodes: [cast('w', 'y', 'float32')],
      initializers: { w: stored(type, [256], Array(256).keys()) },
      outputs: 'y',
    },
    {},
    ONNX,
  ),
);

test('float6 weights are read packed, and as a list', () => {
  const codes = [1, 63, 17, 32, 9];
  const listed = { ...stored('float6e2m3', [5], []), proto: { rawData: undefined, int32Data: codes } };
  return expectMatchesReference(
    {
      opset: 28,
      nodes: [cast('listed', 'a', 'float32'), cast('packed', 'b', 'float32')],
      initializers: { listed, packed: stored('float6e3m2', [5], [0xc1, 0x1f, 0x81, 0x09]) },
      outputs: ['a', 'b'],
    },
    {},
    ONNX,
  );
});

test.each([...FLOAT8, ...TINY, 'int2', 'uint2'])('quantising to %s and back, in blocks', (type) =>
  expectMatchesReference(
    {
      opset: 28,
      nodes: [
        node('QuantizeLinear', ['x', 'scales'], 'codes', {
          axis: 1,
          block_size: 5,
          output_dtype: typeCode(type),
        }),
        node('DequantizeLinear', ['codes', 'scales'], 'y', { axis: 1, block_size: 5 }),
      ],
      outputs: 'y',
    },
    { x: rng.f32([7, 15], { min: -9, max: 9 }), scales: rng.f32([7, 3], { min: 0.01, max: 3 }) },
    ONNX,
  ),
);

test('operators compute in bfloat16, and move float8', () =>
  expectMatchesReference(
    {
      opset: 28,
      nodes: [
        cast('x', 'a', 'bfloat16'),
        cast('w', 'b', 'bfloat16'),
        node('Mul', ['a', 'b'], 'product'),
        node('Max', ['product', 'a'], 'larger'),
        cast('larger', 'small', 'float8e4m3fn'),
        node('Transpose', 'small', 'turned'),
        node('Reshape', ['turned', 'flat'], 'row'),
        cast('row', 'y', 'float32'),
      ],
      initializers: { w: rng.f32([9]), flat: i64([-1]) },
      outputs: 'y',
    },
    { x: rng.f32([4, 9]) },
    ONNX,
  ));

test("a product's bfloat16 weights stay so in the heap, and are not cast at each run", async () => {
  const floats = rng.f32([300, 200]);
  const w = {
    type: 'bfloat16',
    dims: floats.dims,
    data: Uint16Array.from(new Uint32Array(floats.data.buffer), (bits) => bits >>> 16),
  };
  const graph = {
    inputs: { x: 'float32' },
    nodes: [cast('w', 'wide', 'float32'), node('MatMul', ['x', 'wide'], 'y')],
    initializers: { w },
    outputs: { y: 'float32' },
  };
  const feeds = { x: rng.f32([3, 300]) };
  await expectMatchesReference(graph, feeds, { ofRange: 1e-5 });
  await withSessions(model(graph), (session) => {
    expect(session.profile(feeds)).toHaveLength(1);
    expect(session.estimate(feeds).weightBytes).toBeLessThan(floats.data.byteLength * 0.6);
  });
});

test.each(['bfloat16', 'float8e5m2', 'int2'])('%s cannot be an input or an output', async (type) => {
  const widen = { inputs: { x: type }, nodes: [cast('x', 'y', 'float32')], outputs: 'y' };
  await expectFails(widen, { x: tensor('uint8', [1]) }, 'UNSUPPORTED', /only inside a graph/);
  await expectFails(
    { nodes: [cast('x', 'y', type)], outputs: 'y' },
    { x: f32([1]) },
    'UNSUPPORTED',
    /only inside a graph/,
  );
});
