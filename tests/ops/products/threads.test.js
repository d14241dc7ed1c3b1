import { importPlateau, kernelSets, model, node, random, typeCode } from '../../support/index.js';

test('products and convolutions give the same bits on one thread and on three', async () => {
  const rng = random(1);
  const same = { pads: [1, 1, 1, 1] };
  const nodes = [
    node('Conv', ['image', 'square'], 'winograd', same),
    node('Conv', ['image', 'square'], 'strided', { ...same, strides: [2, 1] }),
    node('Conv', ['image', 'single'], 'depthwise', { ...same, group: 36 }),
    node('ConvTranspose', ['image', 'square'], 'transposed', { strides: [2, 2] }),
    node('Conv', ['image', 'few'], 'thin', { ...same, group: 9 }),
    node('Conv', ['image', 'taps'], 'line', { dilations: [1, 2] }),
    node('Cast', 'halves', 'widened', { to: typeCode('float32') }),
    node('MatMul', ['image', 'widened'], 'product'),
    node('Tanh', 'product', 'activated'),
    node('MatMul', ['image', 'stack'], 'batched'),
    node('Gemm', ['row', 'columns'], 'dots', { transB: 1 }),
  ];
  const outputs = [
    'thin',
    'line',
    'winograd',
    'strided',
    'depthwise',
    'transposed',
    'activated',
    'batched',
    'dots',
  ];
  const feeds = {
    image: rng.f32([1, 36, 23, 41]),
    stack: rng.f32([36, 41, 19]),
    row: rng.f32([1, 70]),
    columns: rng.f32([1001, 70]),
  };
  const asFloats = (names) => Object.fromEntries(names.map((name) => [name, 'float32']));
  const bytes = model({
    nodes,
    inputs: asFloats(Object.keys(feeds)),
    outputs: asFloats(outputs),
    initializers: {
      taps: rng.f32([44, 36, 1, 7]),
      square: rng.f32([36, 36, 3, 3]),
      few: rng.f32([27, 4, 3, 3]),
      single: rng.f32([36, 1, 3, 3]),
      halves: rng.tensor('float16', [41, 901]),
    },
  });

  const { createRuntime } = await importPlateau();
  async function runOn(kernels, threads) {
    const runtime = await createRuntime({ heapBytes: 32 << 20, kernels, threads });
    try {
      return (await runtime.load(bytes)).run(feeds);
    } finally {
      runtime.dispose();
    }
  }
  const bytesOf = ({ data }) => Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  for (const kernels of await kernelSets()) {
    const [alone, shared] = [await runOn(kernels, 1), await runOn(kernels, 3)];
    expect(outputs.filter((name) => !bytesOf(alone[name]).equals(bytesOf(shared[name])))).toEqual([]);
  }
});
