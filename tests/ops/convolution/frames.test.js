// Transposed convolutions with a large window and few output channels, which are added up frame by frame.
import { expectMatchesReference, expectNodeMatches, f32, node, random, weight } from '../../support/index.js';

const rng = random(61);
const CLOSE = { atol: 1e-4 };

test.each([
  [[1, 18, 9], 1, [256], { strides: [64] }],
  [[1, 18, 1], 1, [256], { strides: [64] }],
  [[1, 7, 250], 1, [400], { strides: [160], pads: [200, 200] }],
  [[2, 5, 9], 3, [131], { strides: [33], pads: [5, 0], output_padding: [7] }],
  [[1, 5, 9], 2, [40], { strides: [50], dilations: [3] }],
  [[1, 5, 9], 1, [3], { strides: [40], pads: [45, 41] }],
  [[1, 6, 11, 1], 1, [200, 1], { strides: [50, 1] }],
  [[2, 1, 5, 6], 1, [32, 32], { strides: [16, 16], pads: [8, 3, 8, 9] }],
  [[1, 4, 5, 6], 4, [13, 11], { strides: [2, 3], dilations: [2, 1] }],
  [[2, 9, 3, 4, 5], 2, [3, 2, 4], { strides: [2, 2, 3], pads: [1, 0, 1, 1, 1, 0] }],
])('%j to %i channels, by %j with %j', (dims, outputs, kernel, attributes) => {
  const constants = [rng.f32([dims[1], outputs, ...kernel]), rng.f32([outputs])].map(weight);
  return expectNodeMatches('ConvTranspose', [rng.f32(dims), ...constants], attributes, CLOSE);
});

test.each([
  [1, 'Relu'],
  [3, 'Tanh'],
])('%i channels take a residual, %s, a scale and another residual', (outputs, activation) =>
  expectMatchesReference(
    {
      nodes: [
        node('ConvTranspose', ['x', 'w', 'bias'], 'frames', { strides: [40] }),
        node('Add', ['frames', 'early'], 'sum'),
        node(activation, 'sum', 'active'),
        node('Mul', ['active', 'scale'], 'scaled'),
        node('Add', ['scaled', 'late'], 'y'),
      ],
      initializers: { w: rng.f32([6, outputs, 80]), bias: rng.f32([outputs]), scale: rng.f32([outputs, 1]) },
      outputs: ['y'],
    },
    { x: rng.f32([1, 6, 4]), early: rng.f32([1, outputs, 200]), late: rng.f32([1, outputs, 200]) },
    CLOSE,
  ),
);

test('a NaN reaches only the samples of its own frame', () =>
  expectNodeMatches(
    'ConvTranspose',
    [f32([1, NaN, 1], [1, 1, 3]), weight(f32(1, [1, 1, 50]))],
    { strides: [40] },
    { expected: [f32((at) => (at >= 40 && at < 90 ? NaN : 1), [1, 1, 130])] },
  ));
