import { expectMatchesReference, f32, random } from '../../support/index.js';
import { graphOf, stepsOfExpression } from '../steps.js';

const rng = random(61);
const CLOSE = { atol: 1e-4 };

function stepsOf({ batch = 1, frames = 9, outputs = 1, kernel = 64, bias = false, ...attributes }) {
  const constants = [rng.f32([18, outputs, kernel]), ...(bias ? [rng.f32([outputs])] : [])];
  const expression = ['ConvTranspose', 'x', ...constants, { strides: [16], ...attributes }];
  return stepsOfExpression(expression, { x: rng.f32([batch, 18, frames]) }, CLOSE);
}

test.each([
  {},
  { kernel: 16 },
  { frames: 1 },
  { frames: 70, kernel: 160, strides: [40] },
  { batch: 2, outputs: 3, bias: true },
  { pads: [24, 24], kernel_shape: [64], dilations: [1], output_padding: [0] },
  { pads: [5, 0], bias: true },
  { pads: [0, 7], outputs: 2 },
])('an overlap of frames becomes a dense convolution: %j', async (settings) => {
  expect(await stepsOf(settings)).toContain('Reshape');
});

test.each([
  { kernel: 60 },
  { strides: [4] },
  { outputs: 8 },
  { dilations: [2] },
  { output_padding: [3] },
  { group: 2 },
  { auto_pad: 'SAME_UPPER' },
])('another ConvTranspose is left as it is: %j', async (settings) => {
  expect(await stepsOf(settings)).toEqual(['plateau.Conv']);
});

test('it takes any number of frames, and an empty batch', () => {
  const graph = graphOf(['ConvTranspose', 'x', f32(1, [2, 1, 32]), { strides: [16] }]);
  const [output] = graph.outputs;
  // Each frame adds 2 to 32 samples, so all but the first and last 16 get 4.
  const sums = (frames) => f32((at) => (at < 16 || at >= 16 * frames ? 2 : 4), [1, 1, 16 * frames + 16]);
  return expectMatchesReference(
    graph,
    [{ x: f32(1, [1, 2, 1]) }, { x: f32(1, [1, 2, 5]) }, { x: f32(1, [0, 2, 3]) }],
    { expected: [sums(1), sums(5), f32(0, [0, 1, 64])].map((tensor) => ({ [output]: tensor })) },
  );
});
