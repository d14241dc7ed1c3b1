// The cases in which the largest input is not the one that needs most, or in which data decides a size.
import { createRuntime, estimateMemory, loadSession } from 'plateau-onnx';
import { failure } from '../api/helpers.js';
import { bool, f32, i64, model, node, typeCode } from '../support/index.js';
import { fitsIn } from '../support/least-heap.js';
import { expectEstimateHolds } from './estimate-check.js';

const MIB = 1 << 20;
const IMAGE = { x: ['float32', [1, 3, 'h', 'w']] };
const ones = (...dims) => ({ x: f32(1, dims) });
const branch = (output, ...nodes) => ({ nodes, outputs: [output] });

describe('a smaller input that needs more', () => {
  test('is padded to a multiple', () => {
    const bytes = model({
      nodes: [
        node('Shape', 'x', 'size', { start: 2 }),
        node('Neg', 'size', 'negated'),
        node('Mod', ['negated', 'multiple'], 'missing'),
        node('Concat', ['zeros', 'missing'], 'pads', { axis: 0 }),
        node('Pad', ['x', 'pads'], 'padded'),
        node('AveragePool', 'padded', 'y', { kernel_shape: [32, 32], strides: [32, 32] }),
      ],
      inputs: IMAGE,
      outputs: ['y'],
      initializers: { zeros: i64(0, [6]), multiple: i64([32]) },
    });
    return expectEstimateHolds(bytes, { x: [1, 3, 256, 256] }, [ones(1, 3, 256, 256), ones(1, 3, 256, 255)]);
  });

  test('takes another branch', () => {
    const padded = branch(
      'long',
      node('Sub', ['limit', 'length'], 'missing'),
      node('Concat', ['zeros', 'missing'], 'pads', { axis: 0 }),
      node('Pad', ['x', 'pads'], 'padded'),
      node('Concat', ['padded', 'padded'], 'twice', { axis: 0 }),
      node('ReduceMax', 'twice', 'long'),
    );
    const bytes = model({
      nodes: [
        node('Shape', 'x', 'length', { start: 1 }),
        node('Less', ['length', 'limit'], 'isShort'),
        node('If', 'isShort', 'y', {
          then_branch: padded,
          else_branch: branch('plain', node('ReduceMax', 'x', 'plain')),
        }),
      ],
      inputs: { x: ['float32', [1, 'n']] },
      outputs: ['y'],
      initializers: { limit: i64([48_000]), zeros: i64(0, [3]) },
    });
    return expectEstimateHolds(bytes, { x: [1, 48_000] }, [ones(1, 48_000), ones(1, 47_999), ones(1, 100)]);
  });

  test('leaves a larger remainder in a Split', () => {
    const bytes = model({
      nodes: [
        node('Split', 'x', ['a', 'b', 'last'], { num_outputs: 3 }),
        node('Tile', ['last', 'repeats'], 'y'),
      ],
      inputs: { x: ['float32', ['n', 256]] },
      outputs: ['y'],
      initializers: { repeats: i64([64, 1]) },
    });
    return expectEstimateHolds(bytes, { x: [10, 256] }, [ones(10, 256), ones(9, 256)]);
  });

  test('is empty', () => {
    const bytes = model({
      nodes: [
        node('Size', 'x', 'count'),
        node('Equal', ['count', 'zero'], 'isEmpty'),
        node('If', 'isEmpty', 'y', {
          then_branch: branch(
            'filled',
            node('ReduceSum', 'x', 'sum'),
            node('Tile', ['sum', 'repeats'], 'filled'),
          ),
          else_branch: branch('same', node('Neg', 'x', 'same')),
        }),
      ],
      inputs: { x: ['float32', ['n']] },
      outputs: ['y'],
      initializers: { zero: i64(0), repeats: i64([50_000]) },
    });
    return expectEstimateHolds(bytes, { x: [1] }, [ones(1), ones(0)]);
  });

  test('already has the width that it is resized to', () => {
    const bytes = model({
      nodes: [node('Resize', ['x', '', '', 'sizes'], 'y', { mode: 'linear' })],
      inputs: IMAGE,
      outputs: ['y'],
      initializers: { sizes: i64([1, 3, 128, 128]) },
    });
    return expectEstimateHolds(bytes, { x: [1, 3, 250, 130] }, [
      ones(1, 3, 250, 130),
      ones(1, 3, 250, 128),
      ones(1, 3, 250, 64),
    ]);
  });

  const byShortSide = (side) =>
    model({
      nodes: [
        node('Resize', ['x', '', '', 'side'], 'resized', {
          axes: [2, 3],
          keep_aspect_ratio_policy: 'not_smaller',
        }),
        node('Conv', ['resized', 'w'], 'features'),
        node('GlobalAveragePool', 'features', 'y'),
      ],
      inputs: IMAGE,
      outputs: ['y'],
      initializers: { side: i64([side, side]), w: f32(1, [32, 3, 1, 1]) },
    });

  test('is thin, and is scaled by its short side', () =>
    expectEstimateHolds(byShortSide(16), { x: [1, 3, 40, 40] }, [
      ones(1, 3, 40, 40),
      ones(1, 3, 1, 40),
      ones(1, 3, 40, 1),
    ]));

  test('may need more than any heap, and loadSession still serves the usual ones', async () => {
    const options = { maxShapes: { x: [1, 3, 640, 640] } };
    expect((await estimateMemory(byShortSide(256), options)).heapBytes).toBeGreaterThan(2 ** 32);
    const session = await loadSession(byShortSide(256), options);
    expect(session.run(ones(1, 3, 480, 640)).y.dims).toEqual([1, 32, 1, 1]);
    await failure(() => session.run(ones(1, 3, 1, 640)), 'OUT_OF_MEMORY', /no heap is that large/);
    session.dispose();
  });
});

describe('shapes alone decide', () => {
  test('an image that is scaled by its long side', () => {
    const bytes = model({
      nodes: [
        node('Shape', 'x', 'size', { start: 2 }),
        node('Cast', 'size', 'sides', { to: typeCode('float32') }),
        node('ReduceMax', 'sides', 'long'),
        node('Div', ['side', 'long'], 'scale'),
        node('Mul', ['sides', 'scale'], 'scaled'),
        node('Cast', 'scaled', 'sizes', { to: typeCode('int64') }),
        node('Resize', ['x', '', '', 'sizes'], 'y', { axes: [2, 3] }),
      ],
      inputs: IMAGE,
      outputs: ['y'],
      initializers: { side: f32(64) },
    });
    return expectEstimateHolds(bytes, { x: [1, 3, 200, 300] }, [
      ones(1, 3, 200, 300),
      ones(1, 3, 200, 200),
      ones(1, 3, 1, 1),
    ]);
  });

  test('a Squeeze that drops whichever axes are 1', () => {
    const nodes = [
      node('Squeeze', 'x', 'squeezed'),
      node('Concat', ['squeezed', 'squeezed'], 'y', { axis: 0 }),
    ];
    const bytes = model({ nodes, inputs: IMAGE, outputs: ['y'] });
    return expectEstimateHolds(bytes, { x: [1, 3, 100, 100] }, [ones(1, 3, 100, 100), ones(1, 3, 1, 100)]);
  });
});

test("a branch's view keeps its parent alive", async () => {
  const copies = ['a', 'b', 'c'];
  const choose = (name) =>
    node('If', 'isPositive', name, {
      then_branch: branch(
        `${name} row`,
        node('MatMul', ['x', `${name} w`], `${name} all`),
        node('Slice', [`${name} all`, 'zero', 'one', 'zero'], `${name} row`),
      ),
      else_branch: branch(`${name} same`, node('Identity', 'row', `${name} same`)),
    });
  const bytes = model({
    nodes: [
      node('ReduceMax', 'x', 'most', { keepdims: 0 }),
      node('Greater', ['most', 'nought'], 'isPositive'),
      ...copies.map(choose),
      node('Concat', copies, 'y', { axis: 0 }),
    ],
    inputs: { x: ['float32', [1024, 16]] },
    outputs: ['y'],
    initializers: {
      ...Object.fromEntries(copies.map((name, index) => [`${name} w`, f32(index, [16, 512])])),
      ...{ nought: f32(0), row: f32(0, [1, 512]), zero: i64([0]), one: i64([1]) },
    },
  });
  await expectEstimateHolds(bytes, {}, [ones(1024, 16), { x: f32(-1, [1024, 16]) }]);

  const run = async (runtime) => (await runtime.load(bytes)).run(ones(1024, 16));
  const error = await failure(async () => run(await createRuntime({ heapBytes: 2 * MIB })), 'OUT_OF_MEMORY');
  expect([error.exact, await fitsIn(error.neededBytes, run)]).toEqual([true, true]);
});

describe('a size that data decides', () => {
  const LIST = { x: ['float32', ['n']] };
  const widened = (...nodes) =>
    model({
      nodes: [
        ...nodes,
        node('Cast', 'found', 'real', { to: typeCode('float32') }),
        node('Concat', ['real', 'real'], 'y', { axis: 0 }),
      ],
      inputs: LIST,
      outputs: ['y'],
      initializers: { nought: f32(0) },
    });
  const distinct = { x: f32((index) => index + 1, [20_000]) };

  test.each([
    ['NonZero', [node('NonZero', 'x', 'found')]],
    ['Unique', [node('Unique', 'x', 'found')]],
    ['Compress', [node('Greater', ['x', 'nought'], 'keeps'), node('Compress', ['x', 'keeps'], 'found')]],
  ])('has its natural bound after %s', (_, nodes) =>
    expectEstimateHolds(widened(...nodes), { x: [20_000] }, [distinct, { x: f32(0, [20_000]) }], 'upper'),
  );

  test('has its natural bound after NonMaxSuppression', () => {
    const bytes = model({
      nodes: [node('NonMaxSuppression', ['boxes', 'scores', 'limit'], 'y')],
      inputs: { boxes: ['float32', [1, 'n', 4]], scores: ['float32', [1, 8, 'n']] },
      outputs: ['y'],
      initializers: { limit: i64([1 << 20]) },
    });
    const apart = f32((index) => 2 * (index >> 2) + (index % 4 > 1 ? 1 : 0), [1, 500, 4]);
    return expectEstimateHolds(bytes, { n: 500 }, [{ boxes: apart, scores: f32(1, [1, 8, 500]) }], 'upper');
  });

  test('has its natural bound in a Loop that may end before its trip count', () => {
    const body = {
      nodes: [node('Concat', ['carried', 'x'], 'longer', { axis: 0 }), node('Identity', 'goesOn', 'more')],
      inputs: ['trip', 'going', 'carried'],
      outputs: ['more', 'longer'],
    };
    const bytes = model({
      nodes: [node('Loop', ['trips', 'yes', 'x'], 'y', { body })],
      inputs: { ...LIST, goesOn: ['bool', []] },
      outputs: ['y'],
      initializers: { trips: i64(20), yes: bool(true) },
    });
    const feeds = [true, false].map((goesOn) => ({ ...ones(5000), goesOn: bool(goesOn) }));
    return expectEstimateHolds(bytes, { x: [5000] }, feeds, 'upper');
  });

  // Like a speech model's: 64 samples for each of as many frames as its input adds up to.
  const synthesiser = model({
    nodes: [
      node('ReduceSum', 'x', 'sum'),
      node('Cast', 'sum', 'frames', { to: typeCode('int64') }),
      node('Concat', ['one', 'channels', 'frames'], 'shape', { axis: 0 }),
      node('ConstantOfShape', 'shape', 'features', {}, { name: 'frames' }),
      node('ConvTranspose', ['features', 'w'], 'audio', { strides: [64] }),
    ],
    inputs: LIST,
    outputs: { audio: ['float32', [1, 1, 'samples']] },
    initializers: { one: i64([1]), channels: i64([32]), w: f32(1, [32, 1, 64]) },
  });

  test('is a lower bound where nothing bounds it, and only its cause is named', async () => {
    const estimate = await estimateMemory(synthesiser, { maxShapes: { x: [10] } });
    expect(estimate).toMatchObject({ bound: 'lower', exact: false, unbounded: ['frames'] });
  });

  test.each([{ audio: [1, 1, 640_000] }, { samples: 640_000 }])('is bounded by an output: %j', (limit) =>
    expectEstimateHolds(synthesiser, { x: [10], ...limit }, [{ x: f32(1000, [10]) }, ones(3)], 'upper'),
  );

  test('that is known when the heap fills makes neededBytes enough', async () => {
    const run = async (runtime) => (await runtime.load(synthesiser)).run({ x: f32(2, [10_000]) });
    const error = await failure(async () => run(await createRuntime({ heapBytes: MIB })), 'OUT_OF_MEMORY');
    expect([error.exact, await fitsIn(error.neededBytes, run)]).toEqual([true, true]);
    expect(await fitsIn(error.neededBytes - MIB / 4, run)).toBe(false);
  });
});

describe('names in maxShapes', () => {
  const bytes = model({
    nodes: [node('Add', ['ids', 'mask'], 'y')],
    inputs: { ids: ['float32', ['batch', 'length']], mask: ['float32', ['batch', 'length']] },
    outputs: { y: ['float32', ['batch', 'length']] },
  });
  const estimate = (maxShapes) => estimateMemory(bytes, { maxShapes });

  test.each([{ batch: 8, length: 512 }, { ids: [8, 512] }, { ids: [8, 512], batch: 8 }])(
    '%j gives both inputs their dims',
    async (maxShapes) => {
      expect(await estimate(maxShapes)).toMatchObject({ bound: 'exact', runBytes: 2 * 8 * 512 * 4 });
    },
  );

  test('leave a lower bound where one is missing', async () => {
    expect(await estimate({ length: 512 })).toMatchObject({
      bound: 'lower',
      unbounded: ['ids', 'mask'],
      runBytes: 2 * 512 * 4,
    });
  });

  test.each([
    [{ lenght: 512 }, /'lenght'.*'batch', 'length'/],
    [{ length: -1 }, /'length'/],
    [{ length: 1.5 }, /'length'/],
    [{ y: [8] }, /'y' has 2 dimensions/],
  ])('%j is refused', (maxShapes, message) => failure(() => estimate(maxShapes), 'INVALID_INPUT', message));
});

test('a run whose shapes cannot fit is refused before it computes', async () => {
  // Computing the first step would fail, since its index is out of range.
  const bytes = model({
    nodes: [node('Gather', ['table', 'index'], 'row'), node('Add', ['row', 'x'], 'y')],
    inputs: { index: ['int64', []], x: ['float32', ['n', 1]] },
    outputs: ['y'],
    initializers: { table: f32(1, [2, 1024]) },
  });
  const session = await loadSession(bytes, { heapBytes: 2 * MIB });
  await failure(() => session.run({ index: i64(2), ...ones(4, 1) }), 'INVALID_INPUT', /out of range/);
  await failure(() => session.run({ index: i64(2), ...ones(4096, 1) }), 'OUT_OF_MEMORY');
  session.dispose();
});
