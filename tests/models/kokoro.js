// Kokoro magnifies rounding twice, so no two runtimes give the same samples. It takes the sine of angles above
// 10,000, and then the phase of a spectrum with many values that are zero but for rounding. To compare runtimes, the
// graph is cut at those two places, and each part starts from native onnxruntime's values.
import { ModelProto, toTensorProto, typeCode } from '../support/proto.js';
import { runReference } from '../support/reference.js';
import { f32 } from '../support/tensors.js';

export const [ANGLES, MAGNITUDES, PHASES] = ['m_source/l_sin_gen/Transpose_3', 'Sqrt', 'Where_1'].map(
  (name) => `/decoder/decoder/generator/${name}_output_0`,
);

/** The model's bytes, with `names` as further outputs. The readers of a value in `given` read that tensor instead. */
export function cutKokoro(bytes, names, given = {}) {
  const message = ModelProto.decode(bytes);
  const { graph } = message;
  graph.output.push(
    ...names.map((name) => ({ name, type: { tensorType: { elemType: typeCode('float32') } } })),
  );
  for (const [name, tensor] of Object.entries(given)) {
    const [zero, zeros, constant, result] = ['zero', 'zeros', 'constant', 'given'].map(
      (kind) => `${kind} ${name}`,
    );
    for (const node of graph.node) node.input = node.input.map((input) => (input === name ? result : input));
    graph.initializer.push(toTensorProto(f32(0), zero), toTensorProto(tensor, constant));
    // As value * 0 + constant, or a runtime would compute what follows while it loads the model.
    graph.node.splice(
      graph.node.findIndex(({ output }) => output.includes(name)) + 1,
      0,
      { opType: 'Mul', input: [name, zero], output: [zeros] },
      { opType: 'Add', input: [zeros, constant], output: [result] },
    );
  }
  return ModelProto.encode(message).finish();
}

/** A Kokoro for these feeds alone, whose outputs any two runtimes should agree on: those of all three parts. */
export async function steadyKokoro(bytes, feeds) {
  const values = await runReference(cutKokoro(bytes, [ANGLES, PHASES]), feeds);
  return cutKokoro(bytes, [ANGLES, MAGNITUDES], { [ANGLES]: values[ANGLES], [PHASES]: values[PHASES] });
}
