// What If, Loop and Scan compute, and what an estimate makes of them.
import {
  bool,
  expectFails,
  expectMatchesReference,
  f32,
  i64,
  model,
  node,
  random,
  withSessions,
} from '../support/index.js';
import { expectEstimateHolds } from './estimate-check.js';

const rng = random(12);
const loopInputs = (carried) => ({ i: ['int64', []], go: ['bool', []], ...carried });
const keepGoing = node('Identity', 'go', 'more');

test('a Loop gives its counter and condition as vectors to a body that declares them so', () => {
  const body = {
    inputs: { i: ['int64', [1]], go: ['bool', [1]] },
    nodes: [keepGoing, node('Gather', ['x', 'i'], 'row'), node('Not', 'go', 'stops')],
    outputs: { more: 'bool', row: 'float32', stops: 'bool' },
  };
  return expectMatchesReference(
    { nodes: [node('Loop', ['n', 'yes'], ['y', 'flags'], { body })], outputs: ['y', 'flags'] },
    { x: rng.f32([3, 2]), n: i64([3]), yes: bool([1]) },
  );
});

test.each([
  ['fixed', [3, 4]],
  ['open', ['rows', 4]],
])('a Loop of no trips infers the shapes of its scan outputs from %s dims', (_, dims) => {
  const body = {
    inputs: loopInputs(),
    nodes: [keepGoing, node('MatMul', ['positive', 'w'], 'wide'), node('Gather', ['x', 'i'], 'row')],
    outputs: { more: 'bool', wide: 'float32', row: ['float32', [null]] },
  };
  return expectMatchesReference(
    {
      inputs: { x: ['float32', dims], n: ['int64', []] },
      nodes: [node('Relu', 'x', 'positive'), node('Loop', ['n', ''], ['y', 'z'], { body })],
      initializers: { w: rng.f32([4, 5]) },
      outputs: ['y', 'z'],
    },
    [0, 2].map((trips) => ({ x: rng.f32([3, 4]), n: i64(trips) })),
  );
});

/** Grows `v` by one row a trip, and stacks the sum of each. */
const growing = {
  nodes: [
    node('Loop', ['n', '', 'x'], ['y', 'sums'], {
      body: {
        inputs: loopInputs({ v: 'float32' }),
        nodes: [
          keepGoing,
          node('Concat', ['v', 'x'], 'longer', { axis: 0 }),
          node('ReduceSum', 'longer', 'sum'),
        ],
        outputs: { more: 'bool', longer: 'float32', sum: ['float32', [1, 1]] },
      },
    }),
  ],
  outputs: ['y', 'sums'],
};

/** Halves `v` until its sum is small. */
const converging = {
  nodes: [
    node('Loop', ['', 'c', 'x'], ['y', 'steps'], {
      body: {
        inputs: loopInputs({ v: 'float32' }),
        nodes: [
          node('Mul', ['v', 'half'], 'next'),
          node('ReduceL1', 'next', 'size', { keepdims: 0 }),
          node('Greater', ['size', 'half'], 'more'),
          node('Transpose', 'next', 'turned'),
        ],
        outputs: { more: 'bool', next: 'float32', turned: 'float32' },
      },
    }),
  ],
  initializers: { half: f32(0.5) },
  outputs: ['y', 'steps'],
};

const branches = (first, second) => ({
  then_branch: { nodes: first, outputs: { [first.at(-1).output[0]]: 'float32' } },
  else_branch: { nodes: second, outputs: { [second.at(-1).output[0]]: 'float32' } },
});

test('a carried value may change shape, and a Loop may make no trips', () =>
  expectMatchesReference(
    growing,
    [5, 1, 0, 40].map((n) => ({ n: i64(n), x: rng.f32([2, 3]) })),
    { atol: 1e-4 },
  ));

test('a Loop that ends on data stacks as many outputs as it made trips', () =>
  expectMatchesReference(
    converging,
    [1, 1e3, 1e12].map((max) => ({ c: bool(true), x: rng.f32([2, 3], { max }) })),
  ));

test('carried values may swap, and loops nest with captures from two levels', () => {
  const inner = {
    inputs: { j: ['int64', []], on: ['bool', []], sum: 'float32' },
    nodes: [node('Identity', 'on', 'still'), node('Sum', ['sum', 'a', 'x'], 'total')],
    outputs: { still: 'bool', total: 'float32' },
  };
  const body = {
    inputs: loopInputs({ a: 'float32', b: 'float32' }),
    nodes: [keepGoing, node('Loop', ['i', '', 'b'], 'c', { body: inner }), node('Identity', 'a', 'old')],
    outputs: { more: 'bool', c: 'float32', old: 'float32' },
  };
  return expectMatchesReference(
    { nodes: [node('Loop', ['n', '', 'x', 'x'], ['p', 'q'], { body })], outputs: ['p', 'q'] },
    { n: i64(5), x: rng.f32([4]) },
  );
});

test.each([
  [{}],
  [{ scan_input_axes: [1, -1], scan_output_axes: [2] }],
  [{ scan_input_directions: [1, 0], scan_output_directions: [1], scan_output_axes: [-2] }],
])('Scan with %j', (attributes) => {
  const body = {
    inputs: { sum: 'float32', a: 'float32', b: 'float32' },
    nodes: [
      node('MatMul', ['a', 'b'], 'product'),
      node('Add', ['sum', 'product'], 'total'),
      node('Neg', 'total', 'each'),
    ],
    outputs: { total: 'float32', each: 'float32' },
  };
  return expectMatchesReference(
    {
      nodes: [node('Scan', ['start', 'p', 'q'], ['y', 'all'], { body, num_scan_inputs: 2, ...attributes })],
      outputs: ['y', 'all'],
    },
    { start: rng.f32([3, 3]), p: rng.f32([3, 3, 3]), q: rng.f32([3, 3, 3]) },
  );
});

test('a scan output that changes shape is an error that names the Loop', () => {
  const body = {
    inputs: loopInputs({ v: 'float32' }),
    nodes: [keepGoing, node('Concat', ['v', 'v'], 'longer', { axis: 0 }), node('Identity', 'longer', 'each')],
    outputs: { more: 'bool', longer: 'float32', each: 'float32' },
  };
  const nodes = [node('Loop', ['n', '', 'x'], ['y', 'all'], { body }, { name: 'doubler' })];
  return expectFails(
    { nodes, outputs: ['y', 'all'] },
    { n: i64(3), x: f32([1]) },
    'INVALID_INPUT',
    /doubler.*changes its shape/,
  );
});

describe('estimates', () => {
  const x = rng.f32([200, 500]);

  test('count the larger branch of an If', async () => {
    const choice = branches(
      [node('Neg', 'x', 'small')],
      [node('Concat', ['x', 'x', 'x'], 'large', { axis: 0 })],
    );
    const bytes = model({
      nodes: [
        node('If', 'c', 'chosen', choice),
        node('Softmax', 'chosen', 'soft'),
        node('Add', ['soft', 'chosen'], 'y'),
      ],
      inputs: { x, c: ['bool', []] },
      outputs: 'y',
    });
    await expectEstimateHolds(
      bytes,
      { x: x.dims, c: [] },
      [true, false].map((c) => ({ x, c: bool(c) })),
    );
    await withSessions(bytes, (session) => {
      expect(session.outputShapes({ x: x.dims, c: bool(false) })).toEqual({ y: [600, 500] });
      expect(session.outputShapes({ x: x.dims, c: [] }).y[0]).toBeNull();
    });
  });

  test('pass over a branch that these shapes cannot take', async () => {
    const choice = branches([node('MatMul', ['x', 'x'], 'square')], [node('Neg', 'x', 'negated')]);
    const bytes = model({
      nodes: [node('If', 'c', 'y', choice)],
      inputs: { x, c: ['bool', []] },
      outputs: 'y',
    });
    await expectEstimateHolds(bytes, { x: x.dims, c: [] }, [{ x, c: bool(false) }]);
  });

  test('follow a Loop whose trips are given', () => {
    const bytes = model({ ...growing, inputs: { n: ['int64', []], x } });
    return expectEstimateHolds(
      bytes,
      { n: i64(9), x: x.dims },
      [9, 4].map((n) => ({ n: i64(n), x })),
    );
  });

  test('cover the scan outputs of a Loop too long to follow', () => {
    const body = {
      inputs: loopInputs({ v: 'float32' }),
      nodes: [keepGoing, node('Neg', 'v', 'next'), node('Abs', 'v', 'each')],
      outputs: { more: 'bool', next: 'float32', each: 'float32' },
    };
    const feeds = { n: i64(150_000), x: rng.f32([8]) };
    const bytes = model({
      nodes: [node('Loop', ['n', '', 'x'], ['y', 'all'], { body })],
      inputs: feeds,
      outputs: ['y', 'all'],
    });
    return expectEstimateHolds(bytes, { n: feeds.n, x: [8] }, [feeds]);
  });

  test('say which Loop makes them inexact', () => {
    const bytes = model({ ...converging, inputs: { c: ['bool', []], x } });
    return withSessions(bytes, (session) => {
      expect(session.estimate({ c: bool(true) })).toMatchObject({ exact: false, unbounded: ['y'] });
      expect(session.outputShapes({ c: bool(true) })).toEqual({ y: [200, 500], steps: [null, 500, 200] });
    });
  });
});
