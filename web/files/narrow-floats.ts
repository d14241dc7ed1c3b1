// The floats that checkpoints hold and JavaScript has no arrays for.
import type { StoredTensor } from './safetensors.js';

/** The value of every byte, for a float8 with `fractionBits`. `special` gives those that are not finite. */
function float8Values(fractionBits: number, special: (magnitude: number) => number | undefined): number[] {
  const bias = 2 ** (6 - fractionBits) - 1;
  return Array.from({ length: 256 }, (_, bits) => {
    const magnitude = bits & 127;
    const exponent = Math.max(magnitude >> fractionBits, 1);
    const units = magnitude - ((exponent - 1) << fractionBits);
    return (bits < 128 ? 1 : -1) * (special(magnitude) ?? units * 2 ** (exponent - bias - fractionBits));
  });
}

/** Whether a weight of the type `to` holds every value of the narrow type `from`. */
export const canWiden = (from: string, to: string): boolean =>
  ['bfloat16', 'float8e4m3fn', 'float8e5m2'].includes(from) && ['float32', 'float64'].includes(to);

export function widen({ type, bytes }: StoredTensor, to: Float32Array | Float64Array): void {
  if (type === 'bfloat16') {
    // It is the upper half of a float32.
    const bits = new Uint32Array(1);
    const value = new Float32Array(bits.buffer);
    for (let at = 0; at < to.length; at++) {
      bits[0] = (bytes[2 * at] << 16) | (bytes[2 * at + 1] << 24);
      to[at] = value[0];
    }
    return;
  }
  const values =
    type === 'float8e4m3fn'
      ? float8Values(3, (magnitude) => (magnitude === 0x7f ? NaN : undefined))
      : float8Values(2, (magnitude) => (magnitude === 0x7c ? Infinity : magnitude > 0x7c ? NaN : undefined));
  for (let at = 0; at < to.length; at++) to[at] = values[bytes[at]];
}
