import { expectMatchesReference, node } from '../../support/index.js';

/** Runs `op` on a transposed view of x, whose shape is `dims`. */
export function expectMatchesOnView(rng, op, dims, perm, parameters, attributes, opset) {
  const stored = [];
  perm.forEach((axis, position) => (stored[axis] = dims[position]));
  const nodes = [
    node('Transpose', 'x', 'view', { perm }),
    node(op, ['view', ...Object.keys(parameters)], 'y', attributes),
  ];
  return expectMatchesReference(
    { opset, nodes, initializers: parameters, outputs: ['y'] },
    { x: rng.f32(stored, { min: -2, max: 5 }) },
  );
}
