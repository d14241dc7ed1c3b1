// Bilinear scaling whose window widens when it shrinks an image, so that every pixel counts.
import type { Pixels, Size } from './pixels.js';

interface Taps {
  readonly first: number;
  readonly weights: Float32Array;
}

function tapsAlong(from: number, to: number): Taps[] {
  const step = from / to;
  const reach = Math.max(step, 1);
  return Array.from({ length: to }, (_, index) => {
    const centre = (index + 0.5) * step - 0.5;
    const first = Math.max(Math.floor(centre - reach) + 1, 0);
    const length = Math.min(Math.ceil(centre + reach), from) - first;
    const weights = Float32Array.from({ length }, (_, tap) => 1 - Math.abs(first + tap - centre) / reach);
    const sum = weights.reduce((a, b) => a + b);
    return { first, weights: weights.map((weight) => weight / sum) };
  });
}

/** Scales each row to `width`, laying the image over `background` where it is transparent. */
function scaleRows({ data, width: from, height }: Pixels, width: number, background: number): Float32Array {
  const columns = tapsAlong(from, width);
  const scaled = new Float32Array(3 * width * height);
  for (let y = 0, to = 0; y < height; y++) {
    for (const { first, weights } of columns) {
      let red = background;
      let green = background;
      let blue = background;
      for (let tap = 0, at = 4 * (y * from + first); tap < weights.length; tap++, at += 4) {
        const weight = (weights[tap] * data[at + 3]) / 255;
        red += weight * (data[at] - background);
        green += weight * (data[at + 1] - background);
        blue += weight * (data[at + 2] - background);
      }
      scaled[to++] = red;
      scaled[to++] = green;
      scaled[to++] = blue;
    }
  }
  return scaled;
}

/**
 * The image at another size, as three floats a pixel in 0..255.
 * @internal
 */
export function resample(pixels: Pixels, { width, height }: Size, background: number): Float32Array {
  const rows = scaleRows(pixels, width, background);
  if (height === pixels.height) return rows;
  const pitch = 3 * width;
  const scaled = new Float32Array(pitch * height);
  tapsAlong(pixels.height, height).forEach(({ first, weights }, y) => {
    weights.forEach((weight, tap) => {
      for (let at = 0, from = (first + tap) * pitch; at < pitch; at++)
        scaled[y * pitch + at] += weight * rows[from + at];
    });
  });
  return scaled;
}
