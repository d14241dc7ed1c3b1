// Gives an operator inputs that are not contiguous.
import { node } from './builder.js';
import { expectMatchesReference } from './differential.js';
import { i64 } from './tensors.js';

/**
 * Compares one node whose inputs each come through a random Transpose, and sometimes through a Slice that skips
 * every other element. An input is `{ type, dims, ...options of rng.tensor }`, or a tensor, which is a constant.
 */
export async function expectStridedNodeMatches(rng, op, inputs, attributes = {}, options = {}) {
  const nodes = [];
  const feeds = {};
  const initializers = { zero: i64([0]), end: i64([2 ** 30]), last: i64([-1]), two: i64([2]) };
  inputs.forEach((input, index) => {
    const name = `x${index}`;
    if (input.data) return void (initializers[name] = input);
    const order = rng.shuffle(input.dims.map((_, axis) => axis));
    const dims = order.map((axis) => input.dims[axis]);
    if (dims.length === 0) return void (feeds[name] = rng.tensor(input.type, dims, input));
    const hasGaps = rng.bool(0.25);
    if (hasGaps) {
      dims[dims.length - 1] *= 2;
      nodes.push(node('Slice', [`stored${index}`, 'zero', 'end', 'last', 'two'], `sliced${index}`));
    }
    feeds[`stored${index}`] = rng.tensor(input.type, dims, input);
    const perm = order.map((_, axis) => order.indexOf(axis));
    nodes.push(node('Transpose', `${hasGaps ? 'sliced' : 'stored'}${index}`, name, { perm }));
  });
  const names = inputs.map((_, index) => `x${index}`);
  nodes.push(node(op, names, 'y', attributes));
  try {
    await expectMatchesReference(
      { opset: options.opset, nodes, initializers, outputs: ['y'] },
      feeds,
      options,
    );
  } catch (error) {
    const shapes = inputs.map(({ type, dims }) => `${type}[${dims}]`).join(', ');
    throw new Error(`${op}(${shapes}) ${JSON.stringify(attributes)}\n${error.message}`, { cause: error });
  }
}
