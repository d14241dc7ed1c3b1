// The forms that ONNX files take.
import {
  expectFails,
  expectMatchesReference,
  f32,
  float,
  floats,
  i64,
  model,
  node,
  random,
  ref,
  withSessions,
} from '../support/index.js';

const rng = random(11);
const x = f32([1, -2, 3]);

describe('weights', () => {
  const types = 'float32 float64 float16 int8 uint8 int16 uint16 int32 uint32 int64 uint64 bool'.split(' ');
  test.each(types)('%s, listed or raw, small or large', async (type) => {
    for (const [typed, length] of [true, false].flatMap((form) => [0, 3, 3000].map((size) => [form, size]))) {
      const w = { ...rng.tensor(type, [length]), typed };
      const rest = rng.tensor(type, [2]);
      const nodes = [node('Concat', ['w', 'rest'], 'y', { axis: 0 })];
      const y = { type, dims: [length + 2], data: w.data.constructor.from([...w.data, ...rest.data]) };
      await expectMatchesReference(
        { nodes, initializers: { w }, outputs: 'y' },
        { rest },
        { expected: { y } },
      );
    }
  });

  test('Constant nodes of every form', () =>
    expectMatchesReference(
      {
        nodes: [
          node('Constant', [], 'tensor', { value: rng.f32([100, 3]) }),
          node('Constant', [], 'real', { value_float: float(2) }),
          node('Constant', [], 'reals', { value_floats: floats([1, 2, 3]) }),
          node('Constant', [], 'index', { value_int: 1 }),
          node('Constant', [], 'indices', { value_ints: [2, 0] }),
          node('Sum', ['x', 'tensor', 'real', 'reals'], 'sum'),
          node('Gather', ['sum', 'index'], 'row'),
          node('Gather', ['row', 'indices'], 'y'),
        ],
        outputs: ['y', 'tensor'],
      },
      { x },
    ));

  test('those that an old file lists as inputs are not inputs', () => {
    const w = f32([2, 2, 2]);
    const nodes = [node('Mul', ['x', 'w'], 'y')];
    const bytes = model({
      irVersion: 3,
      opset: 8,
      nodes,
      inputs: { x, w },
      initializers: { w },
      outputs: 'y',
    });
    return withSessions(bytes, (session) => {
      expect(session.inputs.map(({ name }) => name)).toEqual(['x']);
      expect([...session.run({ x }).y.data]).toEqual([2, -4, 6]);
    });
  });

  test('one that a size depends on is read only when the weights load', () => {
    const w = f32((index) => index % 3, [500]);
    return expectMatchesReference(
      { nodes: [node('NonZero', 'w', 'y')], initializers: { w }, outputs: 'y' },
      {},
    );
  });

  test('one with too little data is named', () =>
    expectFails(
      {
        nodes: [node('Add', ['x', 'w'], 'y')],
        initializers: { w: { ...f32([1, 2]), dims: [3] } },
        outputs: 'y',
      },
      { x },
      'INVALID_MODEL',
      /'w'.*12 bytes/,
    ));

  test('one that two subgraphs pack is held once', async () => {
    const branch = (name) => ({ nodes: [node('MatMul', ['x', 'w'], name)], outputs: { [name]: 'float32' } });
    const w = rng.f32([256, 256]);
    const bytes = model({
      nodes: [node('If', 'c', 'y', { then_branch: branch('a'), else_branch: branch('b') })],
      inputs: { x: ['float32', [1, 256]], c: ['bool', []] },
      initializers: { w },
      outputs: 'y',
    });
    const { weightBytes } = await withSessions(bytes, (session) => session.estimate({}));
    expect(weightBytes).toBeGreaterThanOrEqual(w.data.byteLength);
    expect(weightBytes).toBeLessThan(w.data.byteLength * 1.1);
  });
});

describe('graphs', () => {
  test('nodes out of order, with a subgraph that captures a later one', () => {
    const branch = (op) => ({ nodes: [node(op, 'late', op)], outputs: { [op]: 'float32' } });
    const nodes = [
      node('Neg', 'chosen', 'y'),
      node('If', 'c', 'chosen', { then_branch: branch('Relu'), else_branch: branch('Abs') }),
      node('Add', ['x', 'x'], 'late'),
    ];
    const c = { type: 'bool', dims: [], data: Uint8Array.of(0) };
    return expectMatchesReference({ nodes, outputs: 'y' }, { x, c }, { expected: { y: f32([-2, -4, -6]) } });
  });

  test('an unused domain, dimensions of -1 and stale annotations do no harm', () => {
    const bytes = model({
      opset: { '': 13, 'com.example': 3 },
      nodes: [node('Neg', 'x', 'middle'), node('Abs', 'middle', 'y')],
      inputs: { x: ['float32', [-1]] },
      valueInfo: { middle: ['int32', [7, 7]] },
      outputs: { y: ['float32', [9]] },
    });
    return expectMatchesReference(bytes, { x }, { expected: { y: f32([1, 2, 3]) } });
  });

  test('a declared scalar may be given as a list of one', () => {
    const bytes = model({ nodes: [node('Neg', 'x', 'y')], inputs: { x: ['float32', []] }, outputs: 'y' });
    return expectMatchesReference(bytes, { x: f32([2]) }, { expected: { y: f32(-2) } });
  });

  test('an output may be an input, a weight, or another output', () =>
    expectMatchesReference(
      {
        nodes: [node('Neg', 'x', 'a'), node('Identity', 'a', 'b')],
        initializers: { w: i64([4]) },
        outputs: ['x', 'w', 'a', 'b'],
      },
      { x },
      { expected: { x, w: i64([4]), a: f32([-1, 2, -3]), b: f32([-1, 2, -3]) } },
    ));

  test.each([
    ['a cycle', [node('Add', ['x', 'b'], 'y'), node('Neg', 'y', 'b')], /cycle/],
    ['an undefined value', [node('Add', ['x', 'nowhere'], 'y')], /'nowhere'/],
    ['a value made twice', [node('Neg', 'x', 'y'), node('Abs', 'x', 'y')], /'y' is defined twice/],
    ['a missing input', [node('Add', 'x', 'y')], /input 1 is missing/],
  ])('%s is an invalid model', (_, nodes, message) =>
    expectFails({ nodes, outputs: 'y' }, { x }, 'INVALID_MODEL', message),
  );

  test("a file cannot name the runtime's own operators", () =>
    expectFails(
      { nodes: [node('plateau.Conv', 'x', 'y')], outputs: 'y' },
      { x },
      'UNSUPPORTED',
      /plateau\.Conv/,
    ));
});

describe('functions', () => {
  const leaky = {
    name: 'local.Leaky',
    inputs: ['a'],
    outputs: ['b'],
    defaults: { slope: float(0.5) },
    nodes: [node('LeakyRelu', 'a', 'b', { alpha: ref('slope', 'FLOAT') })],
  };
  const twice = {
    name: 'local.Twice',
    inputs: ['a'],
    outputs: ['b'],
    attributes: ['outer'],
    nodes: [node('local.Leaky', 'a', 'x', { slope: ref('outer', 'FLOAT') }), node('local.Leaky', 'x', 'b')],
  };

  test('nest, pass attributes on, and fall back on defaults', () =>
    expectMatchesReference(
      {
        functions: [leaky, twice],
        nodes: [
          node('local.Twice', 'x', 'given', { outer: float(0.25) }),
          node('local.Twice', 'x', 'omitted'),
        ],
        outputs: ['given', 'omitted'],
      },
      { x },
      { expected: { given: f32([1, -0.25, 3]), omitted: f32([1, -0.5, 3]) } },
    ));

  test('may leave an optional input out', () =>
    expectMatchesReference(
      {
        functions: [
          {
            name: 'local.Cap',
            inputs: ['a', 'low', 'high'],
            outputs: ['b'],
            nodes: [node('Clip', ['a', 'low', 'high'], 'b')],
          },
        ],
        nodes: [node('local.Cap', ['x', '', 'two'], 'y')],
        initializers: { two: f32(2) },
        outputs: 'y',
      },
      { x },
      { expected: { y: f32([1, -2, 2]) } },
    ));
});

test('an input that is declared with no dims takes any shape', () =>
  expectMatchesReference(
    {
      inputs: { x: ['float32', []] },
      nodes: [node('Shape', 'x', 'dims'), node('Mul', ['x', 'x'], 'y')],
      outputs: ['dims', 'y'],
    },
    [{ x: f32(2) }, { x: f32([1, 2, 3, 4, 5, 6], [2, 3]) }],
  ));
