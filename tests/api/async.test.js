import { getEventListeners } from 'node:events';
import { createRuntime } from 'plateau-onnx';
import { f32, i64 } from '../support/index.js';
import { detach, failure, footprint, inRuntime, nextTurn, untilRunning, values } from './helpers.js';
import { addOne, convNet, counter, endless, ENDLESS_OPTIONS, lookup, MIB } from './models.js';

test(
  'calls queue in order, and one failure does not poison the queue',
  inRuntime(async ({ load }) => {
    const session = await load(lookup);
    const order = [];
    const calls = [0, 9, 2].map((index) =>
      session.runAsync({ index: i64([index]) }).then(
        ({ y }) => order.push(y.data[0]),
        ({ code }) => order.push(code),
      ),
    );
    await Promise.all(calls);
    expect(order).toEqual([10, 'INVALID_INPUT', 30]);
    expect(values(session.run({ index: i64([1]) }).y)).toEqual([20]);
  }),
);

test(
  'while a run is paused, run, step and profile are BUSY and the rest works',
  inRuntime(async ({ runtime, scope, load }) => {
    const [slow, quick] = [await load(counter, ENDLESS_OPTIONS), await load(addOne, { updatable: true })];
    const controller = new AbortController();
    const running = slow.runAsync(endless(), { signal: controller.signal });
    await untilRunning(runtime);

    const feeds = { x: scope.tensor('float32', [2]) };
    const stream = quick.stream({ state: {} });
    for (const call of [quick.run, stream.step, (inputs) => quick.profile(inputs)])
      await failure(() => call(feeds), 'BUSY');
    expect(quick.outputShapes({ x: [5] })).toEqual({ y: [5] });
    expect(slow.estimate({ trips: i64(3), x: [5] }).runBytes).toBeGreaterThan(0);
    expect(quick.saveWeights().length).toBeGreaterThan(8);
    const queued = quick.runAsync(feeds);
    (await Promise.race([queued, nextTurn().then(() => stream)])).dispose();

    controller.abort('enough');
    expect((await failure(running, 'ABORTED')).cause).toBe('enough');
    expect(values((await queued).y)).toEqual([1, 1]);
  }),
);

test(
  'a paused run gives the right result, whatever is allocated, estimated and freed meanwhile',
  inRuntime(async ({ runtime, load }) => {
    const [session, bystander] = [await load(counter), await load(addOne)];
    let [pauses, junk] = [0, bystander];
    const onProgress = () => {
      pauses++;
      junk.dispose();
      junk = runtime.tensor('uint8', [pauses * 100]);
      junk.data.fill(255);
      session.estimate({ trips: i64(2), x: [7] });
    };
    const { y } = await session.runAsync({ trips: i64(300_000), x: f32([0, 1]) }, { onProgress });
    junk.dispose();
    expect(pauses).toBeGreaterThan(1);
    expect(values(y)).toEqual([300_000, 300_001]);
  }),
);

test(
  'timers fire during a long run, and during a loop of short ones',
  inRuntime(async ({ load }) => {
    const session = await load(counter, ENDLESS_OPTIONS);
    await failure(session.runAsync(endless(), { signal: AbortSignal.timeout(20) }), 'ABORTED');
    let fired = false;
    setTimeout(() => (fired = true), 1);
    while (!fired) await session.runAsync({ trips: i64(1), x: f32([0]) });
  }),
);

test(
  'an abort frees the run at once, whether it is running, queued or not yet made',
  inRuntime(async ({ runtime, load }) => {
    const session = await load(counter, ENDLESS_OPTIONS);
    const before = footprint(runtime);
    const [first, rest] = [new AbortController(), new AbortController()];
    const running = session.runAsync(endless(), { signal: first.signal });
    const queued = Array.from({ length: 20 }, () => session.runAsync(endless(), { signal: rest.signal }));
    await untilRunning(runtime);
    expect(getEventListeners(rest.signal, 'abort')).toHaveLength(1);
    rest.abort();
    await Promise.all(queued.map((call) => failure(call, 'ABORTED')));
    first.abort();
    expect(footprint(runtime)).toEqual(before);
    session.run({ trips: i64(1), x: f32([0]) });
    await failure(running, 'ABORTED');
    await failure(session.runAsync(endless(), { signal: first.signal }), 'ABORTED');
    await failure(load(addOne, { signal: first.signal }), 'ABORTED');
    expect(getEventListeners(first.signal, 'abort')).toEqual([]);
  }),
);

test.each(['session', 'runtime', 'scope', 'feed', 'into'])(
  'disposing the %s of pending calls fails them with DISPOSED',
  async (victim) => {
    const runtime = await createRuntime({ heapBytes: 4 * MIB });
    const before = footprint(runtime);
    const session = await runtime.load(counter, ENDLESS_OPTIONS);
    const parts = {
      scope: runtime.scope(),
      feed: runtime.tensor('float32', [9]),
      into: runtime.tensor('float32', [9]),
      session,
    };
    const start = () =>
      session.runAsync({ ...endless(), x: parts.feed }, { scope: parts.scope, into: { y: parts.into } });
    const calls = [start(), start()];
    await untilRunning(runtime);
    ({ ...parts, runtime })[victim].dispose();
    await Promise.all(calls.map((call) => failure(call, 'DISPOSED')));
    if (victim === 'runtime') return;
    for (const part of Object.values(parts)) part.dispose();
    expect(footprint(runtime)).toEqual(before);
  },
);

test(
  'onProgress ends at the total, and may abort, dispose, throw or detach a buffer',
  inRuntime(async ({ runtime, load }) => {
    const session = await load(addOne);
    const feeds = { x: f32([1]) };
    const events = [];
    await session.runAsync(feeds, { onProgress: (event) => events.push(event) });
    expect(events.at(-1)).toEqual({ done: 1, total: 1 });

    const controller = new AbortController();
    await failure(
      session.runAsync(feeds, { signal: controller.signal, onProgress: () => controller.abort() }),
      'ABORTED',
    );
    await expect(session.runAsync(feeds, { onProgress: () => JSON.parse('{') })).rejects.toThrow(/JSON/);
    const y = f32([0]);
    await failure(
      session.runAsync(feeds, { into: { y }, onProgress: () => y.data.length && detach(y.data) }),
      'INVALID_INPUT',
      /detached/,
    );
    await failure(session.runAsync(feeds, { onProgress: () => session.dispose() }), 'DISPOSED');
    expect(runtime.memory().runBytes).toBe(0);
  }),
);

test('a half-built session is freed by an abort, an error in onProgress or a dispose', async () => {
  const runtime = await createRuntime({ heapBytes: 4 * MIB });
  const before = footprint(runtime);
  const { bytes } = convNet(1);
  const controller = new AbortController();
  await failure(
    runtime.load(bytes, { signal: controller.signal, onProgress: () => controller.abort() }),
    'ABORTED',
  );
  await expect(runtime.load(bytes, { onProgress: () => JSON.parse('{') })).rejects.toThrow(/JSON/);
  expect(footprint(runtime)).toEqual(before);
  await failure(runtime.load(bytes, { onProgress: () => runtime.dispose() }), 'DISPOSED');
});
