// A user's own test, under Jest's default settings.
const { readFileSync } = require('node:fs');
const { loadSession, PlateauError, Tensor } = require('plateau-onnx');
const { fork } = require('plateau-onnx/pipes');

const file = require.resolve('plateau-onnx/digits.onnx');
const [sample] = require('./node_modules/plateau-onnx/models/digit-samples.json');

test.each([
  ['a path', file],
  ['a Buffer', readFileSync(file)],
])('classifies a digit with a model from %s', async (_, model) => {
  const session = await loadSession(model);
  const pixels = Float32Array.from(Buffer.from(sample.pixels.join(''), 'hex'), (value) => value / 255);
  const outputs = session.run({ [session.inputs[0].name]: new Tensor('float32', pixels, [1, 1, 28, 28]) });
  const [{ data }] = Object.values(outputs);
  expect(data).toBeInstanceOf(Float32Array);
  expect(data.indexOf(Math.max(...data))).toBe(sample.label);
  session.dispose();
});

test('the entries share one PlateauError', () => {
  expect(() => fork([], -1)).toThrow(PlateauError);
});
