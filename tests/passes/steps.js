// Runs small graphs, to see both their results and which steps the passes left.
import {
  expectMatchesReference,
  i64,
  mapValues,
  model,
  node,
  tensor,
  withSessions,
} from '../support/index.js';

export const CHAIN = 'plateau.Elementwise';

/** An expression is `[op, ...operands]` with optional attributes last, an input's name, a tensor or a number. */
export function graphOf(expression, { type = 'float32', constantDims = [], opset } = {}) {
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
  return { opset, nodes, initializers, outputs: [build(expression)] };
}

/** Checks the result against onnxruntime, and returns the operators that ran. */
export async function stepsOfExpression(expression, feeds, options = {}) {
  const graph = graphOf(expression, options);
  const results = await expectMatchesReference(graph, feeds, options);
  const declare = (tensors) =>
    Object.fromEntries(Object.entries(tensors).map(([name, { type, dims }]) => [name, [type, dims]]));
  const bytes = model({ ...graph, inputs: declare(feeds), outputs: declare(results) });
  return withSessions(bytes, (session) => session.profile(feeds).map(({ op }) => op));
}

/** A size that the graph takes from a tensor's shape, as a vector, in the words of PyTorch's older exporter. */
export const dimension = (of, axis) => ['Unsqueeze', ['Gather', ['Shape', of], i64(axis)], i64([0])];
/** Joins sizes, which are numbers or expressions. */
export const sizes = (...list) => [
  'Concat',
  ...list.map((size) => (typeof size === 'number' ? i64([size]) : size)),
  { axis: 0 },
];

const declared = (feeds) => mapValues(feeds, ({ type, dims }) => [type, dims.map(() => null)]);
export const bytesOf = (graph, feeds) =>
  model({
    inputs: declared(feeds),
    ...graph,
    outputs: Object.fromEntries((graph.outputs ?? ['y']).map((name) => [name, 'float32'])),
  });

/** Compares the results with onnxruntime's, and returns the operators that ran. */
export async function stepsOf(graph, feeds, options) {
  const bytes = bytesOf(graph, feeds);
  await expectMatchesReference(bytes, feeds, options);
  return withSessions(bytes, (session) => session.profile(feeds).map(({ op }) => op.replace('plateau.', '')));
}
