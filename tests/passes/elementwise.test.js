import {
  expectMatchesReference,
  f32,
  i64,
  model,
  node,
  random,
  tensor,
  typeCode,
  withSessions,
} from '../support/index.js';

const rng = random(15);

/** An expression is `[op, ...operands]` with optional attributes last, an input's name, a tensor or a number. */
function graphOf(expression, { type = 'float32', constantDims = [] } = {}) {
  const nodes = [];
  const initializers = {};
  const names = new Map();
  const build = (part) => {
    if (typeof part === 'string') return part;
    if (names.has(part)) return names.get(part);
    const name = `v${names.size}`;
    names.set(part, name);
    if (Array.isArray(part)) {
      const [op, ...operands] = part;
      const attributes =
        Object.getPrototypeOf(part.at(-1)) === Object.prototype && !part.at(-1).data ? operands.pop() : {};
      nodes.push(node(op, operands.map(build), name, attributes));
    } else {
      initializers[name] = part.data ? part : tensor(type, part, constantDims);
    }
    return name;
  };
  return { nodes, initializers, outputs: [build(expression)] };
}

/** Checks the result against onnxruntime, and returns the operators that ran. */
async function stepsOf(expression, feeds, options = {}) {
  const graph = graphOf(expression, options);
  const results = await expectMatchesReference(graph, feeds, options);
  const declare = (tensors) =>
    Object.fromEntries(Object.entries(tensors).map(([name, { type, dims }]) => [name, [type, dims]]));
  const bytes = model({ ...graph, inputs: declare(feeds), outputs: declare(results) });
  return withSessions(bytes, (session) => session.profile(feeds).map(({ op }) => op));
}

const CHAIN = 'plateau.Elementwise';
const relu6 = (value) => ['Clip', value, tensor('float32', 0), tensor('float32', 6)];
const erfGate = ['Add', ['Erf', ['Div', 'x', Math.SQRT2]], 1];
const tanhGate = (cube) => ['Add', 1, ['Tanh', ['Mul', 0.7978845608, ['Add', 'x', ['Mul', 0.044715, cube]]]]];
const x = rng.f32([2, 3, 50], { min: -7, max: 7 });

describe('activations that are spelled out', () => {
  test.each([
    ['Gelu', ['Mul', ['Mul', 'x', erfGate], 0.5]],
    ['Gelu', ['Mul', ['Mul', 'x', 0.5], erfGate]],
    ['Gelu', ['Mul', 'x', ['Mul', 0.5, erfGate]]],
    ['Gelu', ['Mul', 'x', ['Add', 0.5, ['Mul', 0.5, ['Erf', ['Mul', 'x', Math.SQRT1_2]]]]]],
    ['Gelu', ['Mul', ['Mul', 0.5, 'x'], tanhGate(['Pow', 'x', 3])]],
    ['Gelu', ['Mul', 'x', ['Mul', 0.5, tanhGate(['Mul', 'x', ['Mul', 'x', 'x']])]]],
    ['Swish', ['Mul', 'x', ['Sigmoid', 'x']]],
    ['Swish', ['Mul', ['Sigmoid', ['Mul', 'x', 1.702]], 'x']],
    ['HardSwish', ['Div', ['Mul', 'x', relu6(['Add', 'x', 3])], 6]],
    ['HardSwish', ['Mul', 'x', ['Mul', relu6(['Add', 'x', 3]), 0.166667]]],
    ['HardSwish', ['Mul', 'x', ['HardSigmoid', 'x', { alpha: 1 / 6 }]]],
    ['HardSigmoid', ['Div', relu6(['Add', 'x', 3]), 6]],
    ['HardSigmoid', ['Clip', ['Add', ['Mul', 'x', 0.2], 0.5], 0, 1]],
  ])('%s, form %#', async (op, expression) => {
    expect(await stepsOf(expression, { x })).toEqual([op]);
  });

  test('with constants of one element', async () => {
    const expression = ['Div', ['Mul', 'x', relu6(['Add', 'x', 3])], 6];
    expect(await stepsOf(expression, { x }, { constantDims: [1] })).toEqual(['HardSwish']);
    expect(await stepsOf(expression, { x }, { constantDims: [1, 1, 1, 1] })).toEqual([CHAIN]);
  });

  test.each([
    [['Mul', ['Mul', 'x', erfGate], 0.501]],
    [['Mul', ['Mul', 'y', erfGate], 0.5]],
    [['Mul', 'x', ['Sigmoid', ['Add', 'x', 1]]]],
    [['Mul', 'x', ['HardSigmoid', 'x']]],
    [['Div', ['Mul', 'x', relu6(['Add', 'x', 2])], 6]],
    [['Div', relu6(['Sub', 3, 'x']), -6]],
  ])('near miss %# keeps its meaning', async (expression) => {
    expect(await stepsOf(expression, { x, y: rng.f32([50]) })).toEqual([CHAIN]);
  });
});

describe('chains', () => {
  test('run as one step at any broadcast', async () => {
    const gate = ['Sqrt', ['Add', ['Pow', 'b', 2], 0.5]];
    const expression = ['Relu', ['Sub', ['Div', ['Mul', 'a', ['Tanh', 'c']], gate], 'a']];
    for (let round = 0; round < 25; round++) {
      const dims = rng.dims(rng.int(0, 4), round % 8 ? 2 : 0, 13);
      const [a, b, c] = rng
        .shuffle([dims, rng.broadcastable(dims), rng.broadcastable(dims)])
        .map((own) => rng.f32(own));
      expect(await stepsOf(expression, { a, b, c })).toEqual([CHAIN]);
    }
  });

  test('are cut when they grow long', async () => {
    let expression = 'x';
    for (let step = 0; step < 20; step++) expression = [step % 2 ? 'Add' : 'Mul', expression, rng.f32([50])];
    expect(await stepsOf(expression, { x })).toEqual([CHAIN, CHAIN, CHAIN]);
  });

  test('compute a shared value once', async () => {
    const shared = ['Exp', 'x'];
    expect(await stepsOf(['Mul', ['Neg', shared], ['Sqrt', shared]], { x })).toEqual(['Exp', CHAIN]);
  });
});

test('nodes that do nothing are dropped', async () => {
  const expression = ['Exp', ['Dropout', ['Cast', ['Mul', 'x', 1], { to: typeCode('float32') }]]];
  expect(await stepsOf(expression, { x })).toEqual(['Exp']);
});

describe('float16', () => {
  const half = { x: rng.tensor('float16', [4, 30], { min: -3, max: 3 }) };
  const options = { type: 'float16' };

  test('is widened once, across operators that only move elements', async () => {
    const moved = ['Transpose', ['Reshape', ['Exp', 'x'], i64([30, 4])]];
    const steps = await stepsOf(['Sqrt', ['Concat', moved, ['Abs', 'x'], { axis: 0 }]], half, options);
    expect(steps.filter((op) => op === 'Cast')).toHaveLength(2);
  });

  test('constants still make a Gelu', async () => {
    const expression = ['Mul', ['Mul', 'x', erfGate], 0.5];
    expect(await stepsOf(expression, half, options)).toEqual(['Cast', 'Gelu', 'Cast']);
  });

  test("the file's own cast still rounds", () => {
    const rounded = ['Floor', ['Cast', 'x', { to: typeCode('float16') }]];
    const graph = graphOf(['Cast', rounded, { to: typeCode('float32') }]);
    const expected = { [graph.outputs[0]]: f32([1, Infinity, 2048]) };
    return expectMatchesReference(graph, { x: f32([0.9999, 70000, 2049]) }, { expected });
  });
});
