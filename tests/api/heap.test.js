import { createRuntime, estimateMemory } from 'plateau-onnx';
import { expectOutputsClose, f32, i64, model, node, random, runReference } from '../support/index.js';
import { fitsIn, leastHeap } from '../support/least-heap.js';
import { failure, footprint, inRuntime, values } from './helpers.js';
import { addOne, convNet, history, image, lookup, MIB, nested, nestedFeeds } from './models.js';

const net = convNet(1);

/** These throw if the heap does not come back to the byte, or if a run calls the allocator. */
const CHECKS = {
  async runs(runtime, count) {
    const session = await runtime.load(net.bytes);
    const rng = random(2);
    const before = runtime.memory();
    for (let run = 0; run < count; run++) {
      session.run(image(rng.int(1, 12), rng.int(1, 12), rng.int(1, 3)));
      if (runtime.memory().runBytes !== 0) throw new Error('runBytes is not 0 between runs');
    }
    expect(runtime.memory()).toEqual({ ...before, peakBytes: expect.any(Number) });
  },
  async loads(runtime, count) {
    const before = footprint(runtime);
    for (let cycle = 0; cycle < count; cycle++)
      (await runtime.load(cycle % 2 ? net.bytes : nested)).dispose();
    expect(footprint(runtime)).toEqual(before);
  },
  async failures(runtime, count) {
    const [table, loops] = [await runtime.load(lookup), await runtime.load(nested)];
    const calls = [
      () => table.run({ index: i64([0, 5]) }),
      () => table.run({ index: f32([0]) }),
      () => table.run({}),
      () => loops.run(nestedFeeds(3, [9])),
      () => table.run({ index: i64([0]) }, { into: { y: f32([1, 2]) } }),
    ];
    const before = runtime.memory();
    const codes = new Set();
    for (let call = 0; call < count; call++) {
      try {
        codes.add(calls[call % calls.length]());
      } catch ({ code }) {
        codes.add(code);
      }
    }
    expect(runtime.memory()).toEqual({ ...before, peakBytes: expect.any(Number) });
    expect([...codes]).toEqual(['INVALID_INPUT']);
  },
};

test.each([
  [10_000, 'runs'],
  [1000, 'loads'],
  [10_000, 'failures'],
])('%i %s leave the heap as it was', async (count, check) =>
  CHECKS[check](await createRuntime({ heapBytes: 8 * MIB }), count),
);

describe('those checks fail when a leak is put in', () => {
  /** Patches the engine so that it makes `leak` in place of each call of a binding. */
  async function leaky(method, binding, leak) {
    const runtime = await createRuntime({ heapBytes: 8 * MIB });
    const { engine } = runtime.context;
    if (method === 'destroy') {
      const destroy = engine.destroy.bind(engine);
      engine.destroy = (name, address) => (name === binding ? leak() : destroy(name, address));
    } else {
      const original = engine.calls[binding];
      engine.calls[binding] = (...args) => leak(engine, () => original(...args));
    }
    return runtime;
  }
  const losesAByte = (engine, proceed) => (engine.calls.createAllocation(1), proceed());

  test.each([
    ['a run that is never ended', 'runs', ['destroy', 'endRun', () => {}], /runBytes/],
    ['a byte lost by each run', 'runs', ['call', 'run', losesAByte], /usedBytes/],
    ['a byte lost by each failing run', 'failures', ['call', 'run', losesAByte], /usedBytes/],
    ['a session that is never freed', 'loads', ['destroy', 'destroySession', () => {}], /usedBytes/],
    ['a graph that is never freed', 'loads', ['destroy', 'destroyLoader', () => {}], /usedBytes/],
  ])('%s', async (_, check, patch, message) => {
    await expect(CHECKS[check](await leaky(...patch), 5)).rejects.toThrow(message);
  });
});

describe('the estimate', () => {
  const wide = convNet(1, { channels: 32 }).bytes;
  const heavy = model({
    nodes: [node('MatMul', ['x', 'w'], 'y')],
    inputs: { x: ['float32', ['n', 1024]] },
    outputs: { y: 'float32' },
    initializers: { w: f32(1, [1024, 2048]) },
  });
  const stream = { state: { past: 'present' }, maxShapes: { past: [2, 300_000, 2] } };
  const CASES = {
    activations: [
      wide,
      { maxShapes: [{ image: [1, 3, 300, 200] }, { image: [1, 3, 100, 400] }] },
      (session) =>
        [image(300, 200), image(100, 400), image(299, 199), image(1, 1)].forEach((feeds) =>
          session.run(feeds),
        ),
    ],
    weights: [heavy, { maxShapes: { x: [4, 1024] } }, (session) => session.run({ x: f32(1, [4, 1024]) })],
    'updatable weights': [
      heavy,
      { maxShapes: { x: [4, 1024] }, updatable: true },
      (session) => session.updateWeights({ w: f32(2, [1024, 2048]) }),
    ],
    'a stream': [
      history,
      { maxShapes: { x: [2, 1, 2] }, stream },
      (session) => {
        // A state that is not quite full has gaps, so the sum over it needs a copy.
        const steps = session.stream(stream);
        steps.reset({ past: [2, 299_998, 2] });
        steps.step({ x: f32(1, [2, 1, 2]) });
      },
    ],
  };

  test.each(Object.keys(CASES))(
    'is enough, and within 10%% + 1 MiB of the least heap, for %s',
    async (name) => {
      const [bytes, options, exercise] = CASES[name];
      const use = async (runtime) => exercise(await runtime.load(bytes, options));
      const { heapBytes, exact } = await estimateMemory(bytes, options);
      expect(exact).toBe(true);
      expect(heapBytes).toBeGreaterThan(4 * MIB);
      expect(await fitsIn(heapBytes, use)).toBe(true);
      expect(heapBytes).toBeLessThanOrEqual(1.1 * (await leastHeap(heapBytes, use)) + MIB);
    },
  );

  test('a load that does not fit names a heap that covers its maxShapes too', async () => {
    const maxShapes = { x: [500, 1024] };
    const runtime = await createRuntime({ heapBytes: 2 * MIB });
    const before = footprint(runtime);
    const { neededBytes, exact } = await failure(runtime.load(heavy, { maxShapes }), 'OUT_OF_MEMORY');
    expect([exact, footprint(runtime)]).toEqual([true, before]);
    expect(
      await fitsIn(neededBytes, async (larger) => (await larger.load(heavy)).run({ x: f32(0, maxShapes.x) })),
    ).toBe(true);
  });

  test('a run that does not fit names a heap that works, and a smaller input still runs', async () => {
    const session = await (await createRuntime({ heapBytes: 2 * MIB })).load(wide);
    const { neededBytes, exact } = await failure(
      () => session.run(image(200, 200)),
      'OUT_OF_MEMORY',
      /heapBytes/,
    );
    expect(exact).toBe(true);
    expectOutputsClose(session.run(image(9, 9)), await runReference(wide, image(9, 9)));
    expect(
      await fitsIn(neededBytes, async (runtime) => (await runtime.load(wide)).run(image(200, 200))),
    ).toBe(true);
  });

  test('a graph that does not fit names the heap that estimateMemory does, which is enough', async () => {
    const count = 40_000;
    const nodes = Array.from({ length: count }, (_, at) =>
      node(at % 2 ? 'Sin' : 'Cos', `v${at}`, `v${at + 1}`),
    );
    const long = model({ nodes, inputs: { v0: ['float32', [1]] }, outputs: { [`v${count}`]: 'float32' } });
    const error = await failure((await createRuntime({ heapBytes: MIB })).load(long), 'OUT_OF_MEMORY');
    const { heapBytes } = await estimateMemory(long);
    expect(error).toMatchObject({ neededBytes: heapBytes, exact: true });
    expect(heapBytes).toBeGreaterThan(16 * MIB);
    expect(await fitsIn(heapBytes, async (runtime) => (await runtime.load(long)).run({ v0: f32([0]) }))).toBe(
      true,
    );
  });
});

test(
  'a heap of 4 GiB works, with everything above 2 GiB',
  inRuntime(async ({ runtime, scope, load }) => {
    // Straight from the allocator, since a heap tensor is cleared, which would take real memory.
    const { engine } = runtime.context;
    const filler = engine.calls.createAllocation(2 ** 31).allocation;

    const x = scope.tensor('float32', [3]);
    expect(x.data.byteOffset).toBeGreaterThan(2 ** 31);
    x.data.set([1, 2, 3]);
    const { y } = (await load(addOne)).run({ x }, { scope });
    expect(values(y.copy())).toEqual([2, 3, 4]);

    const session = await load(convNet(2).bytes, { updatable: true });
    await session.updateWeights(net.bytes);
    await session.updateWeights(session.saveWeights());
    expectOutputsClose(await session.runAsync(image(5, 5)), await runReference(net.bytes, image(5, 5)));
    const stream = (await load(history)).stream({
      state: { past: 'present' },
      maxShapes: { past: [2, 9, 2] },
    });
    stream.step({ x: f32([1, 2, 3, 4], [2, 1, 2]) });
    expect(values(stream.snapshot().past)).toEqual([1, 2, 3, 4]);
    await failure(() => session.run({}), 'INVALID_INPUT', /image/);
    expect(runtime.memory()).toMatchObject({ heapBytes: 2 ** 32, runBytes: 0 });
    expect(runtime.memory().usedBytes).toBeGreaterThan(2 ** 31);
    engine.destroy('destroyAllocation', filler);
  }, 2 ** 32),
);

test(
  'after resetPeak, the peak is that of what follows',
  inRuntime(async ({ runtime, load }) => {
    const session = await load(addOne);
    const growthFor = (count) => {
      runtime.resetPeak();
      const { peakBytes, usedBytes } = runtime.memory();
      expect(peakBytes).toBe(usedBytes);
      session.run({ x: f32(1, [count]) });
      return runtime.memory().peakBytes - usedBytes;
    };
    expect(growthFor(MIB)).toBeGreaterThanOrEqual(4 * MIB);
    expect(growthFor(1)).toBeLessThan(MIB);
  }),
);
