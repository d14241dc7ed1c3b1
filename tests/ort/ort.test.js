import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { jest } from '@jest/globals';
import ort, { env, InferenceSession, Tensor } from 'plateau-onnx/ort';
import { withFiles } from '../support/file-server.js';
import { f32, i64, model, modelWithExternalData, node } from '../support/index.js';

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
  return expectWorks(ort.InferenceSession.create(bytes, options));
});

test('env.versions names Plateau, and not onnxruntime-web', () => {
  const { version } = JSON.parse(fs.readFileSync(new URL('../../package.json', import.meta.url)));
  expect(env.versions).toEqual({ common: expect.any(String), plateau: version });
});

test('external data is found beside a path', () => {
  const external = modelWithExternalData(description);
  fs.writeFileSync(path.join(folder, 'split.onnx'), external.bytes);
  fs.writeFileSync(path.join(folder, 'weights.bin'), external.externalData['weights.bin']);
  return expectWorks(InferenceSession.create(path.join(folder, 'split.onnx')));
});

test('externalData', async () => {
  const external = modelWithExternalData(description);
  const externalData = [{ path: './weights.bin', data: external.externalData['weights.bin'] }];
  await expectWorks(InferenceSession.create(new Uint8Array(external.bytes), { externalData }));
  await expect(InferenceSession.create(new Uint8Array(external.bytes))).rejects.toThrow(
    /weights\.bin.*externalData/,
  );
});

describe('a URL', () => {
  const ROWS = 5 * 2 ** 18;
  const table = f32((index) => index % 1000, [ROWS, 4]);
  const lookUp = model({
    inputs: { rows: ['int64', ['count']] },
    nodes: [node('Gather', ['table', 'rows'], 'y')],
    initializers: { table },
    outputs: ['y'],
  });

  /** The requests that a load of 20 MiB makes. */
  const requestsOfLoad = () =>
    withFiles({ '/table.onnx': lookUp }, {}, async ({ url, requests }) => {
      const session = await InferenceSession.create(`${url}/table.onnx`);
      const { y } = await session.run({ rows: new Tensor('int64', [ROWS - 1]) });
      expect([...y.data]).toEqual([...table.data.subarray(-4)]);
      await session.release();
      await expect(InferenceSession.create(`${url}/absent.onnx`)).rejects.toThrow(/absent\.onnx.*HTTP 404/);
      return requests.filter((request) => request.url === '/table.onnx');
    });

  test('is downloaded once for the estimate and the load', async () => {
    expect(await requestsOfLoad()).toEqual([{ url: '/table.onnx', range: undefined }]);
  });

  test('is read in ranges where the heap is set', async () => {
    env.wasm.heapBytes = 32 * 2 ** 20;
    const requests = await requestsOfLoad();
    expect(requests.length).toBeGreaterThan(1);
    expect(requests.filter(({ range }) => !range)).toEqual([]);
  });

  test('loads where there is no room for a Blob', async () => {
    const blob = jest.spyOn(Response.prototype, 'blob').mockImplementation(async function () {
      await this.body.cancel();
      throw new TypeError('Failed to fetch');
    });
    expect(await requestsOfLoad().finally(() => blob.mockRestore())).toHaveLength(2);
  });
});

test('a session takes a smaller heap where the engine refuses its headroom', async () => {
  const { Memory } = WebAssembly;
  const mostBytes = 16 * 2 ** 20;
  let refusals = 0;
  const memory = jest.spyOn(WebAssembly, 'Memory').mockImplementation((limits) => {
    if (limits.initial * 2 ** 16 <= mostBytes) return new Memory(limits);
    refusals++;
    throw new RangeError('could not allocate memory');
  });
  const creating = InferenceSession.create(bytes, { freeDimensionOverrides: { batch: 1 } });
  const session = await creating.finally(() => memory.mockRestore());
  expect(refusals).toBe(1);
  expect((await session.memory()).heapBytes).toBeLessThan(mostBytes);
  await expectWorks(session);
});

test.each([false, true])('names, metadata and fetches, with proxy %s', async (proxy) => {
  env.wasm.proxy = proxy;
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
  expect((await small.memory()).heapBytes).toBe(2 << 20);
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

test.each([false, true])('a run goes in parts before its session moves, with proxy %s', async (proxy) => {
  env.wasm.proxy = proxy;
  const warn = jest.spyOn(console, 'warn');
  const [channels, side] = [256, 600];
  const wide = model({
    inputs: { image: ['float32', [1, 1, 'height', 'width']] },
    nodes: [
      node('Conv', ['image', 'spread'], 'a'),
      node('Relu', 'a', 'b'),
      node('Conv', ['b', 'gather'], 'y'),
    ],
    initializers: { spread: f32(1, [channels, 1, 1, 1]), gather: f32(1, [1, channels, 1, 1]) },
    outputs: ['y'],
  });
  const session = await InferenceSession.create(new Uint8Array(wide));
  const { heapBytes } = await session.memory();
  expect(heapBytes).toBeLessThan(4 * channels * side * side);
  const { data, dims } = f32((index) => (index % 7) - 3, [1, 1, side, side]);
  const { y } = await session.run({ image: new Tensor('float32', data, dims) });
  expect(y.data.every((value, index) => value === channels * Math.max(data[index], 0))).toBe(true);
  expect(await session.memory()).toMatchObject({ heapBytes });
  expect(warn).not.toHaveBeenCalled();
  warn.mockRestore();
  await session.release();
});

describe.each([false, true])('where no heap is set, with proxy %s,', (proxy) => {
  // It needs 4 bytes for each of `count` elements.
  const counting = modelWithExternalData({
    inputs: { count: ['int64', ['rank']], seed: ['float32', [1]] },
    nodes: [
      node('Expand', ['seed', 'count'], 'all'),
      node('CumSum', ['all', 'axis'], 'sums'),
      node('ReduceMin', 'sums', 'least'),
      node('Mul', ['least', 'scale'], 'y'),
    ],
    initializers: { axis: i64(0), scale: f32([2, 3]) },
    outputs: ['y'],
  });
  const LARGE = 70 * 2 ** 20;
  const runWith = async (session, count) => {
    const feeds = { count: new Tensor('int64', [count]), seed: new Tensor('float32', [5]) };
    return [...(await session.run(feeds)).y.data];
  };
  let session, warn;

  beforeEach(async () => {
    env.wasm.proxy = proxy;
    warn = jest.spyOn(console, 'warn').mockImplementation(() => {});
    const files = [counting.bytes, counting.externalData['weights.bin']].map((each) => Uint8Array.from(each));
    session = await InferenceSession.create(files[0], {
      externalData: [{ path: 'weights.bin', data: files[1] }],
    });
    for (const each of files) each.fill(0);
  });

  afterEach(() => warn.mockRestore());

  test('runs that do not fit move the session once, with one warning', async () => {
    const first = await session.memory();
    expect(first.heapBytes).toBeLessThan(4 * LARGE);
    const results = await Promise.all([LARGE, 3, LARGE].map((count) => runWith(session, count)));
    expect(results).toEqual(Array(3).fill([10, 15]));
    const moved = await session.memory();
    expect(moved.peakBytes).toBeGreaterThan(4 * LARGE);
    await runWith(session, LARGE);
    expect(await session.memory()).toEqual(moved);
    expect(warn.mock.calls).toEqual([
      [expect.stringContaining(`ort.env.wasm.heapBytes to ${moved.heapBytes} `)],
    ]);
    await session.release();
  });

  test('a run that no heap can hold fails, and loses nothing', async () => {
    const { heapBytes } = await session.memory();
    await expect(runWith(session, 2 ** 31 - 1)).rejects.toMatchObject({ code: 'OUT_OF_MEMORY' });
    expect(await runWith(session, 3)).toEqual([10, 15]);
    expect(await session.memory()).toMatchObject({ heapBytes });
    await session.release();
  });

  test('release ends a move that is under way', async () => {
    const running = runWith(session, LARGE).catch((error) => error);
    // This waits its turn behind the run, so it settles just as the move begins.
    await session.memory();
    await session.release();
    expect(await running).toMatchObject({ code: 'DISPOSED' });
    expect(warn).not.toHaveBeenCalled();
  });
});
