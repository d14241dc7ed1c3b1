/** The number that a float16's bits stand for. */
export function halfValue(bits: number): number {
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  const special = fraction ? NaN : Infinity;
  const magnitude =
    exponent === 31 ? special : ((exponent ? 1024 + fraction : 2 * fraction) * (1 << exponent)) / 2 ** 25;
  return bits & 0x8000 ? -magnitude : magnitude;
}
