// Under the moduleNameMapper that docs/migrating.md gives.
const { readFileSync } = require('node:fs');
const ort = require('onnxruntime-web/wasm');

test('CommonJS code for onnxruntime-web runs', async () => {
  const session = await ort.InferenceSession.create(
    new Uint8Array(readFileSync(require.resolve('plateau-onnx/digits.onnx'))),
  );
  const { probabilities } = await session.run({
    image: new ort.Tensor(new Float32Array(784), [1, 1, 28, 28]),
  });
  expect(probabilities).toBeInstanceOf(require('onnxruntime-common').Tensor);
  expect(probabilities.data.reduce((sum, value) => sum + value)).toBeCloseTo(1);
});
