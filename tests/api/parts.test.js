// The heap as a budget: what a caller sees of runs that are computed in parts.
import { createRuntime, estimateMemory, loadSession } from 'plateau-onnx';
import { imageFeeds } from '../models/feeds.js';
import { network, unet, upscaler } from '../models/networks.js';
import { checkedRun, expectOutputsClose, f32, i64, random, runReference } from '../support/index.js';
import { failEachRequest, failure, footprint, inRuntime, untilRunning } from './helpers.js';
import { MIB } from './models.js';

const bytes = upscaler();
const picture = (height, width) => imageFeeds('x', [1, 3, height, width]);
// Each of its layers takes 8 MiB, and its input and output together 4.
const feeds = picture(256, 256);
const TIGHT = 7 * MIB;
const CLOSE = { ofRange: 1e-5 };

let expected;
beforeAll(async () => (expected = await runReference(bytes, feeds)));

test('minHeapBytes is little more than the input and the output, and no less will do', async () => {
  const { heapBytes, minHeapBytes } = await estimateMemory(bytes, { maxShapes: feeds });
  expect(heapBytes).toBeGreaterThan(16 * MIB);
  expect(minHeapBytes).toBeLessThan(TIGHT);
  const session = await loadSession(bytes, { heapBytes: minHeapBytes });
  expectOutputsClose(checkedRun(session, feeds), expected, CLOSE);
  expect(session.estimate(feeds).minHeapBytes).toBe(minHeapBytes);
  session.dispose();

  const tooSmall = await loadSession(bytes, { heapBytes: minHeapBytes - MIB });
  const error = await failure(() => tooSmall.run(feeds), 'OUT_OF_MEMORY');
  tooSmall.dispose();
  expect([error.exact, error.neededBytes <= minHeapBytes]).toEqual([true, true]);
  const retried = await loadSession(bytes, { heapBytes: error.neededBytes });
  expectOutputsClose(retried.run(feeds), expected, CLOSE);
  retried.dispose();
});

test('a U-Net needs less than a quarter of its whole activations', async () => {
  const [net, large] = [unet(8, 3), picture(1024, 256)];
  const { heapBytes, minHeapBytes, runBytes } = await estimateMemory(net, { maxShapes: large });
  expect(runBytes - (heapBytes - minHeapBytes)).toBeLessThan(runBytes / 4);
  const session = await loadSession(net, { heapBytes: minHeapBytes });
  expectOutputsClose(checkedRun(session, large), await runReference(net, large), CLOSE);
  session.dispose();
});

test('two threads give the same in parts', async () => {
  const options = { maxShapes: feeds, threads: 2 };
  const { minHeapBytes } = await estimateMemory(bytes, options);
  const session = await loadSession(bytes, { ...options, heapBytes: minHeapBytes });
  expectOutputsClose(checkedRun(session, feeds), expected, CLOSE);
  session.dispose();
});

test(
  'a large layer is computed in parts in a roomy heap too',
  inRuntime(async ({ runtime, load }) => {
    const session = await load(bytes);
    const large = picture(512, 384);
    session.run(large);
    expect(runtime.memory().peakBytes).toBeLessThan(session.estimate(large).heapBytes * 0.6);
  }, 128 * MIB),
);

describe('in a heap that has no room for one layer', () => {
  const tight = (use) =>
    inRuntime(async (tools) => use({ ...tools, session: await tools.load(bytes) }), TIGHT);

  test(
    'runAsync reports progress between parts, and other calls work meanwhile',
    tight(async ({ session }) => {
      const seen = [];
      const onProgress = ({ done, total }) => {
        seen.push(done / total);
        session.outputShapes(feeds);
      };
      expectOutputsClose(await session.runAsync(feeds, { onProgress }), expected, CLOSE);
      expect(seen).toEqual(seen.toSorted((a, b) => a - b));
      expect(new Set(seen).size).toBeGreaterThan(2);
      expect(seen.at(-1)).toBe(1);
    }),
  );

  test(
    'an abort or a dispose between parts leaves nothing behind',
    tight(async ({ runtime, session }) => {
      const before = footprint(runtime);
      const abort = new AbortController();
      const onProgress = ({ done, total }) => done > 0 && done < total && abort.abort();
      await expect(session.runAsync(feeds, { signal: abort.signal, onProgress })).rejects.toThrow(/abort/i);
      expect(footprint(runtime)).toEqual(before);
      expectOutputsClose(session.run(feeds), expected, CLOSE);

      const running = session.runAsync(feeds);
      await untilRunning(runtime);
      session.dispose();
      await failure(running, 'DISPOSED');
    }),
  );

  test(
    'a profile has each step once',
    tight(({ session }) => {
      const names = (steps) => steps.map(({ name }) => name).sort();
      const steps = session.profile(feeds);
      expect(names(steps)).toEqual(names(session.profile(picture(8, 8))));
      expect(steps.filter(({ milliseconds, bytes: held }) => !(milliseconds >= 0 && held > 0))).toEqual([]);
    }),
  );

  test(
    'a heap tensor is read where it is',
    tight(({ scope, session }) => {
      const x = scope.tensor('float32', feeds.x.dims);
      x.data.set(feeds.x.data);
      expectOutputsClose(session.run({ x }), expected, CLOSE);
      expect(Buffer.from(x.data.slice().buffer).equals(Buffer.from(feeds.x.data.buffer))).toBe(true);
    }),
  );
});

/** Repeats each row as often as the data says, widens every row, and narrows it again. */
function stretcher() {
  const { add, weights, finish } = network(3);
  const count = add('Cast', add('ReduceSum', 'durations', { keepdims: 0 }), { to: 7 });
  const positions = add('Mod', [add('Range', [i64(0), count, i64(1)]), 'modulus']);
  const rows = add('Gather', [weights([10, 4], 1), positions]);
  const wide = add('Tanh', add('MatMul', [rows, weights([4, 256], 4)]));
  const inputs = { durations: ['float32', [2]], modulus: ['int64', []] };
  return finish(inputs, { y: add('MatMul', [wide, weights([256, 1], 256)]) });
}
const lasting = (rows, modulus = 10) => ({ durations: f32([rows - 1, 1]), modulus: i64(modulus) });

describe('where data decides the size', () => {
  const model = stretcher();

  test('the run plans its parts once it knows, whatever the last run needed', async () => {
    const { minHeapBytes, runBytes, bound } = await estimateMemory(model, { maxShapes: { y: [8000, 1] } });
    expect([bound, runBytes > 7 * MIB, minHeapBytes < 2 * MIB]).toEqual(['upper', true, true]);
    const session = await loadSession(model, { heapBytes: minHeapBytes });
    for (const rows of [3, 8000, 200, 7999])
      expectOutputsClose(checkedRun(session, lasting(rows)), await runReference(model, lasting(rows)), CLOSE);
    session.dispose();
  });

  test(
    'a fault in a part names its node, and any request to the heap may fail',
    inRuntime(async ({ runtime, load }) => {
      const session = await load(model);
      const before = footprint(runtime);
      await failure(() => session.run(lasting(8000, 5000)), 'INVALID_INPUT', /Gather/);
      expect(footprint(runtime)).toEqual(before);
      const wanted = await runReference(model, lasting(4000));
      const { failures } = await failEachRequest(runtime, () =>
        expectOutputsClose(session.run(lasting(4000)), wanted, CLOSE),
      );
      expect(failures).toBeGreaterThan(20);
    }, 2 * MIB),
  );
});

test(
  'a stream steps in parts, and a run makes only the outputs that are asked for',
  inRuntime(async ({ scope, load }) => {
    const { add, conv, finish } = network(4);
    const y = conv(add('Relu', conv('x', 1, 32)), 32, 1);
    const model = finish(
      { x: ['float32', [1, 1, 256, 128]], total: ['float32', [1, 1, 1, 1]] },
      { y, wide: conv('x', 1, 64), next: add('Add', ['total', add('GlobalMaxPool', y)]) },
    );
    const x = random(5).f32([1, 1, 256, 128]);
    const { wide, ...first } = await runReference(model, { x, total: f32(0, [1, 1, 1, 1]) });
    expect(wide.data.byteLength).toBeGreaterThan(3 * MIB);
    const stream = scope.use((await load(model)).stream({ state: { total: 'next' } }));
    for (let step = 0; step < 2; step++)
      expectOutputsClose(stream.step({ x }, { outputs: ['y'] }), { y: first.y }, CLOSE);
    expect(stream.snapshot().total.data[0]).toBeCloseTo(2 * first.next.data[0], 4);
  }, 3 * MIB),
);

test(
  'a run goes in parts although one with the same dims and fewer outputs has just fitted whole',
  inRuntime(async ({ load }) => {
    const { add, conv, finish } = network(6);
    const outputs = { cheap: add('Neg', 'x'), y: conv(conv('x', 1, 32), 32, 1) };
    const model = finish({ x: ['float32', [1, 1, 256, 128]] }, outputs);
    const small = imageFeeds('x', [1, 1, 256, 128]);
    const session = await load(model);
    session.run(small, { outputs: ['cheap'] });
    expectOutputsClose(session.run(small), await runReference(model, small), CLOSE);
  }, 3 * MIB),
);

describe('loadSession', () => {
  const heapOf = async (maxShapes) => {
    const session = await loadSession(bytes, { maxShapes });
    const { heapBytes } = session.runtime.memory();
    expectOutputsClose(session.run(feeds), expected, CLOSE);
    session.dispose();
    return heapBytes;
  };

  test('takes a heap for parts where the full one is past 4 GiB', async () => {
    const maxShapes = { x: [1, 3, 4000, 6000] };
    const { heapBytes, minHeapBytes } = await estimateMemory(bytes, { maxShapes });
    expect(heapBytes).toBeGreaterThan(2 ** 32);
    const taken = await heapOf(maxShapes);
    expect([taken >= minHeapBytes, taken < 2048 * MIB]).toEqual([true, true]);
  });

  test('goes down towards the least heap while the engine refuses', async () => {
    const maxShapes = { x: [1, 3, 1080, 1920] };
    const { minHeapBytes } = await estimateMemory(bytes, { maxShapes });
    const { Memory } = WebAssembly;
    let most;
    WebAssembly.Memory = function (limits) {
      if (limits.initial * 65536 > most) throw new RangeError('could not allocate memory');
      return new Memory(limits);
    };
    try {
      for (most of [minHeapBytes + 100 * MIB, minHeapBytes + 2 * MIB]) {
        const taken = await heapOf(maxShapes);
        expect([taken >= minHeapBytes, taken <= most]).toEqual([true, true]);
      }
      most = minHeapBytes - MIB;
      await failure(loadSession(bytes, { maxShapes }), 'OUT_OF_MEMORY');
      await failure(createRuntime({ heapBytes: minHeapBytes }), 'OUT_OF_MEMORY');
    } finally {
      WebAssembly.Memory = Memory;
    }
  });
});

describe('a convolution along one axis gives the same bits in every heap', () => {
  /** The layer, between one that widens a signal to many channels and one that narrows it again. */
  function around(op, dims, kernel, attributes, channels = 64) {
    const { rng, add, weights, finish } = network(3);
    const wide = add('Sin', add('Conv', ['x', weights([channels, 1, ...kernel.map(() => 1)], 1)]));
    const filters = weights([channels, channels / (attributes.group ?? 1), ...kernel], channels);
    const signal = { x: rng.f32(dims, { min: -9, max: 9 }) };
    const layer = add(op, [wide, filters, rng.f32([channels])], attributes);
    return { signal, net: finish(signal, { y: add('ReduceMax', [layer, i64([1])]) }, { '': 18 }) };
  }

  test.each([
    ['Conv', [1, 1, 20_001], [3], { pads: [1, 1] }],
    ['Conv', [1, 1, 20_002], [5], { pads: [24, 0], dilations: [6] }],
    ['Conv', [2, 1, 10_003], [7], { pads: [36, 36], dilations: [12] }],
    ['Conv', [1, 1, 20_004], [11], { group: 2 }],
    ['Conv', [400, 1, 50], [3], {}],
    ['Conv', [1, 1, 400, 50], [1, 7], { pads: [0, 3, 0, 3] }],
    ['Conv', [1, 1, 3, 7000], [1, 7], { auto_pad: 'SAME_LOWER' }],
    // Too few channels for tiles to pay.
    ['Conv', [1, 1, 80_000], [2], { pads: [1, 0] }, 16],
    ['ConvTranspose', [1, 1, 3001], [16], { strides: [8], pads: [4, 4] }],
    ['ConvTranspose', [1, 1, 7001], [7], { strides: [3], pads: [5, 0], output_padding: [2] }],
    ['ConvTranspose', [1, 1, 20_000], [5], {}],
  ])('%s of %j by %j with %j', async (...layer) => {
    const { signal, net } = around(...layer);
    const { heapBytes, minHeapBytes } = await estimateMemory(net);
    expect(minHeapBytes).toBeLessThan(heapBytes / 2);
    const results = [];
    for (const budget of [heapBytes, Math.floor((heapBytes + minHeapBytes) / 2), minHeapBytes]) {
      const session = await loadSession(net, { heapBytes: budget });
      results.push(checkedRun(session, signal));
      session.dispose();
    }
    expectOutputsClose(results[0], await runReference(net, signal), CLOSE);
    for (const result of results.slice(1)) expectOutputsClose(result, results[0], { rtol: 0, atol: 0 });
  });
});
