// The kernels for one row: against large float32 weights, 16-bit ones, and ones that are fed.
import {
  expectMatchesReference,
  f32,
  importPlateau,
  model,
  node,
  random,
  tensor,
  typeCode,
  valuesOf,
} from '../../support/index.js';

const layer = (rng, depth, columns, activation) => ({
  nodes: [
    node('Gemm', ['x', 'w', 'bias'], 'product'),
    node('Add', ['product', 'residual'], 'sum'),
    node(activation, 'sum', 'y'),
  ],
  initializers: { w: rng.f32([depth, columns]), bias: rng.f32([columns]) },
});

/** `give` takes the layer's weights, and says what nodes, initializers and feeds stand for them. */
function expectLayerMatches(rng, { rows = 1, depth, columns, activation }, give) {
  const { nodes, initializers } = layer(rng, depth, columns, activation);
  const weights = give(initializers.w);
  return expectMatchesReference(
    {
      nodes: [...(weights.nodes ?? []), ...nodes],
      initializers: { ...weights.initializers, bias: initializers.bias },
      outputs: ['y'],
    },
    { x: rng.f32([rows, depth]), ...weights.feeds, residual: rng.f32([rows, columns]) },
    { ofRange: 1e-5 },
  );
}

test.each([
  [257, 512, 'Relu'],
  [130, 2077, 'LeakyRelu'],
  [5001, 31, 'Relu'],
  [3, 50_001, 'Tanh'],
])('a depth of %i, %i columns and %s', (depth, columns, activation) =>
  expectLayerMatches(random(depth), { depth, columns, activation }, (w) => ({ initializers: { w } })),
);

test.each([1, 3])('on %i threads, a row has the same bits alone as among others', async (threads) => {
  const { loadSession } = await importPlateau();
  const rng = random(1);
  const [depth, columns] = [300, 2077];
  const types = { inputs: { x: 'float32', residual: 'float32' }, outputs: { y: 'float32' } };
  const feeds = { x: rng.f32([2, depth]), residual: rng.f32([2, columns]) };
  const session = await loadSession(model({ ...layer(rng, depth, columns, 'Relu'), ...types }), {
    threads,
    maxShapes: feeds,
  });
  const firstRow = ({ data, dims }) => f32(data.subarray(0, dims[1]), [1, dims[1]]);
  const both = session.run(feeds);
  const alone = session.run({ x: firstRow(feeds.x), residual: firstRow(feeds.residual) });
  session.dispose();
  expect(alone.y.data).toEqual(firstRow(both.y).data);
});

test.each([
  [19, 32, 'Relu'],
  [8, 35, 'Tanh'],
  [37, 4099, 'LeakyRelu'],
  [3, 2, 'Tanh'],
])('fed weights with a depth of %i, %i columns and %s', (depth, columns, activation) =>
  expectLayerMatches(random(depth), { depth, columns, activation }, (w) => ({ feeds: { w } })),
);

const widen = node('Cast', 'stored', 'w', { to: typeCode('float32') });

test.each([
  ['float16', 1, 'Relu'],
  ['float16', 2, 'Tanh'],
  ['bfloat16', 1, 'LeakyRelu'],
  ['bfloat16', 2, 'Relu'],
])('%s weights, for %i rows and %s', (type, rows, activation) => {
  const narrow = ({ data, dims }) =>
    type === 'float16'
      ? tensor(type, data, dims)
      : { type, dims, data: Uint16Array.from(new Uint32Array(data.buffer), (bits) => bits >>> 16) };
  return expectLayerMatches(random(rows), { rows, depth: 45, columns: 203, activation }, (w) => ({
    nodes: [widen],
    initializers: { stored: narrow(w) },
  }));
});

test('a row reads every float16 exactly, with subnormals, infinities and NaN', () => {
  const stored = {
    type: 'float16',
    dims: [1, 65536],
    data: Uint16Array.from({ length: 65536 }, (_, bits) => bits),
  };
  return expectMatchesReference(
    { nodes: [widen, node('MatMul', ['x', 'w'], 'y')], initializers: { stored }, outputs: ['y'] },
    { x: f32(1, [1, 1]) },
    { expected: { y: f32(valuesOf(stored), stored.dims) }, rtol: 0, atol: 0 },
  );
});
