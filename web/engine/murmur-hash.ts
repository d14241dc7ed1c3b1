// MurmurHash3, in its 32-bit form for x86.

const rotated = (word: number, bits: number): number => (word << bits) | (word >>> (32 - bits));
const scrambled = (word: number): number => Math.imul(rotated(Math.imul(word, 0xcc9e2d51), 15), 0x1b873593);

export function murmurHash(bytes: Uint8Array, seed: number): number {
  let hash = seed;
  for (let at = 0; at < bytes.length; at += 4) {
    hash ^= scrambled(bytes.subarray(at, at + 4).reduceRight((word, byte) => (word << 8) | byte, 0));
    if (at + 4 <= bytes.length) hash = Math.imul(rotated(hash, 13), 5) + 0xe6546b64;
  }
  hash ^= bytes.length;
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}
