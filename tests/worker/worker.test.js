import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { loadSession as loadHere, PlateauError, Tensor } from 'plateau-onnx';
import { loadSession } from 'plateau-onnx/worker';
import { f32, i64, model, modelWithExternalData, node } from '../support/index.js';

const vector = ['float32', ['n']];
const description = {
  inputs: { x: vector, sum: vector },
  nodes: [node('Mul', ['x', 'scale'], 'y'), node('Add', ['y', 'sum'], 'next')],
  initializers: { scale: f32([2]) },
  outputs: { y: vector, next: vector },
  metadata: { author: 'nobody' },
};
const scaler = model(description);
const feeds = (...values) => ({ x: f32(values), sum: f32(values.map(() => 0)) });
const values = ({ data }) => [...data];

let session;
beforeAll(async () => (session = await loadSession(scaler, { updatable: true, heapBytes: 2 << 20 })));
afterAll(() => session.dispose());

test('runs, with the facts and tensors of the main entry', async () => {
  expect(session.inputs[0]).toEqual({ name: 'x', type: 'float32', dims: ['n'] });
  expect(session.metadata).toMatchObject({ author: 'nobody' });
  const outputs = await session.run(feeds(1, 2), { outputs: ['y'] });
  expect(Object.keys(outputs)).toEqual(['y']);
  expect(outputs.y).toBeInstanceOf(Tensor);
  expect(values(outputs.y)).toEqual([2, 4]);
  expect(await session.memory()).toMatchObject({ heapBytes: 2 << 20, runBytes: 0 });
});

test('inputs are read at the call, and detached only on request', async () => {
  const given = feeds(1, 2);
  const running = session.run(given);
  given.x.data.fill(5);
  expect(values((await running).y)).toEqual([2, 4]);
  expect(scaler.length).toBeGreaterThan(0);

  const larger = Float32Array.of(9, 1, 1);
  const { next } = await session.run(
    { x: given.x, sum: new Tensor('float32', larger.subarray(1)) },
    { transfer: true },
  );
  expect(values(next)).toEqual([11, 11]);
  expect([given.x.data.length, larger.length]).toEqual([0, 3]);
  await expect(session.run(given)).rejects.toThrow(/detached/);
});

test('errors keep their class, code and fields', async () => {
  const large = f32(Array(1 << 19).fill(1));
  const error = await session.run({ x: large, sum: large }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(PlateauError);
  expect(error).toMatchObject({ code: 'OUT_OF_MEMORY', exact: true });
  expect(error.neededBytes).toBeGreaterThan(4 << 20);
  await expect(session.run({ x: [1] })).rejects.toMatchObject({ code: 'INVALID_INPUT' });
  const odd = model({ inputs: { x: 'float32' }, nodes: [node('Frobnicate', 'x', 'y')], outputs: ['y'] });
  await expect(loadSession(odd)).rejects.toMatchObject({
    code: 'UNSUPPORTED',
    operators: [expect.stringContaining('Frobnicate')],
  });
});

test('a stream keeps its state in the worker', async () => {
  const stream = await session.stream({ state: { sum: 'next' }, initial: { sum: f32([10]) } });
  await Promise.all([stream.step({ x: f32([1]) }), stream.step({ x: f32([2]) })]);
  expect(values((await stream.snapshot()).sum)).toEqual([16]);
  await stream.reset({ sum: f32([1]) });
  expect(values((await stream.snapshot()).sum)).toEqual([1]);
  await Promise.all([stream.dispose(), stream.dispose()]);
  await expect(stream.step({ x: f32([1]) })).rejects.toMatchObject({ code: 'DISPOSED' });
});

test('a stream has its length, its rewind and its form of cache there too', async () => {
  const rows = ['float32', [1, null, 2]];
  const nodes = [node('Concat', ['past', 'x'], 'present', { axis: 1 })];
  const loaded = await loadSession(
    model({ inputs: { past: rows, x: rows }, nodes, outputs: { present: rows } }),
  );
  const stream = await loaded.stream({
    state: { past: 'present' },
    initial: { past: [1, 1, 2] },
    maxShapes: { past: [1, 9, 2] },
    cache: 'float16',
  });
  expect(stream.length).toBe(1);
  await stream.step({ x: f32([2049, 1, 2, 3], [1, 2, 2]) });
  expect(stream.length).toBe(3);
  await expect(stream.rewind(4)).rejects.toMatchObject({ code: 'INVALID_INPUT' });
  await stream.rewind(2);
  expect(stream.length).toBe(2);
  expect(values((await stream.snapshot()).past)).toEqual([0, 0, 2048, 1]);
  await stream.reset();
  expect(stream.length).toBe(1);
  await loaded.dispose();
});

test('weight updates take effect in the order of the calls', async () => {
  const original = await session.saveWeights();
  const results = await Promise.all([
    session.updateWeights({ gain: f32([3]) }, { rename: (name) => name.replace('gain', 'scale') }),
    session.run(feeds(1)),
    session.updateWeights(new Response(original)),
    session.run(feeds(1)),
  ]);
  expect([results[1], results[3]].map(({ y }) => y.data[0])).toEqual([3, 2]);
});

test('external data comes from a function on this side, with progress', async () => {
  const { bytes, externalData } = modelWithExternalData(description);
  const phases = new Set();
  const loaded = await loadSession(new Response(bytes), {
    externalData: async (location) => externalData[location],
    onProgress: ({ phase }) => phases.add(phase),
  });
  expect(values((await loaded.run(feeds(4))).y)).toEqual([8]);
  expect([...phases]).toEqual(['download', 'prepare']);
  await loaded.dispose();
});

test('a long run reports progress, and ends on abort and on dispose', async () => {
  const body = {
    inputs: { trip: ['int64', []], going: ['bool', []], before: 'float32' },
    nodes: [node('Identity', 'going', 'stillGoing'), node('Cos', 'before', 'after')],
    outputs: ['stillGoing', 'after'],
  };
  const endless = model({
    inputs: { x: vector },
    initializers: { trips: i64(2 ** 40) },
    nodes: [node('Loop', ['trips', '', 'x'], 'y', { body })],
    outputs: ['y'],
  });
  const looping = await loadSession(endless, { maxLoopTrips: 2 ** 40 });
  const start = (options) =>
    looping.run({ x: f32([1]) }, options).catch((error) => error.code ?? error.message);
  const { usedBytes } = await looping.memory();

  const [running, waiting] = [new AbortController(), new AbortController()];
  const first = start({ signal: running.signal, onProgress: () => waiting.abort() });
  expect(await start({ signal: waiting.signal })).toBe('ABORTED');
  running.abort();
  expect(await first).toBe('ABORTED');
  const onProgress = () => {
    throw new Error('from the callback');
  };
  expect(await start({ onProgress })).toBe('from the callback');
  expect(await looping.memory()).toMatchObject({ usedBytes, runBytes: 0 });

  expect(await start({ onProgress: () => looping.dispose() })).toBe('DISPOSED');
  expect([looping.disposed, await start()]).toEqual([true, 'DISPOSED']);
});

test('estimates, gives output shapes and profiles as the main entry does', async () => {
  const here = await loadHere(scaler, { updatable: true });
  const shapes = { x: [5000], sum: [5000] };
  expect(await session.estimate(shapes)).toEqual(here.estimate(shapes));
  expect(await session.estimate({ n: 5000 })).toEqual(here.estimate(shapes));
  expect(await session.outputShapes(shapes)).toEqual({ y: [5000], next: [5000] });
  const untimed = (steps) => steps.map((step) => ({ ...step, milliseconds: typeof step.milliseconds }));
  expect(untimed(await session.profile(feeds(1, 2)))).toEqual(untimed(here.profile(feeds(1, 2))));
  await expect(session.outputShapes({ z: [1] })).rejects.toMatchObject({ code: 'INVALID_INPUT' });
  here.dispose();
});

test('a session or stream that is dropped is freed, with a warning', () => {
  const script = fileURLToPath(new URL('dropped.js', import.meta.url));
  const printed = execFileSync(process.execPath, ['--expose-gc', script], { timeout: 50_000 });
  expect(JSON.parse(printed)).toEqual({ warnings: ['stream', 'session'], keptWorks: true });
});
