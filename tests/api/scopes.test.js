import { createRuntime, loadSession, Tensor } from 'plateau-onnx';
import { f32, tensor } from '../support/index.js';
import { failure, footprint, inRuntime, nextTurn, values } from './helpers.js';
import { addOne, identity, MIB, sumAndProduct } from './models.js';

function resource(log, name) {
  return {
    disposed: false,
    dispose() {
      this.disposed = true;
      log.push(name);
    },
  };
}

test(
  'a heap tensor is zeroed, filled in place, and used whole or through a view',
  inRuntime(async ({ runtime, scope, load }) => {
    const dirty = runtime.tensor('uint8', [4096]);
    dirty.data.fill(255);
    dirty.dispose();
    const x = scope.tensor('float32', [1024]);
    expect(x.data.every((value) => value === 0)).toBe(true);
    x.data.set([1, 2, 3]);
    const session = await load(addOne);
    expect(values(session.run({ x: x.view([2]) }).y)).toEqual([2, 3]);
    expect(session.run({ x }).y.size).toBe(1024);
    expect(values(x.view([3]))).toEqual([1, 2, 3]);
    const copy = x.copy();
    x.data.fill(7);
    expect([copy instanceof Tensor, copy.data[0], copy.data.buffer.byteLength]).toEqual([true, 1, 4096]);
    await failure(() => x.view([1025]), 'INVALID_INPUT', /does not fit/);
    await failure(() => scope.tensor('string', [1]), 'INVALID_INPUT', /strings/);
    await failure(() => scope.tensor('float32', [2 ** 30]), 'OUT_OF_MEMORY');
  }),
);

test(
  "one session's heap output feeds another with no copy",
  inRuntime(async ({ scope, load }) => {
    const [first, second] = [await load(addOne), await load(addOne)];
    const x = f32(1, [100_000]);
    const { y } = first.run({ x }, { scope });
    const bytesHeld = (feeds) => Math.max(...second.profile(feeds).map(({ bytes }) => bytes));
    expect(bytesHeld({ x: y })).toBeLessThan(1.5 * x.data.byteLength);
    expect(second.run({ x: y }).y.data[99_999]).toBe(3);
    first.dispose();
    expect(y.data[99_999]).toBe(2);
    const strings = await load(identity('string'));
    await failure(
      () => strings.run({ x: tensor('string', ['a']) }, { scope }),
      'INVALID_INPUT',
      /'y'.*strings/,
    );
  }),
);

test(
  '`into` writes to the tensors of the caller, all or none',
  inRuntime(async ({ runtime, scope, load }) => {
    const session = await load(sumAndProduct);
    const a = f32([2, 3], [1, 2]);
    const feeds = { a, b: a };
    const [sum, product] = [f32(0, [1, 2]), scope.tensor('float32', [1, 2])];
    const { allocations } = runtime.memory();
    const outputs = session.run(feeds, { into: { sum, product } });
    expect(runtime.memory().allocations).toBe(allocations);
    expect(outputs.sum).toBe(sum);
    expect(outputs.product).toBe(product);
    expect([values(sum), values(product)]).toEqual([
      [4, 6],
      [4, 9],
    ]);

    sum.data.fill(0);
    const refused = (into, message, inputs = feeds) =>
      failure(() => session.run(inputs, { into }), 'INVALID_INPUT', message);
    await refused({ sum, product: f32(0, [2, 1]) }, /product.*\[2, 1\].*\[1, 2\]/);
    await refused({ sum, product: tensor('int32', 0, [1, 2]) }, /float32.*int32/);
    await refused({ sum: { ...a, data: a.data.subarray(0) } }, /overlaps/);
    await refused({ sum, product: sum }, /overlaps/);
    await refused({ sum: product.view([1, 2]) }, /overlaps/, { a, b: product });
    await refused({ total: sum }, /no output 'total'/);
    expect(values(sum)).toEqual([0, 0]);
    expect(values(session.run(feeds, { into: { sum }, scope }).product.copy())).toEqual([4, 9]);
  }),
);

test(
  'a scope disposes in reverse order, child scopes included, and keep hands up',
  inRuntime(async ({ runtime }) => {
    const log = [];
    const outer = runtime.scope();
    outer.use(resource(log, 'first'));
    const inner = outer.scope();
    inner.use(resource(log, 'inner'));
    const kept = inner.keep(inner.tensor('int8', [5]));
    inner.keep(inner.use(resource(log, 'kept')));
    const survivor = outer.keep(outer.tensor('int16', [3]));
    const child = outer.scope();
    child.use(resource(log, 'last'));
    await failure(() => inner.keep(survivor), 'INVALID_INPUT', /does not own/);
    for (const owner of [inner, outer, runtime])
      await failure(() => inner.use(owner), 'INVALID_INPUT', /cannot own/);
    await failure(() => inner.use(f32([1])), 'INVALID_INPUT', /dispose/);

    inner.dispose();
    expect([log, kept.disposed]).toEqual([['inner'], false]);
    outer.dispose();
    expect([log, kept.disposed, child.disposed]).toEqual([['inner', 'last', 'kept', 'first'], true, true]);
    expect(runtime.liveResources()).toContainEqual({ kind: 'tensor', label: 'int16[3]', bytes: 6 });
    survivor.dispose();
  }),
);

test(
  'a scope goes on past a resource that throws, and can own a session of another runtime',
  inRuntime(async ({ runtime }) => {
    const { warn } = console;
    const warnings = [];
    console.warn = (message) => warnings.push(message);
    const scope = runtime.scope();
    const session = scope.use(await loadSession(addOne));
    scope.use({ dispose: () => JSON.parse('{') });
    scope.dispose();
    console.warn = warn;
    expect([session.runtime.disposed, warnings.length]).toEqual([true, 1]);
  }),
);

test(
  "interleaved tasks cannot free each other's tensors",
  inRuntime(async ({ runtime, load }) => {
    const session = await load(addOne);
    const task = async (start, steps) => {
      const scope = runtime.scope();
      let x = f32([start]);
      for (let step = 0; step < steps; step++) x = (await session.runAsync({ x }, { scope })).y;
      const result = x.data[0];
      scope.dispose();
      return result;
    };
    expect(await Promise.all([task(0, 2), task(100, 9), task(200, 5)])).toEqual([2, 109, 205]);
  }),
);

test(
  'liveResources lists what is not disposed',
  inRuntime(async ({ runtime, scope, load }) => {
    const session = await load(addOne);
    session.stream({ state: { x: 'y' } });
    session.run({ x: f32([1, 2]) }, { scope });
    const live = runtime.liveResources();
    expect(live.map(({ kind, label }) => `${kind} ${label}`).sort()).toEqual([
      'scope ',
      'session x -> y',
      'stream x',
      'tensor y: float32[2]',
    ]);
    expect(live.filter(({ bytes }) => bytes > 0)).toHaveLength(3);
  }),
);

describe('the safety net', () => {
  const { warn } = console;
  let warnings;
  beforeEach(() => {
    warnings = [];
    console.warn = (message) => warnings.push(message);
  });
  afterEach(() => (console.warn = warn));

  async function collect() {
    for (let round = 0; round < 4; round++) {
      await nextTurn();
      globalThis.gc();
      await new Promise((resolve) => setTimeout(resolve, 1));
    }
  }

  test('reclaims forgotten handles, and warns once', async () => {
    const runtime = await createRuntime({ heapBytes: 4 * MIB });
    const before = footprint(runtime);
    await (async () => {
      const session = await runtime.load(addOne);
      session.stream({ state: { x: 'y' } }).step({});
      await session.runAsync({ x: runtime.tensor('float32', [9]) }, { scope: runtime.scope().scope() });
    })();
    await collect();
    expect([runtime.liveResources(), footprint(runtime)]).toEqual([[], before]);
    expect(warnings).toEqual([expect.stringMatching(/without dispose/)]);
  });

  test('only reports a tensor whose data was read', async () => {
    const runtime = await createRuntime({ heapBytes: 4 * MIB });
    const arrays = (() =>
      [runtime, runtime.scope()].map((owner) => owner.tensor('uint8', [8]).data.fill(7).subarray(4)))();
    await collect();
    runtime.tensor('uint8', [8]).dispose();
    expect(arrays.map((array) => array[0])).toEqual([7, 7]);
    expect(runtime.liveResources().map(({ kind }) => kind)).toEqual(['tensor', 'tensor']);
    expect(warnings).toEqual([expect.stringMatching(/cannot be reclaimed/)]);
  });

  test('leaves alone whatever can still be reached', async () => {
    const runtime = await createRuntime({ heapBytes: 4 * MIB });
    const { step, run, view } = await (async () => ({
      step: (await runtime.load(addOne)).stream({ state: {} }).step,
      run: runtime.scope().use(await runtime.load(addOne)).run,
      view: runtime.scope().scope().tensor('float32', [2]).view([1]),
    }))();
    await collect();
    expect([values(step({ x: view }).y), values(run({ x: view }).y), warnings]).toEqual([[1], [1], []]);
  });

  test('a disposed runtime lets go of its memory, even while its handles are kept', async () => {
    const session = await loadSession(addOne);
    const x = session.runtime.tensor('float32', [1]);
    const buffer = new WeakRef(x.data.buffer);
    await session.runAsync({ x });
    session.dispose();
    await collect();
    expect([buffer.deref(), x.disposed, session.disposed]).toEqual([undefined, true, true]);
  });
});

test(
  'scopes nested 50,000 deep are disposed',
  inRuntime(({ runtime }) => {
    const outermost = runtime.scope();
    let scope = outermost;
    for (let depth = 0; depth < 50_000; depth++) scope = scope.scope();
    const innermost = scope.tensor('uint8', [16]);
    outermost.dispose();
    expect(innermost.disposed).toBe(true);
  }),
);
