// What a model may ask for, and what happens past that.
import { createRuntime, estimateMemory } from 'plateau-onnx';
import {
  bool,
  expectFails,
  expectMatchesReference,
  f32,
  i64,
  model,
  node,
  ref,
  withSessions,
} from '../support/index.js';

const x = f32([1, -2, 3]);

function nestedIfs(depth) {
  let graph = { nodes: [node('Neg', 'x', 'y0')], outputs: { y0: 'float32' } };
  for (let level = 1; level <= depth; level++) {
    const other = { nodes: [node('Abs', 'x', `other${level}`)], outputs: { [`other${level}`]: 'float32' } };
    graph = {
      nodes: [node('If', 'c', `y${level}`, { then_branch: graph, else_branch: other })],
      outputs: { [`y${level}`]: 'float32' },
    };
  }
  return graph;
}

/** Functions f0, f1... of which each calls the next `calls` times. */
function callTree(depth, calls) {
  const functions = Array.from({ length: depth }, (_, level) => ({
    name: `local.f${level}`,
    inputs: ['v0'],
    outputs: [`v${calls}`],
    nodes: Array.from({ length: calls }, (_, call) =>
      node(level + 1 < depth ? `local.f${level + 1}` : 'Neg', `v${call}`, `v${call + 1}`),
    ),
  }));
  return { functions, nodes: [node('local.f0', 'x', 'y')], inputs: { x }, outputs: { y: 'float32' } };
}

test('rank 10 runs and rank 11 is past the limit', async () => {
  const reshape = (rank) => ({
    nodes: [node('Reshape', ['x', 'shape'], 'y')],
    initializers: { shape: i64([...Array(rank - 1).fill(1), 3]) },
    outputs: 'y',
  });
  await expectMatchesReference(reshape(10), { x });
  await expectFails(reshape(11), { x }, 'LIMIT', /rank 11/);
});

test('subgraphs nest 32 deep and no deeper', async () => {
  const feeds = { x, c: bool(true) };
  await withSessions(model({ ...nestedIfs(32), inputs: feeds }), (session) => {
    expect([...session.run(feeds).y32.data]).toEqual([-1, 2, -3]);
    expect(session.estimate({}).exact).toBe(true);
  });
  await expectFails(model({ ...nestedIfs(33), inputs: feeds }), feeds, 'LIMIT', /32/);
});

test('functions nest 32 deep, and one that calls itself is past the limit', async () => {
  await expectMatchesReference(callTree(32, 1), { x }, { expected: { y: f32([-1, 2, -3]) } });
  const recursive = callTree(1, 1);
  recursive.functions[0].nodes = [node('local.f0', 'v0', 'v1')];
  await expectFails(model(recursive), { x }, 'LIMIT', /calls itself/);
});

/** Few calls, but each uses a graph of 2,000 nodes that the main graph hands down as an attribute. */
function handedDownGraph() {
  const tree = callTree(10, 2);
  const branch = ref('branch', 'GRAPH');
  for (const [level, each] of tree.functions.entries()) {
    each.attributes = ['branch'];
    each.nodes = [0, 1].map((call) =>
      level < 9
        ? node(`local.f${level + 1}`, `v${call}`, `v${call + 1}`, { branch })
        : node('If', `v${call}`, `v${call + 1}`, { then_branch: branch, else_branch: branch }),
    );
  }
  const nodes = Array.from({ length: 2000 }, (_, index) => node('Neg', 'x', `n${index}`));
  return { ...tree, nodes: [node('local.f0', 'x', 'y', { branch: { nodes, outputs: { n0: 'float32' } } })] };
}

test.each([
  ['calls', callTree(30, 2)],
  ['a graph in an attribute', handedDownGraph()],
])('functions that multiply %s past the limit are refused before they fill a heap', async (_, graph) => {
  const runtime = await createRuntime({ heapBytes: 1 << 20 });
  await expect(runtime.load(model(graph))).rejects.toMatchObject({
    code: 'LIMIT',
    message: expect.stringMatching(/1000000 nodes/),
  });
  runtime.dispose();
});

test('an endless Loop stops at a trip limit that the caller sets', async () => {
  const body = {
    inputs: { i: ['int64', []], go: ['bool', []], v: 'float32' },
    nodes: [node('Identity', 'go', 'more'), node('Neg', 'v', 'next')],
    outputs: { more: 'bool', next: 'float32' },
  };
  const loop = (trips) => ({ nodes: [node('Loop', [trips, 'c', 'x'], 'y', { body })], outputs: 'y' });
  const c = bool(true);
  const load = { maxLoopTrips: 100 };
  await expectFails(loop(''), { x, c }, 'LIMIT', /1000000 trips.*maxLoopTrips/);
  await expectFails(loop('n'), { x, c, n: i64(101) }, 'LIMIT', /100 trips/, { load });
  await expectMatchesReference(loop('n'), { x, c, n: i64(100) }, { load });
});

describe('folding has a budget', () => {
  test('a huge constant that a small file describes is not made at load', async () => {
    const bytes = model({
      nodes: [node('ConstantOfShape', 'shape', 'big'), node('MatMul', ['big', 'big'], 'y')],
      initializers: { shape: i64([20_000, 20_000]) },
      outputs: 'y',
    });
    await withSessions(bytes, (session) => {
      expect(session.estimate({}).weightBytes).toBeLessThan(1 << 20);
      expect(() => session.run({})).toThrow(expect.objectContaining({ code: 'OUT_OF_MEMORY' }));
    });
  });

  test('nor is one that doubles at every node', async () => {
    const nodes = Array.from({ length: 28 }, (_, i) =>
      node('Concat', [`v${i}`, `v${i}`], `v${i + 1}`, { axis: 0 }),
    );
    const estimate = await estimateMemory(model({ nodes, initializers: { v0: f32([1]) }, outputs: 'v28' }));
    expect(estimate.weightBytes).toBeLessThan(8 << 20);
  });
});

test.each([
  ['a chain', (i) => node(i % 2 ? 'Neg' : 'Softmax', `v${i}`, `v${i + 1}`)],
  ['a chain over one weight', (i) => node('Add', [`v${i}`, 'w'], `v${i + 1}`)],
])('%s of 30,000 nodes, written backwards, loads and runs', async (_, nodeAt) => {
  const count = 30_000;
  const nodes = Array.from({ length: count }, (_, i) => nodeAt(count - 1 - i));
  const bytes = model({ nodes, inputs: { v0: x }, initializers: { w: f32([1]) }, outputs: `v${count}` });
  await withSessions(bytes, (session) => expect(session.run({ v0: x })[`v${count}`].dims).toEqual([3]));
});
