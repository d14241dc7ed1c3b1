import { random } from '../support/random.js';

/** Each tensor with random lengths for its open dimensions, equal where they were, and its first elements. */
function shrunk(session, feeds, rng) {
  const lengths = new Map();
  const lengthFor = (most) => {
    // Networks that halve an image five times accept only multiples of 32.
    const step = most % 32 === 0 && rng.bool() ? 32 : 1;
    if (!lengths.has(most)) lengths.set(most, step * rng.int(1, most / step));
    return lengths.get(most);
  };
  const entries = session.inputs.map(({ name, dims: declared }) => {
    const { type, dims: largest, data } = feeds[name];
    const dims = largest.map((most, axis) =>
      most < 2 || typeof declared?.[axis] === 'number' ? most : lengthFor(most),
    );
    return [
      name,
      {
        type,
        dims,
        data: data.slice(
          0,
          dims.reduce((count, dim) => count * dim, 1),
        ),
      },
    ];
  });
  return Object.fromEntries(entries);
}

/** Runs seeded inputs that are no larger than `feeds`. The model may reject one, but none may find no room. */
export function runSmallerInputs(session, feeds, count) {
  const rng = random(count);
  for (let run = 0; run < count; run++) {
    try {
      session.run(shrunk(session, feeds, rng));
    } catch (error) {
      if (error.code !== 'INVALID_INPUT') throw error;
    }
  }
}
