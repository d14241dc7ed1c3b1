// Random codes, scales and zero points for the tests of quantised operators.
import { sizeOf, tensor, weight } from '../support/index.js';

export const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];

const RANGES = { int16: [-32768, 32767], uint16: [0, 65535], int32: [-1e6, 1e6] };

export function quantizedValues(rng) {
  function codes(type, dims = []) {
    if (type.endsWith('int4')) {
      const bytes = rng.tensor('uint8', [Math.ceil(sizeOf(dims) / 2)]);
      return weight({ type, dims, data: bytes.data });
    }
    const [min, max] = RANGES[type] ?? [];
    return rng.tensor(type, dims, { min, max });
  }
  return {
    codes,
    // On x86 without VNNI, onnxruntime saturates the sum of two products of uint8 and larger int8.
    weights: (type, dims) => weight(rng.tensor(type, dims, type === 'int8' ? { min: -63, max: 63 } : {})),
    scales: (dims = [], around = 0.01, type = 'float32') =>
      weight(rng.tensor(type, dims, { min: around / 2, max: around * 2 })),
    zeros: (type, dims = []) => weight(codes(type, dims)),
    middle: (type, dims = []) => weight(tensor(type, type === 'uint8' ? 128 : 0, dims)),
  };
}
