// One-node tests whose inputs reach the node as views: sliced, transposed or broadcast.
import { node } from './builder.js';
import { expectMatchesReference, oneNode, weight } from './differential.js';
import { i64 } from './tensors.js';

/** A constant list, or scalar, of int64. */
export const ints = (values, dims) => weight(i64(values, dims));

/** Stands for a random input of these dims that lies in memory in some random way. */
export function strided(rng, dims, type = 'float32', range = {}) {
  const order = rng.bool(0.7) ? rng.shuffle([...dims.keys()]) : [...dims.keys()];
  const axes = order.map((axis) => {
    const size = rng.bool(0.1) ? Math.min(dims[axis], 1) : dims[axis];
    const [start, step] = rng.bool(0.25) ? [rng.int(0, 2), rng.int(1, 2)] : [0, 1];
    return { start, step, end: start + size * step };
  });
  const list = (key) => axes.map((axis) => axis[key]);
  const perm = dims.map((_, axis) => order.indexOf(axis));
  const stored = rng.tensor(type, list('end'), range);
  if (dims.length === 0) return stored;
  const constants = [list('start'), list('end'), [...dims.keys()], list('step'), dims];
  return { ...stored, view: { perm, constants: constants.map((values) => i64(values)) } };
}

/** `expectNodeMatches` for inputs of which some come from `strided`. It needs opset 10 or later. */
export async function expectMatchesOnViews(op, inputs, attributes = {}, options = {}) {
  const { description, feeds } = oneNode(op, inputs, attributes, options);
  inputs.forEach((input, index) => {
    if (!input?.view) return;
    const name = (part) => `x${index}_${part}`;
    input.view.constants.forEach((constant, part) => (description.initializers[name(part)] = constant));
    description.nodes.at(-1).input[index] = name('view');
    description.nodes.unshift(
      node('Slice', [`x${index}`, ...[0, 1, 2, 3].map(name)], name('sliced')),
      node('Transpose', name('sliced'), name('turned'), { perm: input.view.perm }),
      node('Expand', [name('turned'), name(4)], name('view')),
    );
  });
  try {
    return await expectMatchesReference(description, feeds, { rtol: 0, atol: 0, ...options });
  } catch (error) {
    const describe = (input) => input && `${input.type}[${input.view?.constants[4].data ?? input.dims}]`;
    const operands = inputs.map((input) => (input?.isWeight ? `{${input.data}}` : describe(input)));
    throw new Error(`${op}(${operands.join(', ')}) ${JSON.stringify(attributes)}\n${error.message}`, {
      cause: error,
    });
  }
}
