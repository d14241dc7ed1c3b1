import { i64, importPlateau, model, node, random } from '../../support/index.js';

test('elementwise operators and reductions give the same bits on any number of threads', async () => {
  const rng = random(16);
  const outputs = { chain: 'float32', means: 'float32', norms: 'float32', largest: 'int64', sums: 'float32' };
  const bytes = model({
    opset: 18,
    inputs: { x: ['float32', [2, 41, 43, 75]] },
    initializers: { scale: rng.f32([75, 1, 1]), channels: i64([1]), rows: i64(2) },
    nodes: [
      node('Transpose', 'x', 'image', { perm: [0, 3, 1, 2] }),
      node('Mul', ['image', 'scale'], 'scaled'),
      node('Sin', 'scaled', 'chain'),
      node('GlobalAveragePool', 'chain', 'means'),
      node('ReduceL2', ['chain', 'channels'], 'norms'),
      node('ArgMax', 'chain', 'largest', { axis: 1 }),
      node('CumSum', ['chain', 'rows'], 'sums'),
    ],
    outputs,
  });
  const feeds = { x: rng.f32([2, 41, 43, 75]) };
  const { createRuntime } = await importPlateau();
  const results = [];
  for (const threads of [1, 3]) {
    const runtime = await createRuntime({ heapBytes: 16 << 20, threads });
    try {
      results.push((await runtime.load(bytes)).run(feeds));
    } finally {
      runtime.dispose();
    }
  }
  for (const name of Object.keys(outputs)) {
    const [alone, shared] = results.map((result) => Buffer.from(result[name].data.buffer));
    expect({ name, same: alone.equals(shared) }).toEqual({ name, same: true });
  }
});
