import { random } from '../support/index.js';

// One type of each element size, and strings.
const TYPES = ['float32', 'float32', 'int64', 'uint8', 'float16', 'string'];
export const NUMBERS = ['float32', 'float32', 'int64', 'uint8', 'float64'];
export const MAX = 2n ** 63n - 1n;

/** Calls `check(rng, dims, type)` for ranks from `leastRank` to 6, with some empty shapes. */
export function sweep(name, check, { leastRank = 0, types = TYPES, empty = true, cases = 28 } = {}) {
  test(name, async () => {
    const rng = random(name.length);
    for (let index = 0; index < cases; index++) {
      const rank = leastRank + (index % (7 - leastRank));
      const dims = rng.dims(rank, 1, rank > 3 ? 3 : 7);
      if (empty && rank > 0 && index % 8 === 5) dims[rng.int(0, rank - 1)] = 0;
      await check(rng, dims, rng.pick(types));
    }
  });
}

export const anyAxis = (rng, dims) => rng.int(-dims.length, dims.length - 1);
export const someAxes = (rng, rank) => rng.shuffle([...Array(rank).keys()]).slice(0, rng.int(1, rank));
export const signed = (rng, axes, rank) => axes.map((axis) => (rng.bool() ? axis - rank : axis));
export const indices = (rng, dims, size) =>
  rng.tensor(rng.pick(['int32', 'int64']), dims, { min: -size, max: size - 1 });
