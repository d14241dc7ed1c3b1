// A heap that is the sum of the live sessions' estimates is enough, whatever came and went before.
import { createRuntime, estimateMemory } from 'plateau-onnx';
import { f32, model, node, random } from '../support/index.js';
import { fitsIn } from '../support/least-heap.js';
import { failure, footprint, untilRunning, values } from './helpers.js';
import { history, MIB } from './models.js';

const ROWS = 64;
const range = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** A weight of `columns` * 256 bytes, all `value`, and then `steps` nodes that cancel out. */
function product(columns, value, steps = 0, batch = 1) {
  const bytes = model({
    nodes: [
      node('MatMul', ['x', 'w'], 'v0'),
      ...range(steps, (at) => node('Max', [`v${at}`, 'v0'], `v${at + 1}`)),
    ],
    inputs: { x: ['float32', [batch, ROWS]] },
    outputs: { [`v${steps}`]: 'float32' },
    initializers: { w: f32(value, [ROWS, columns]) },
  });
  const check = (session) => {
    const { data } = Object.values(session.run({ x: f32(1, [batch, ROWS]) }))[0];
    expect([data[0], data[data.length >> 1], data.at(-1)]).toEqual(range(3, () => ROWS * value));
  };
  return { bytes, options: {}, open: (session) => () => check(session) };
}

/** Its stream holds `capacity` * 16 bytes, and is replaced now and then. */
function streaming(capacity) {
  const stream = { state: { past: 'present' }, maxShapes: { past: [2, capacity, 2] } };
  const open = (session) => {
    let opened, steps;
    return () => {
      if (!opened || steps === 3) {
        opened?.dispose();
        [opened, steps] = [session.stream(stream), 0];
      }
      expect(values(opened.step({ x: f32(1, [2, 1, 2]) }).total)).toEqual([4 * ++steps]);
    };
  };
  return { bytes: history, options: { stream, maxShapes: { x: [2, 1, 2] } }, open };
}

const withEstimates = (kinds) =>
  Promise.all(kinds.map(async (kind) => ({ ...kind, ...(await estimateMemory(kind.bytes, kind.options)) })));

/** Loads and disposes at random, filling the heap as far as the estimates allow, and uses all that is live. */
async function play(seed, kinds, heapBytes, mostLive, turns) {
  const rng = random(seed);
  const runtime = await createRuntime({ heapBytes });
  const before = footprint(runtime);
  const live = [];
  const room = () => live.reduce((left, { kind }) => left - kind.heapBytes, heapBytes);
  for (let turn = 0; turn < turns; turn++) {
    const kind = kinds[rng.int(0, kinds.length - 1)];
    while (live.length === mostLive || room() < kind.heapBytes)
      live.splice(rng.int(0, live.length - 1), 1)[0].session.dispose();
    const session = await runtime.load(kind.bytes, kind.options);
    live.push({ kind, session, use: kind.open(session) });
    for (const { use } of live) if (rng.int(0, 3) > 0) use();
  }
  for (const { session } of live) session.dispose();
  expect(footprint(runtime)).toEqual(before);
  runtime.dispose();
}

test.each([1, 2, 3])('any number of sessions and streams, seed %i', async (seed) => {
  const rng = random(seed);
  const kinds = await withEstimates([
    ...range(6, (at) => product(rng.int(1, 2 ** (at + 10)), at + 1, rng.int(0, 200))),
    product(4096, 7, 0, 200),
    ...range(3, () => streaming(rng.int(10, 300_000))),
  ]);
  const largest = Math.max(...kinds.map(({ heapBytes }) => heapBytes));
  await play(seed, kinds, largest + rng.int(1, 4) * MIB, Infinity, 120);
});

test('two sessions at a time, with programs that are larger than their weights', async () => {
  const kinds = await withEstimates([
    product(8, 1, 6000),
    product(8, 2, 2000),
    product(36_000, 3),
    streaming(9),
  ]);
  await play(4, kinds, Math.max(...kinds.map(({ heapBytes }) => heapBytes)) + MIB, 2, 30);
});

test('programs fill the gaps that others leave, so that a rota of sessions does not creep', async () => {
  const { bytes } = product(8, 1, 300);
  const runtime = await createRuntime({ heapBytes: 32 * MIB });
  const live = [];
  const free = [];
  for (let turn = 0; turn < 60; turn++) {
    live.push(await runtime.load(bytes));
    if (live.length > 4) live.shift().dispose();
    free.push(runtime.memory().largestFreeBytes);
  }
  // Five are live at once, and the gaps never hold more than as many again.
  const [{ bytes: sessionBytes }] = runtime.liveResources();
  expect(Math.min(...free)).toBeGreaterThan(free[0] - 9 * sessionBytes);
  runtime.dispose();
});

test("a heap tensor stays where it is while weights move, and so does a paused run's memory", async () => {
  const kinds = [product(4096, 1), product(4096, 2), product(4096, 3, 2000, 8), product(8192, 4)];
  const runtime = await createRuntime({ heapBytes: 16 * MIB });
  const { data } = runtime.tensor('float32', [1000]);
  data.fill(5);
  const sessions = [];
  for (const { bytes } of kinds) sessions.push(await runtime.load(bytes));
  const stream = streaming(1000);
  const step = stream.open(await runtime.load(stream.bytes));

  const running = sessions[2].runAsync({ x: f32(1, [8, ROWS]) }, { onProgress: () => sessions[0].dispose() });
  await untilRunning(runtime);
  sessions[1].dispose();
  runtime.tensor('float32', [MIB / 2]).dispose();
  expect(new Set(Object.values(await running)[0].data)).toEqual(new Set([3 * ROWS]));

  step();
  for (const at of [2, 3]) kinds[at].open(sessions[at])();
  expect(new Set(data)).toEqual(new Set([5]));
  runtime.dispose();
});

test('an update finds weights that moved while its checkpoint was read', async () => {
  const runtime = await createRuntime({ heapBytes: 20 * MIB });
  const sessions = [];
  for (const value of [1, 2, 3, 4])
    sessions.push(await runtime.load(product(8192, value).bytes, { updatable: true }));
  const [kept, ...others] = sessions.reverse();
  const rename = (name) => (others.forEach((other) => other.dispose()), name);
  await kept.updateWeights({ w: f32(9, [ROWS, 8192]) }, { rename });
  product(8192, 9).open(kept)();
  runtime.dispose();
});

describe("a load's estimate", () => {
  const names = range(2000, (at) => `a_rather_long_name_for_input_${at}`);
  const wide = (dims) =>
    model({
      nodes: names.map((name) => node('Relu', name, `${name}_out`)),
      inputs: Object.fromEntries(names.map((name) => [name, ['float32', dims]])),
      outputs: Object.fromEntries(names.map((name) => [`${name}_out`, 'float32'])),
    });
  const feeds = Object.fromEntries(names.map((name) => [name, f32([1, 2])]));
  const stream = { state: Object.fromEntries(names.map((name) => [name, `${name}_out`])) };
  const CASES = {
    '2,000 inputs': [wide([2]), { maxShapes: feeds }, (session) => session.run(feeds)],
    '2,000 open inputs': [wide(['n']), { maxShapes: {} }, (session) => session.outputShapes(feeds)],
    '2,000 states': [wide([2]), { stream }, (session) => session.stream(stream).step({})],
    'a checkpoint with a large graph': [
      product(8192, 1, 3000).bytes,
      { updatable: true },
      (session) => session.updateWeights(product(8192, 2, 3000).bytes),
    ],
  };

  test.each(Object.keys(CASES))('is enough for %s, and is what a failed load names', async (name) => {
    const [bytes, options, use] = CASES[name];
    const { heapBytes } = await estimateMemory(bytes, options);
    expect(await fitsIn(heapBytes, async (runtime) => use(await runtime.load(bytes, options)))).toBe(true);
    const small = await createRuntime({ heapBytes: MIB });
    expect((await failure(small.load(bytes, options), 'OUT_OF_MEMORY')).neededBytes).toBe(heapBytes);
  });

  test('is the same in a heap that has been used', async () => {
    const { bytes } = product(5000, 1, 1000);
    const runtime = await createRuntime({ heapBytes: 32 * MIB });
    const others = [];
    for (const steps of [2000, 10, 500, 20]) others.push(await runtime.load(product(999, 1, steps).bytes));
    others[0].dispose();
    expect((await runtime.load(bytes)).estimate({})).toEqual(await estimateMemory(bytes));
    runtime.dispose();
  });

  test.each([1, 2])('of a failed load counts what the runtime holds, with %i threads', async (threads) => {
    const [first, second] = [product(2000, 1), product(9000, 2, 3000)];
    const loadBoth = async (heapBytes) => {
      const runtime = await createRuntime({ heapBytes, threads });
      try {
        // A handle that is dropped may be collected, and its memory freed, before the second load.
        const held = [await runtime.load(first.bytes), runtime.tensor('float32', [50_000])];
        second.open(await runtime.load(second.bytes))();
        for (const handle of held) handle.dispose();
      } finally {
        runtime.dispose();
      }
    };
    await loadBoth((await failure(loadBoth(2 * MIB), 'OUT_OF_MEMORY')).neededBytes);
  });
});
