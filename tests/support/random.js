import { isFloat, tensor } from './tensors.js';

function defaultRange(type) {
  if (isFloat(type)) return [-1, 1];
  if (type === 'bool') return [0, 1];
  if (type === 'int8') return [-128, 127];
  if (type === 'uint8') return [0, 255];
  return type.startsWith('uint') ? [0, 100] : [-100, 100];
}

/** A seeded source of numbers, shapes and tensors. Integer ranges include both ends. */
export function random(seed = 1) {
  const { imul, floor } = Math;
  let counter = imul(seed, 0x2545f491);

  // A counter through a 32-bit mixing function.
  function next() {
    counter = (counter + 0x9e3779b9) | 0;
    let bits = imul(counter ^ (counter >>> 16), 0x85ebca6b);
    bits = imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  const source = {
    float: (min = 0, max = 1) => min + next() * (max - min),
    int: (min, max) => min + floor(next() * (max - min + 1)),
    bool: (probability = 0.5) => next() < probability,
    pick: (choices) => choices[source.int(0, choices.length - 1)],
    dims: (rank, min = 1, max = 6) => Array.from({ length: rank }, () => source.int(min, max)),

    shuffle(items) {
      const remaining = [...items];
      return items.map(() => remaining.splice(source.int(0, remaining.length - 1), 1)[0]);
    },

    /** Dims that broadcast to `dims`: some leading axes dropped, some axes set to 1. */
    broadcastable: (dims) =>
      dims.slice(source.int(0, dims.length)).map((dim) => (source.bool(0.3) ? 1 : dim)),

    /** With `special`, about one float in eight is NaN, an infinity or a zero. */
    tensor(type, dims, { min = defaultRange(type)[0], max = defaultRange(type)[1], special = false } = {}) {
      const draw = isFloat(type) ? source.float : source.int;
      const specials = special && isFloat(type) ? [NaN, Infinity, -Infinity, 0, -0] : null;
      return tensor(
        type,
        () => (specials && source.bool(0.125) ? source.pick(specials) : draw(min, max)),
        dims,
      );
    },
    f32: (dims, options) => source.tensor('float32', dims, options),
  };
  return source;
}
