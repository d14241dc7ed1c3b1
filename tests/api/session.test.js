import { createRuntime, estimateMemory, inspectModel, loadSession, Tensor } from 'plateau-onnx';
import {
  attribute,
  expectOutputsClose,
  f32,
  i64,
  model,
  modelWithExternalData,
  node,
  optionalOf,
  runReference,
  sequenceOf,
} from '../support/index.js';
import { failure, inRuntime, values } from './helpers.js';
import { addOne, convNet, counter, identity, image, mask, MIB, nonZero, sumAndProduct } from './models.js';

const pair = { a: f32([1, 2], [1, 2]), b: f32([3, 4], [1, 2]) };

test(
  'a session describes its model',
  inRuntime(async ({ load, runtime }) => {
    const session = await load(sumAndProduct);
    expect(session.runtime).toBe(runtime);
    expect(session.inputs).toEqual(['a', 'b'].map((name) => ({ name, type: 'float32', dims: ['n', 2] })));
    expect(session.outputs.map(({ name }) => name)).toEqual(['sum', 'product']);
    expect(session.metadata).toEqual({ author: 'Plateau ✓' });
    expect((await load(identity('int32'))).inputs[0].dims).toBeNull();
    expect((await load(identity(['int32', [null, -1, 0]]))).inputs[0].dims).toEqual([null, null, 0]);
  }),
);

test(
  'outputs belong to the caller, and `outputs` chooses among them',
  inRuntime(async ({ load }) => {
    const { run } = await load(sumAndProduct);
    const first = run(pair);
    expect(Object.keys(run({ a: pair.b, b: pair.b }, { outputs: ['product'] }))).toEqual(['product']);
    expect([values(first.sum), values(first.product)]).toEqual([
      [4, 6],
      [3, 8],
    ]);
    expect(first.sum.data.buffer.byteLength).toBe(8);
    await failure(
      () => run(pair, { outputs: ['total'] }),
      'INVALID_INPUT',
      /no output 'total'.*'sum', 'product'/,
    );
  }),
);

test(
  'any text is a name',
  inRuntime(async ({ load }) => {
    const names = ['__proto__', 'constructor', 'é/😀'];
    const typed = (list) => Object.fromEntries(list.map((name) => [name, 'float32']));
    const nodes = names.map((name) => node('Neg', 'toString', name));
    const session = await load(model({ nodes, inputs: typed(['toString']), outputs: typed(names) }));
    const outputs = session.run({ toString: f32([1]) });
    expect(Object.entries(outputs).map(([name, y]) => [name, y.data[0]])).toEqual(
      names.map((name) => [name, -1]),
    );
    await failure(() => session.run({}), 'INVALID_INPUT', /toString/);
  }),
);

test(
  'outputShapes gives dims without a run, and null where they depend on data',
  inRuntime(async ({ load }) => {
    expect((await load(convNet(1).bytes)).outputShapes({ image: [4000, 3, 200, 300] })).toEqual({
      scores: [4000, 5],
    });
    const session = await load(nonZero);
    expect(session.outputShapes({ mask: [5000] })).toEqual({ where: [1, null] });
    expect(session.estimate({ mask: [5000] })).toMatchObject({
      bound: 'upper',
      exact: false,
      unbounded: [],
    });
    expect(session.run(mask([0, 1, 1])).where.dims).toEqual([1, 2]);
  }),
);

test(
  'profile reports each step of one run',
  inRuntime(async ({ load }) => {
    const session = await load(convNet(1).bytes);
    const steps = session.profile(image(8, 8));
    expect(steps.some(({ op }) => op.includes('Conv'))).toBe(true);
    for (const step of steps) {
      expect(step).toEqual({
        name: expect.any(String),
        op: expect.any(String),
        milliseconds: expect.any(Number),
        bytes: expect.any(Number),
      });
    }
    expect(session.profile(image(8, 8))).toHaveLength(steps.length);
  }),
);

test(
  'maxLoopTrips bounds a run',
  inRuntime(async ({ load }) => {
    const session = await load(counter, { maxLoopTrips: 5 });
    expect(values(session.run({ trips: i64(5), x: f32([0]) }).y)).toEqual([5]);
    await failure(() => session.run({ trips: i64(6), x: f32([0]) }), 'LIMIT');
    await failure(load(counter, { maxLoopTrips: -1 }), 'INVALID_INPUT', /maxLoopTrips/);
  }),
);

describe('what Plateau cannot run', () => {
  const unknown = model({
    nodes: [
      node('Zap', 'x', 'a'),
      node('Relu', 'a', 'b'),
      node('acme.Frob', 'b', 'c'),
      node('Zap', 'c', 'y'),
    ],
    inputs: { x: ['float32', ['n']] },
    outputs: { y: 'float32' },
  });

  test(
    'one UNSUPPORTED lists every missing operator',
    inRuntime(async ({ load }) => {
      for (const start of [load, loadSession, estimateMemory]) {
        const error = await failure(start(unknown), 'UNSUPPORTED', /Zap, acme\.Frob/);
        expect(error.operators).toEqual(['Zap', 'acme.Frob']);
      }
    }),
  );

  test('inspectModel still describes it', async () => {
    expect(await inspectModel(unknown)).toEqual({
      inputs: [{ name: 'x', type: 'float32', dims: ['n'] }],
      outputs: [{ name: 'y', type: 'float32', dims: null }],
      metadata: {},
      problems: expect.any(Array),
      missingOperators: ['Zap', 'acme.Frob'],
      externalData: [],
    });
    const { bytes } = modelWithExternalData(convNet(1).description);
    expect((await inspectModel(bytes)).externalData).toEqual(['weights.bin']);
  });

  test(
    'types that JavaScript cannot pass are refused at load',
    inRuntime(async ({ load }) => {
      await failure(load(identity(sequenceOf('float32'))), 'UNSUPPORTED', /sequence/i);
      await failure(load(identity('int4')), 'UNSUPPORTED', /int4/);
      const optional = model({
        nodes: [
          node('Optional', [], 'y', {
            type: attribute({ type: 'TYPE_PROTO', tp: { tensorType: { elemType: 1 } } }),
          }),
        ],
        outputs: { y: optionalOf('float32') },
      });
      await failure(async () => (await load(optional)).run({}), 'UNSUPPORTED', /'y'/);
    }),
  );
});

describe('loadSession', () => {
  test('sizes a runtime from the estimate, and frees it with the session', async () => {
    const options = { maxShapes: { x: [1e6] } };
    const { heapBytes, exact } = await estimateMemory(addOne, options);
    const session = await loadSession(addOne, options);
    expect([exact, session.runtime.memory().heapBytes]).toEqual([true, heapBytes + MIB]);
    expect(session.run({ x: new Tensor('float32', new Float32Array(1e6)) }).y.data[999_999]).toBe(1);
    session.dispose();
    expect(session.runtime.disposed).toBe(true);
  });

  test('leaves room where the estimate is not exact, and obeys heapBytes and headroomBytes', async () => {
    const heapOf = async (options) => (await loadSession(addOne, options)).runtime.memory().heapBytes;
    const { heapBytes, exact } = await estimateMemory(addOne);
    expect(exact).toBe(false);
    expect(await heapOf()).toBe(heapBytes + 256 * MIB);
    expect(await heapOf({ headroomBytes: 0 })).toBe(heapBytes);
    expect(await heapOf({ heapBytes: 3 * MIB - 5 })).toBe(3 * MIB);
  });

  test('wrong options are named', async () => {
    await failure(loadSession(addOne, { maxShapes: { z: [1] } }), 'INVALID_INPUT', /no input 'z'/);
    await failure(loadSession(addOne, { maxShapes: { x: [1, 1] } }), 'INVALID_INPUT', /'x'/);
    await failure(
      loadSession(addOne, { maxShapes: { x: [1, 1] }, heapBytes: 2 * MIB }),
      'INVALID_INPUT',
      /'x'/,
    );
    await failure(loadSession(addOne, { updatable: 'one' }), 'INVALID_INPUT', /updatable/);
    await failure(loadSession(addOne, { updatable: ['two'] }), 'INVALID_INPUT', /two/);
    await failure(loadSession(addOne, { headroomBytes: NaN }), 'INVALID_INPUT', /headroomBytes/);
    await failure(loadSession(addOne, { signal: true }), 'INVALID_INPUT', /signal/);
    await failure(loadSession(addOne, null), 'INVALID_INPUT', /options/);
    await failure(createRuntime(), 'INVALID_INPUT', /heapBytes/);
  });
});

test('after dispose, every call gets DISPOSED, and dispose is still harmless', async () => {
  const runtime = await createRuntime({ heapBytes: 2 * MIB });
  const session = await runtime.load(addOne, { updatable: true });
  const [scope, tensor, stream] = [
    runtime.scope(),
    runtime.tensor('int8', [1]),
    session.stream({ state: {} }),
  ];
  const view = tensor.view([1]);
  const feeds = { x: f32([1]) };
  runtime.dispose();
  const calls = [
    () => runtime.load(addOne),
    () => runtime.tensor('int8', [1]),
    ...['scope', 'memory', 'liveResources'].map((method) => () => runtime[method]()),
    ...['run', 'runAsync', 'outputShapes', 'estimate', 'profile', 'updateWeights', 'saveWeights'].map(
      (method) => () => session[method](feeds),
    ),
    () => session.stream({ state: {} }),
    ...['step', 'stepAsync', 'snapshot', 'reset', 'pipe'].map((method) => () => stream[method](feeds)),
    ...['scope', 'use', 'keep'].map((method) => () => scope[method](tensor)),
    () => scope.tensor('int8', [1]),
    () => tensor.data,
    () => tensor.copy(),
    () => tensor.view([1]),
    () => view.data,
  ];
  for (const call of calls) await failure(call, 'DISPOSED');
  for (const resource of [tensor, stream, scope, session, runtime]) {
    expect(resource.disposed).toBe(true);
    resource.dispose();
    resource[Symbol.dispose ?? Symbol.for('Symbol.dispose')]();
  }
});

test('with threads the heap is shared, and nothing that leaves it is', async () => {
  const [first, second] = [convNet(1), convNet(2)];
  const session = await loadSession(first.bytes, { threads: 2, updatable: true });
  const x = session.runtime.tensor('float32', [1]);
  await session.updateWeights(second.bytes);
  const outputs = await session.runAsync(image(4, 4));
  const arrays = [x.data, x.copy().data, outputs.scores.data, session.saveWeights()];
  session.dispose();
  expect(arrays.map(({ buffer }) => buffer instanceof SharedArrayBuffer)).toEqual([
    true,
    false,
    false,
    false,
  ]);
  expectOutputsClose(outputs, await runReference(second.bytes, image(4, 4)));
});
