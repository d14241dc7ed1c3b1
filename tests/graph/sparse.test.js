import {
  attribute,
  expectFails,
  expectMatchesReference,
  f32,
  i64,
  model,
  node,
  random,
  tensor,
} from '../support/index.js';
import { ModelProto, toTensorProto } from '../support/proto.js';

const rng = random(5);
const sparse = (values, indices, dims) => ({
  values: toTensorProto(values, 'w'),
  indices: toTensorProto(indices),
  dims,
});
const constantOf = (sparseTensor) => ({
  nodes: [node('Constant', [], 'y', { sparse_value: attribute({ type: 'SPARSE_TENSOR', sparseTensor }) })],
  outputs: 'y',
});

test.each([
  ['positions', i64([0, 4, 5])],
  ['coordinates', i64([0, 0, 1, 1, 1, 2], [3, 2])],
  ['listed positions', { ...i64([0, 4, 5]), typed: true }],
  ['narrow positions, as onnxruntime saves them', tensor('int8', [0, 4, 5])],
])('a sparse Constant with %s', async (_, indices) => {
  for (const type of ['float32', 'int64', 'uint8']) {
    const values = { ...tensor(type, [7, 8, 9]), typed: type === 'int64' };
    const expected = { y: tensor(type, [7, 0, 0, 0, 8, 9], [2, 3]) };
    await expectMatchesReference(constantOf(sparse(values, indices, [2, 3])), {}, { expected });
  }
});

test.each([0, 0.05, 1])('a sparse initializer of density %d is a weight like any other', (density) => {
  const positions = [...Array(200 * 70).keys()].filter(() => rng.bool(density));
  const description = {
    inputs: { x: 'float32' },
    nodes: [node('MatMul', ['x', 'w'], 'y')],
    outputs: { y: 'float32' },
  };
  const message = ModelProto.decode(model(description));
  message.graph.sparseInitializer = [sparse(rng.f32([positions.length]), i64(positions), [200, 70])];
  return expectMatchesReference(ModelProto.encode(message).finish(), { x: rng.f32([3, 200]) });
});

test.each([
  [i64([0, 6]), /index 6/],
  [i64([-1, 2]), /index -1/],
  [i64([0, 0, 0, 3], [2, 2]), /index 3/],
  [i64([2, 2]), /ascend/],
  [i64([1]), /one integer index/],
  [f32([0, 1]), /one integer index/],
])('bad indices of a sparse tensor are refused (%#)', (indices, message) =>
  expectFails(constantOf(sparse(f32([1, 2]), indices, [2, 3])), {}, 'INVALID_MODEL', message),
);
