import { BAD, quantizedValues } from '../ops/quantized-values.js';
import { expectNodeFails, expectNodeMatches, random, tensor, weight } from '../support/index.js';

const rng = random(47);
const { codes, scales } = quantizedValues(rng);

describe.each([0, 1])('MatMulBnb4 with quant_type %i', (type) => {
  const op = 'com.microsoft.MatMulBnb4';
  const operands = (K, N, blockSize) => ({
    weights: [
      weight(codes('uint8', [Math.ceil((K * N) / 2)])),
      scales([Math.ceil((K * N) / blockSize)], 0.5),
    ],
    attributes: { K, N, block_size: blockSize, quant_type: type },
  });

  // Blocks that are whole in a column, that span several, and that start in the middle of a byte.
  test.each([
    [1, 128, 16, 64],
    [7, 32, 5, 128],
    [3, 77, 131, 16],
    [2, 1, 1, 32],
    [20, 600, 70, 256],
  ])('%i x %i x %i in blocks of %i', (rows, K, N, blockSize) => {
    const { weights, attributes } = operands(K, N, blockSize);
    return expectNodeMatches(op, [rng.f32([2, rows, K]), ...weights], attributes, { ofRange: 1e-5 });
  });

  test('in float16, where every product is exact', () => {
    // The codes 3 and 11 of the first format, and 15 and 0 of the second, are 1 and -1.
    const inputs = [
      tensor('float16', [5, 3], [1, 2]),
      weight(tensor('uint8', [[0x3b, 0xf0][type]])),
      weight(tensor('float16', [0.25])),
    ];
    return expectNodeMatches(op, inputs, operands(2, 1, 16).attributes, {
      expected: [tensor('float16', [0.5], [1, 1])],
    });
  });

  test('refuses operands that do not suit its attributes', async () => {
    const { weights, attributes } = operands(64, 8, 32);
    const fails = (changes, code, message) =>
      expectNodeFails(op, [rng.f32([1, 64]), ...weights], { ...attributes, ...changes }, code, message);
    await fails({ N: 9 }, BAD, /weights do not suit/);
    await fails({ block_size: 16 }, BAD, /scales do not suit/);
    await fails({ quant_type: 2 }, BAD, /quant_type/);
    await fails({ transB: 0 }, 'UNSUPPORTED', /transB/);
  });
});
