/** Attributes, a kernel and a spatial size that it fits in. */
export function randomWindow(rng, rank) {
  const kernel = rng.dims(rank, 1, rank === 3 ? 3 : 5);
  const dilations = rng.bool(0.3) ? rng.dims(rank, 1, 3) : kernel.map(() => 1);
  const size = kernel.map((taps, axis) => (taps - 1) * dilations[axis] + rng.int(1, [40, 16, 4][rank - 1]));
  return {
    kernel,
    size,
    attributes: { dilations, strides: rng.dims(rank, 1, 3), pads: rng.dims(2 * rank, 0, 3) },
  };
}
