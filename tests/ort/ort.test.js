import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import ort, { env, InferenceSession, Tensor } from 'plateau-onnx/ort';
import { f32, model, modelWithExternalData, node } from '../support/index.js';

const matrix = ['float32', ['batch', 2]];
const description = {
  inputs: { x: matrix },
  nodes: [node('Mul', ['x', 'scale'], 'y'), node('Neg', 'x', 'z')],
  initializers: { scale: f32([2, 3]) },
  outputs: { y: matrix, z: matrix },
};
const bytes = new Uint8Array(model(description));
const x = new Tensor('float32', [1, 2], [1, 2]);

const folder = fs.mkdtempSync(path.join(tmpdir(), 'plateau-'));
const file = path.join(folder, 'model.onnx');
fs.writeFileSync(file, bytes);
afterAll(() => fs.rmSync(folder, { recursive: true }));
afterEach(() => (env.wasm = {}));

async function expectWorks(creating) {
  const session = await creating;
  expect(session).toBeInstanceOf(InferenceSession);
  const { y } = await session.run({ x });
  expect(y).toBeInstanceOf(Tensor);
  expect([y.dims, [...y.data]]).toEqual([
    [1, 2],
    [2, 6],
  ]);
  await session.release();
  await expect(session.run({ x })).rejects.toMatchObject({ code: 'DISPOSED' });
}

const padded = (after) => Uint8Array.of(9, 9, 9, ...bytes, ...after).buffer;

test.each([
  ['a path', [file]],
  ['bytes', [bytes, {}]],
  ['a buffer', [bytes.buffer]],
  ['a buffer and an offset', [padded([]), 3]],
  ['part of a buffer', [padded([9]), 3, bytes.length, { logId: 'a' }]],
])('create takes %s', (_, args) => expectWorks(InferenceSession.create(...args)));

test('settings that do not apply are accepted', () => {
  Object.assign(ort.env.wasm, { wasmPaths: '/nowhere/', simd: false, proxy: true, numThreads: 2 });
  const options = { executionProviders: ['webgpu', { name: 'webnn' }], graphOptimizationLevel: 'all' };
  expect(env.versions.web).toBeUndefined();
  return expectWorks(ort.InferenceSession.create(bytes, options));
});

test('externalData', async () => {
  const external = modelWithExternalData(description);
  const externalData = [{ path: './weights.bin', data: external.externalData['weights.bin'] }];
  await expectWorks(InferenceSession.create(new Uint8Array(external.bytes), { externalData }));
  await expect(InferenceSession.create(new Uint8Array(external.bytes))).rejects.toThrow(
    /weights\.bin.*externalData/,
  );
});

test('names, metadata and fetches', async () => {
  const session = await InferenceSession.create(bytes);
  expect([session.inputNames, session.outputNames]).toEqual([['x'], ['y', 'z']]);
  expect(session.inputMetadata).toEqual([
    { name: 'x', isTensor: true, type: 'float32', shape: ['batch', 2] },
  ]);
  expect(Object.keys(await session.run({ x }, ['z']))).toEqual(['z']);
  const y = new Tensor('float32', [0, 0], [1, 2]);
  const outputs = await session.run({ x }, { y, z: null }, { tag: 'a' });
  expect(outputs.y).toBe(y);
  expect([...y.data, ...outputs.z.data]).toEqual([2, 6, -1, -2]);
  await session.release();
});

test('freeDimensionOverrides fix the metadata and size the heap', async () => {
  const batch = 3_000_000;
  const session = await InferenceSession.create(bytes, { freeDimensionOverrides: { batch } });
  expect(session.outputMetadata[0].shape).toEqual([batch, 2]);
  const { z } = await session.run({
    x: new Tensor('float32', new Float32Array(2 * batch).fill(1), [batch, 2]),
  });
  expect(z.data.at(-1)).toBe(-1);
  await session.release();
});

test('running out of memory names the override, which then works', async () => {
  const large = { x: new Tensor('float32', new Float32Array(1 << 20), [1 << 19, 2]) };
  env.wasm.heapBytes = 2 << 20;
  const small = await InferenceSession.create(bytes);
  const { message } = await small.run(large).catch((error) => error);
  await expectWorks(small);
  env.wasm.heapBytes = Number(/ort\.env\.wasm\.heapBytes to (\d+)/.exec(message)[1]);
  const session = await InferenceSession.create(bytes);
  expect((await session.run(large)).y.dims).toEqual(large.x.dims);
  await session.release();
});

test('a scalar input takes a vector of one element', async () => {
  const negate = model({ inputs: { x: ['float32', []] }, nodes: [node('Neg', 'x', 'y')], outputs: ['y'] });
  const session = await InferenceSession.create(new Uint8Array(negate));
  expect([...(await session.run({ x: new Tensor('float32', [4]) })).y.data]).toEqual([-4]);
  await session.release();
});
