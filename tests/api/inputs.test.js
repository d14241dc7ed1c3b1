import { runInNewContext } from 'node:vm';
import { createRuntime, Tensor } from 'plateau-onnx';
import { f32, i32, i64, model, node } from '../support/index.js';
import { detach, failure, footprint, inRuntime, values } from './helpers.js';
import { addOne, identity, lookup, MIB, sumAndProduct } from './models.js';

const a = f32([1, 2], [1, 2]);
const detached = f32([1, 2], [1, 2]);
detach(detached.data);

const MISTAKES = {
  'a missing input': [{ a }, /'b'.*missing|missing.*'b'/i],
  'an undefined input': [{ a, b: undefined }, /'b'/],
  'a misspelt name': [{ a, B: a }, /no input 'B'.*'a', 'b'/],
  'the wrong type': [{ a, b: i32([1, 2], [1, 2]) }, /'b'.*float32.*int32/],
  'an unknown type': [{ a, b: { ...a, type: 'float' } }, /'b'.*"float".*float32/],
  'the wrong array for the type': [
    { a, b: { ...a, data: new Float64Array(2) } },
    /'b'.*Float32Array.*Float64Array/,
  ],
  'pixels for floats': [{ a, b: { ...a, data: new Uint8Array(8) } }, /'b'.*Float32Array.*Uint8Array/],
  'a plain array as data': [{ a, b: { ...a, data: [1, 2] } }, /'b'.*Float32Array.*an Array/],
  'a bare typed array': [{ a, b: a.data }, /'b' must be a tensor.*Float32Array/],
  'the wrong rank': [{ a, b: f32([1, 2]) }, /'b'.*\[2\]/],
  'the wrong size of a fixed dimension': [{ a, b: f32([1, 2, 3], [1, 3]) }, /'b'.*\[1, 3\]/],
  'the wrong length': [{ a, b: { ...a, dims: [2, 2] } }, /'b'.*4 elements.*2/],
  'negative dims': [{ a, b: { ...a, dims: [-1, -2] } }, /'b'.*\[-1, -2\].*whole number/],
  'fractional dims': [{ a, b: { ...a, dims: [0.5, 4] } }, /'b'.*\[0.5, 4\].*whole number/],
  'dims as bigints': [{ a, b: { ...a, dims: [1n, 2n] } }, /'b'.*\[1n, 2n\]/],
  'named dimensions that disagree': [{ a: f32(1, [2, 2]), b: f32(1, [3, 2]) }, /\[2, 2\].*\[3, 2\]/],
  'a detached buffer': [{ a, b: detached }, /'b'.*detached/],
  'no feeds': [undefined, /feeds.*undefined/],
  'a list of feeds': [[a, a], /feeds.*an Array/],
  'a Map of feeds': [new Map([['a', a]]), /feeds.*a Map/],
};

test(
  'a mistake in the feeds is named, and costs nothing',
  inRuntime(async ({ load, runtime }) => {
    const session = await load(sumAndProduct);
    const before = footprint(runtime);
    for (const [feeds, message] of Object.values(MISTAKES)) {
      await failure(() => session.run(feeds), 'INVALID_INPUT', message);
      await failure(session.runAsync(feeds), 'INVALID_INPUT', message);
      await failure(() => session.profile(feeds), 'INVALID_INPUT', message);
    }
    expect(footprint(runtime)).toEqual(before);
    expect(values(session.run({ a, b: a }).sum)).toEqual([2, 4]);
  }),
);

test(
  'int32 for int64, and an index out of range',
  inRuntime(async ({ load }) => {
    const session = await load(lookup);
    await failure(() => session.run({ index: i32([1]) }), 'INVALID_INPUT', /'index'.*int64.*int32/);
    const error = await failure(() => session.run({ index: i64([7]) }), 'INVALID_INPUT', /pick.*7/);
    expect(error.node).toBe('pick');
  }),
);

test(
  'dims past the limits get LIMIT',
  inRuntime(async ({ load, runtime }) => {
    const session = await load(identity('float32'));
    await failure(() => session.run({ x: f32(1, Array(11).fill(1)) }), 'LIMIT', /rank 11/);
    await failure(() => session.estimate({ x: [2 ** 20, 2 ** 20] }), 'LIMIT', /elements/);
    await failure(() => runtime.tensor('int8', [0, 2 ** 53]), 'LIMIT', /elements/);
  }),
);

test(
  "a disposed tensor, and another runtime's",
  inRuntime(async ({ load, runtime }) => {
    const session = await load(addOne);
    const x = runtime.tensor('float32', [1]);
    const view = x.view([1]);
    x.dispose();
    for (const gone of [x, view]) await failure(() => session.run({ x: gone }), 'DISPOSED', /'x'/);
    const foreign = (await createRuntime({ heapBytes: MIB })).tensor('float32', [1]);
    await failure(() => session.run({ x: foreign }), 'INVALID_INPUT', /'x'.*another runtime.*copy/);
    expect(values(session.run({ x: foreign.copy() }).y)).toEqual([1]);
  }),
);

test(
  'a getter that throws, or disposes the session, breaks nothing',
  inRuntime(async ({ load }) => {
    const feeds = (get) => ({ x: Object.defineProperty({ type: 'float32', dims: [1] }, 'data', { get }) });
    for (const method of ['run', 'runAsync']) {
      const session = await load(addOne);
      await failure(() => session[method](feeds(() => JSON.parse('{'))), 'INVALID_INPUT', /'x' has no data/);
      await failure(() => session[method](feeds(() => (session.dispose(), new Float32Array(1)))), 'DISPOSED');
    }
  }),
);

test(
  'views, Buffers, shared memory and other realms simply work',
  inRuntime(async ({ load }) => {
    const atOddOffset = (bytes) => Buffer.concat([Buffer.alloc(1), bytes]).subarray(1);
    const session = await load(atOddOffset(addOne));
    const shared = new Float32Array(new SharedArrayBuffer(8));
    shared.set([1, 2]);
    const foreign = runInNewContext(
      '({ x: { type: "float32", dims: [2], data: new Float32Array([1, 2]) } })',
    );
    const arrays = [
      new Float32Array([9, 1, 2, 9]).subarray(1, 3),
      atOddOffset(new Uint8Array(new Float32Array([1, 2]).buffer)),
      shared,
    ];
    const feeds = arrays.map((data) => ({ x: { type: 'float32', dims: [2], data } }));
    for (const each of [...feeds, foreign, { x: new Tensor('float32', foreign.x.data) }])
      expect(values(session.run(each).y)).toEqual([2, 3]);

    await load(runInNewContext('new Uint8Array(bytes).buffer', { bytes: addOne }));
    const bytes = await load(identity('uint8'));
    for (const data of [atOddOffset(Buffer.from([1, 2])), new Uint8ClampedArray([1, 2])])
      expect(values(bytes.run({ x: { type: 'uint8', dims: [2], data } }).y)).toEqual([1, 2]);
  }),
);

test(
  'any byte but 0 is a true bool',
  inRuntime(async ({ load }) => {
    const session = await load(
      model({ nodes: [node('Not', 'x', 'y')], inputs: { x: 'bool' }, outputs: { y: 'bool' } }),
    );
    expect(values(session.run({ x: new Tensor('bool', new Uint8Array([0, 1, 2, 255])) }).y)).toEqual([
      1, 0, 0, 0,
    ]);
  }),
);

test(
  'nodes out of order, dimensions of -1 and stale annotations simply work',
  inRuntime(async ({ load }) => {
    const session = await load(
      model({
        nodes: [node('Neg', 'middle', 'y'), node('Abs', 'x', 'middle')],
        inputs: { x: ['float32', [-1]] },
        valueInfo: { middle: ['float32', [7, 7]] },
        outputs: { y: ['float32', [9]] },
      }),
    );
    expect(values(session.run({ x: f32([1, -2]) }).y)).toEqual([-1, -2]);
  }),
);
