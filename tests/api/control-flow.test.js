import { createRuntime } from 'plateau-onnx';
import { expectMatchesReference, expectOutputsClose, f32, i64, runReference } from '../support/index.js';
import { failure, footprint, inRuntime, values } from './helpers.js';
import { counter, MIB, nested, nestedFeeds } from './models.js';

describe('regression: child scopes made by operators do not outlive the run', () => {
  test('nested Loop, If and Scan, with captured values and a carried value that grows', () =>
    expectMatchesReference(
      nested,
      [1, 2, 3, 7].map((trips) => nestedFeeds(trips)),
    ));

  test("a Loop's peak is the same at 10 and at 100,000 trips", async () => {
    const peakOf = async (trips) => {
      const runtime = await createRuntime({ heapBytes: 8 * MIB });
      const session = await runtime.load(counter);
      // The ballast lifts the run's peak above that of the load.
      runtime.tensor('uint8', [MIB]);
      expect(session.run({ trips: i64(trips), x: f32(0, [500]) }).y.data[499]).toBe(trips);
      return runtime.memory().peakBytes;
    };
    expect(await peakOf(100_000)).toBe(await peakOf(10));
  });

  test(
    'results outlive their subgraph, and a run that fails in one frees nothing else',
    inRuntime(async ({ runtime, scope, load }) => {
      const session = await load(nested);
      const expected = await runReference(nested, nestedFeeds(5));
      const x = scope.tensor('float32', [3]);
      x.data.set([1, 2, 3]);
      const held = session.run({ ...nestedFeeds(5), x }, { scope });
      const before = footprint(runtime);
      await failure(() => session.run({ ...nestedFeeds(5, [3]), x }, { scope }), 'INVALID_INPUT', /Gather/);
      expect(footprint(runtime)).toEqual(before);
      expectOutputsClose(held, expected);
      expect(values(x)).toEqual([1, 2, 3]);
    }),
  );

  test(
    'a run aborted at any step frees all that it made',
    inRuntime(async ({ runtime, scope, load }) => {
      const session = await load(nested);
      const feeds = nestedFeeds(4);
      const expected = await runReference(nested, feeds);
      const held = session.run(feeds, { scope });
      const before = footprint(runtime);
      // With the wasm's clock past every deadline, a run pauses after each step.
      runtime.context.engine.host.now = () => Infinity;
      let steps = 0;
      expectOutputsClose(await session.runAsync(feeds, { onProgress: () => steps++ }), expected);
      expect(steps).toBeGreaterThan(20);
      for (let stop = 1; stop <= steps; stop++) {
        const controller = new AbortController();
        let step = 0;
        const onProgress = () => ++step === stop && controller.abort();
        await failure(session.runAsync(feeds, { signal: controller.signal, onProgress, scope }), 'ABORTED');
        expect(footprint(runtime)).toEqual(before);
        expectOutputsClose(session.run(feeds), expected);
      }
      expectOutputsClose(held, expected);
    }),
  );
});
