import { inspectModel, loadSession } from 'plateau-onnx';
import { attribute, f32, i64, model, modelWithExternalData, node, typeCode } from '../support/index.js';
import { ModelProto, toTensorProto } from '../support/proto.js';

const x = ['float32', [2, 3]];
const relu = { inputs: { x }, nodes: [node('Relu', 'x', 'y')], outputs: { y: x } };
const complex = { ...f32([1, 2]), proto: { dims: [1], dataType: typeCode('complex64') } };
const typed = (elemType, dims = []) => ({
  tensorType: { elemType, shape: { dim: dims.map((dimValue) => ({ dimValue })) } },
});

const problem = (message, nodes = [], code = 'UNSUPPORTED') => ({
  code,
  message: expect.stringMatching(message),
  nodes,
});

/** Also checks that a load fails, and with the code of one of the problems. */
async function problemsOf(bytes) {
  const { problems } = await inspectModel(bytes);
  const error = await loadSession(bytes).catch((thrown) => thrown);
  expect(problems.map(({ code }) => code)).toContain(error.code);
  return problems;
}

test('a model that loads has no problems', async () => {
  expect((await inspectModel(model(relu))).problems).toEqual([]);
  const open = { inputs: { x: ['float32', ['n']] }, initializers: { shape: i64([2, -1]) }, outputs: ['y'] };
  expect(
    (await inspectModel(model({ ...open, nodes: [node('Reshape', ['x', 'shape'], 'y')] }))).problems,
  ).toEqual([]);
});

test('declared types are named, whether or not Plateau has them', async () => {
  const inputs = { a: 'bfloat16', b: 'complex64', c: typed(99), d: 'float8e5m2' };
  const info = await inspectModel(model({ inputs, nodes: [], outputs: { a: 'bfloat16' } }));
  expect(info.inputs.map(({ type }) => type)).toEqual(['bfloat16', 'complex64', 'unknown', 'float8e5m2']);
  expect(info.outputs[0].type).toBe('bfloat16');
  expect(info.problems).toEqual(expect.arrayContaining([problem(/'b'.*complex64/), problem(/'c'/)]));
});

test.each([
  [6, /opset 6,/],
  [99, /opset 99,/],
])('opset %i is one problem', async (opset, message) => {
  const nodes = [node('Relu', 'x', 'a'), node('Relu', 'a', 'y')];
  expect(await problemsOf(model({ ...relu, nodes, opset }))).toEqual([problem(message)]);
});

test('so is a newer opset of ai.onnx.ml', async () => {
  const nodes = [node('ai.onnx.ml.Binarizer', 'x', 'y')];
  expect(await problemsOf(model({ ...relu, nodes, opset: { 'ai.onnx.ml': 99 } }))).toEqual([
    problem(/opset 99 of ai.onnx.ml/),
  ]);
});

test('a file from before opsets is unsupported, not invalid', async () => {
  const message = Object.assign(ModelProto.decode(model({ ...relu, irVersion: 2 })), { opsetImport: [] });
  expect(await problemsOf(ModelProto.encode(message).finish())).toEqual([problem(/opset 1,/)]);
});

test('sparse constants and initializers can be inspected', async () => {
  const sparse = { values: toTensorProto(f32([1]), 'w'), indices: toTensorProto(i64([0])), dims: [3] };
  const constant = node('Constant', [], 'k', {
    sparse_value: attribute({ type: 'SPARSE_TENSOR', sparseTensor: sparse }),
  });
  const message = ModelProto.decode(model({ ...relu, nodes: [constant, node('Sum', ['x', 'k', 'w'], 'y')] }));
  message.graph.sparseInitializer = [sparse];
  expect((await inspectModel(ModelProto.encode(message).finish())).problems).toEqual([]);
});

test('every reason is listed once, with its nodes, also after a node whose types are unknown', async () => {
  const branch = (name) => ({ nodes: [node('Neg', 'picked', name, { twice: 1 })], outputs: [name] });
  const bytes = model({
    inputs: { x, wide: typed(typeCode('float32'), Array(11).fill(1)) },
    initializers: { z: complex },
    nodes: [
      node('my.Mystery', ['x', 'z'], ['values', 'indices', 'flag'], {}, { name: 'mystery' }),
      node('Gather', ['values', 'indices'], 'picked', { wrap: 1 }),
      node('If', 'flag', 'chosen', { then_branch: branch('a'), else_branch: branch('b') }),
      node('Where', ['flag', 'chosen', 'x'], 'fine'),
      node('Not', 'x', 'wrong'),
      node('SequenceConstruct', 'x', 'list'),
    ],
    outputs: ['fine', 'wrong', 'list'],
  });
  expect(await problemsOf(bytes)).toEqual([
    problem(/complex64/),
    problem(/limit of 10/, [], 'LIMIT'),
    problem(/^my.Mystery: the operator/, ['mystery']),
    problem(/^Gather: the attribute 'wrap'/, ['picked']),
    problem(/^Neg: the attribute 'twice'/, ['a', 'b']),
    problem(/^Not: input 0 cannot be float32/, ['wrong'], 'INVALID_MODEL'),
    problem(/^Output 'list'/),
  ]);
});

test('what only a trial shows is listed too', async () => {
  const nodes = [node('MaxPool', 'x', 'y', { kernel_shape: [1, 1, 1, 1] })];
  const bytes = model({ inputs: { x: ['float32', [1, 1, 2, 2, 2, 2]] }, nodes, outputs: ['y'] });
  expect(await problemsOf(bytes)).toEqual([problem(/4 axes/, ['y'])]);
});

test('problems are found without the external data', async () => {
  const nodes = [node('Add', ['x', 'w'], 'y', { fused: 1 })];
  const { bytes } = modelWithExternalData({ ...relu, nodes, initializers: { w: f32(1, [3]) } });
  expect((await inspectModel(bytes)).problems).toEqual([problem(/'fused'/, ['y'])]);
});

test('a file that is no model is still an error', () =>
  expect(inspectModel(model(relu).subarray(0, 20))).rejects.toMatchObject({ code: 'INVALID_MODEL' }));
