// Every way of finding the heap full: the outcome is a right result or OUT_OF_MEMORY, and nothing is lost.
import { createRuntime, estimateMemory } from 'plateau-onnx';
import { expectOutputsClose, f32, modelWithExternalData, runReference } from '../support/index.js';
import { failEachRequest, footprint, inRuntime, values } from './helpers.js';
import { convNet, echo, history, HISTORY_STREAM, image, MIB, nested, nestedFeeds, word } from './models.js';

const [net, other] = [convNet(1), convNet(2)];

const DISPOSING = { undo: (resource) => resource.dispose() };
const disposeOutputs = (outputs = {}) => Object.values(outputs).forEach((output) => output.dispose?.());

describe('the Nth request to the heap fails', () => {
  const split = modelWithExternalData(net.description);
  test.each([
    ['a convolution', net.bytes, image(6, 6), { maxShapes: { image: [1, 3, 6, 6] } }, net.bytes],
    [
      'updatable, external weights',
      split.bytes,
      image(6, 6),
      { updatable: ['kernel'], externalData: split.externalData },
      net.bytes,
    ],
    ['control flow', nested, nestedFeeds(4), {}, nested],
    ['strings', echo, { ...word('a'), last: word('b').word }, {}, echo],
  ])('in the load and the runs of %s', (_, bytes, feeds, options, reference) =>
    inRuntime(async ({ runtime, load }) => {
      const expected = await runReference(reference, feeds);
      const { result: session, failures } = await failEachRequest(
        runtime,
        () => load(bytes, options),
        DISPOSING,
      );
      expect(failures).toBeGreaterThan(20);
      for (const method of ['run', 'runAsync'])
        await failEachRequest(runtime, async () =>
          expectOutputsClose(await session[method](feeds), expected),
        );
      for (const method of ['estimate', 'outputShapes'])
        expect(
          (await failEachRequest(runtime, () => session[method](feeds), { spread: 0.01 })).result,
        ).toEqual(session[method](feeds));
      await failEachRequest(runtime, () => session.profile(feeds));
    })(),
  );

  test(
    'in heap tensors and held outputs',
    inRuntime(async ({ runtime, scope, load }) => {
      const session = await load(nested);
      expect((await failEachRequest(runtime, () => scope.tensor('int8', [9]))).failures).toBe(1);
      const { result, failures } = await failEachRequest(
        runtime,
        () => session.run(nestedFeeds(4), { scope }),
        { undo: disposeOutputs },
      );
      expect(failures).toBeGreaterThan(2);
      expectOutputsClose(result, await runReference(nested, nestedFeeds(4)));
    }),
  );

  test(
    'in a stream, whose state stays as it was',
    inRuntime(async ({ runtime, scope, load }) => {
      const session = await load(history);
      const { result: stream } = await failEachRequest(
        runtime,
        () => session.stream(HISTORY_STREAM),
        DISPOSING,
      );
      const feeds = { x: f32(1, [2, 1, 2]) };
      for (const call of [
        () => stream.step(feeds),
        () => stream.stepAsync(feeds, { scope }),
        () => stream.reset({ past: f32(5, [2, 2, 2]) }),
      ]) {
        const state = stream.snapshot();
        await failEachRequest(runtime, call, {
          afterFailure: () => expect(stream.snapshot()).toEqual(state),
          undo: (outputs) => (disposeOutputs(outputs), stream.reset(state)),
        });
      }
      expect(values(stream.step(feeds).total)).toEqual([44]);
    }),
  );

  test(
    'in updateWeights, which changes no weight',
    inRuntime(async ({ runtime, load }) => {
      const session = await load(net.bytes, { updatable: true });
      const saved = session.saveWeights();
      for (const [source, { bytes }] of [
        [other.bytes, other],
        [saved, net],
        [other.weights, other],
      ]) {
        const [weights, outputs] = [session.saveWeights(), session.run(image(3, 3))];
        const expected = await runReference(bytes, image(3, 3));
        const afterFailure = () => {
          expect(Buffer.compare(session.saveWeights(), weights)).toBe(0);
          expect(session.run(image(3, 3))).toEqual(outputs);
        };
        await failEachRequest(runtime, () => session.updateWeights(source), {
          afterFailure,
          undo: async () => {
            expectOutputsClose(session.run(image(3, 3)), expected);
            await session.updateWeights(weights);
          },
        });
        expectOutputsClose(session.run(image(3, 3)), expected);
      }
    }),
  );
});

describe('every heapBytes up to the estimate', () => {
  const [big, bigOther] = [convNet(1, { channels: 2048 }), convNet(2, { channels: 2048 })];
  const stream = { state: { past: 'present' }, maxShapes: { past: [2, 80_000, 2] } };
  const CASES = {
    'load, run and updateWeights': [
      big.bytes,
      { updatable: true, maxShapes: { image: [1, 3, 12, 12] } },
      [(session) => session.updateWeights(bigOther.weights), (session) => session.run(image(12, 12))],
      () => runReference(bigOther.bytes, image(12, 12)),
    ],
    'a stream': [
      history,
      { stream, maxShapes: { x: [2, 40_000, 2] } },
      [(session) => session.stream(stream), (_, opened) => opened.step({ x: f32(1, [2, 40_000, 2]) })],
      () => ({ total: f32(160_000) }),
    ],
  };

  /** The last call's result, or the failure, after which the heap must be as before that call. */
  async function play(heapBytes, bytes, options, calls) {
    const runtime = await createRuntime({ heapBytes });
    const results = [];
    for (const call of [() => runtime.load(bytes, options), ...calls]) {
      const before = footprint(runtime);
      try {
        results.push(await call(results[0], results.at(-1)));
      } catch (error) {
        expect([error.code, footprint(runtime)]).toEqual(['OUT_OF_MEMORY', before]);
        return { error, done: results.length };
      }
    }
    return { outputs: results.at(-1), done: results.length };
  }

  test.each(Object.keys(CASES))('gives %s a right result, or a size that gets further', async (name) => {
    const [bytes, options, calls, reference] = CASES[name];
    const expected = await reference();
    const estimate = await estimateMemory(bytes, options);
    let failures = 0;
    for (let heapBytes = MIB; heapBytes <= estimate.heapBytes; heapBytes += 65536) {
      const { error, outputs, done } = await play(heapBytes, bytes, options, calls);
      if (!error) {
        expectOutputsClose(outputs, expected, { ofRange: 1e-4 });
        continue;
      }
      failures++;
      expect(heapBytes).toBeLessThan(estimate.heapBytes);
      expect(error.neededBytes).toBeGreaterThan(heapBytes);
      if (error.exact)
        expect((await play(error.neededBytes, bytes, options, calls)).done).toBeGreaterThan(done);
    }
    expect(failures).toBeGreaterThan(5);
  });
});
