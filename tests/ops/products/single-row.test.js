// One row against weights large enough to be read as streams.
import { expectMatchesReference, f32, importPlateau, model, node, random } from '../../support/index.js';

const layer = (rng, depth, columns, activation) => ({
  nodes: [
    node('Gemm', ['x', 'w', 'bias'], 'product'),
    node('Add', ['product', 'residual'], 'sum'),
    node(activation, 'sum', 'y'),
  ],
  initializers: { w: rng.f32([depth, columns]), bias: rng.f32([columns]) },
});

test.each([
  [257, 512, 'Relu'],
  [130, 2077, 'LeakyRelu'],
  [5001, 31, 'Relu'],
  [3, 50_001, 'Tanh'],
])('a depth of %i, %i columns and %s', (depth, columns, activation) => {
  const rng = random(depth);
  return expectMatchesReference(
    { ...layer(rng, depth, columns, activation), outputs: ['y'] },
    { x: rng.f32([1, depth]), residual: rng.f32([1, columns]) },
    { ofRange: 1e-5 },
  );
});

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
