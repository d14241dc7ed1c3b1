import { estimateMemory, loadSession } from 'plateau-onnx';
import {
  bool,
  expectClose,
  f32,
  i64,
  model,
  node,
  random,
  runReference,
  tensor,
  typeCode,
} from '../support/index.js';

const [ROWS, WIDTH, SCORES] = [256, 32, 1000];
const rng = random(3);
const FLOAT = { to: typeCode('float32') };
const initializers = {
  w: rng.f32([WIDTH, SCORES]),
  tied: rng.f32([SCORES, WIDTH]),
  bias: rng.f32([SCORES]),
  cap: f32(3),
  codes: rng.tensor('int8', [WIDTH, SCORES], { min: -60, max: 60 }),
  scale: f32(0.01),
  zero: tensor('int8', 0),
  nibbles: rng.tensor('uint8', [SCORES, 1, WIDTH / 2]),
  scales: rng.f32([SCORES]),
};
const branch = (name) => ({ nodes: [node('MatMul', ['x', 'w'], name)], outputs: { [name]: 'float32' } });

function describeHead(nodes, { outputs = ['y'], weights } = {}) {
  return model({
    inputs: { x: ['float32', ['batch', 'rows', WIDTH]], flag: ['bool', [1]] },
    nodes,
    initializers: { ...initializers, ...weights },
    outputs: Object.fromEntries(outputs.map((name) => [name, ['float32', ['batch', 'rows', SCORES]]])),
  });
}

const feeds = { x: rng.f32([2, ROWS, WIDTH]), flag: bool([true]) };
const OPTIONS = { maxShapes: feeds, lastPosition: ['y'] };
const lastRows = ({ data }) =>
  f32(
    [1, 2].flatMap((item) => [...data.subarray((item * ROWS - 1) * SCORES, item * ROWS * SCORES)]),
    [2, 1, SCORES],
  );

async function expectLastRows(bytes) {
  const { y, ...others } = await runReference(bytes, feeds);
  const session = await loadSession(bytes, OPTIONS);
  const outputs = session.run(feeds);
  session.dispose();
  expect(session.outputs[0].dims).toEqual(['batch', 1, SCORES]);
  expectClose(outputs.y, lastRows(y));
  for (const [name, expected] of Object.entries(others)) expectClose(outputs[name], expected);
}

test.each([
  ['a product', [node('MatMul', ['x', 'w'], 'y')]],
  ['a tied weight', [node('Transpose', 'tied', 't'), node('MatMul', ['x', 't'], 'y')]],
  [
    'a bias and a soft cap',
    [
      node('MatMul', ['x', 'w'], 'p'),
      node('Add', ['bias', 'p'], 'b'),
      node('Div', ['b', 'cap'], 'd'),
      node('Tanh', 'd', 't'),
      node('Mul', ['t', 'cap'], 'y'),
    ],
  ],
  [
    '4-bit weights',
    [
      node('com.microsoft.MatMulNBits', ['x', 'nibbles', 'scales'], 'y', {
        K: WIDTH,
        N: SCORES,
        bits: 4,
        block_size: WIDTH,
      }),
    ],
  ],
  [
    'dequantised weights',
    [node('DequantizeLinear', ['codes', 'scale', 'zero'], 'd'), node('MatMul', ['x', 'd'], 'y')],
  ],
  [
    'dynamic quantisation',
    [
      node('DynamicQuantizeLinear', 'x', ['q', 'qScale', 'qZero']),
      node('Mul', ['qScale', 'scale'], 'both'),
      node('MatMulInteger', ['q', 'codes', 'qZero', 'zero'], 'sums'),
      node('Cast', 'sums', 'real', FLOAT),
      node('Mul', ['real', 'both'], 'y'),
    ],
  ],
  [
    'the branches of an If',
    [node('If', 'flag', 'y', { then_branch: branch('a'), else_branch: branch('b') })],
  ],
])('after %s, the other positions are never computed', async (_, nodes) => {
  const bytes = describeHead(nodes);
  await expectLastRows(bytes);
  const allPositions = 2 * ROWS * SCORES * 4;
  expect((await estimateMemory(bytes, OPTIONS)).runBytes).toBeLessThan(allPositions / 4);
});

test.each([
  [
    'a term for each row',
    [node('MatMul', ['x', 'w'], 'p'), node('Add', ['p', 'each'], 'y')],
    { weights: { each: rng.f32([ROWS, 1]) } },
  ],
  [
    'a sum over rows',
    [node('MatMul', ['x', 'w'], 'p'), node('ReduceMax', ['p', 'axes'], 'm'), node('Sub', ['p', 'm'], 'y')],
    { weights: { axes: i64([1]) } },
  ],
  ['another reader', [node('MatMul', ['x', 'w'], 'y'), node('Neg', 'y', 'z')], { outputs: ['y', 'z'] }],
  [
    'another reader of an If',
    [node('If', 'flag', 'y', { then_branch: branch('a'), else_branch: branch('b') }), node('Neg', 'y', 'z')],
    { outputs: ['y', 'z'] },
  ],
])('with %s, the result is still right', (_, nodes, options) => expectLastRows(describeHead(nodes, options)));

test.each([
  [['z'], /'z', which is no output/],
  ['y', /array of names/],
])('lastPosition: %j is refused', (lastPosition, message) =>
  expect(
    loadSession(describeHead([node('MatMul', ['x', 'w'], 'y')]), { lastPosition }),
  ).rejects.toMatchObject({
    code: 'INVALID_INPUT',
    message: expect.stringMatching(message),
  }),
);
