import { f32 } from '../tests/support/tensors.js';

/** The root mean square of each run of `frame` samples. */
export function loudness({ data }, frame) {
  const ofFrame = (index) =>
    Math.hypot(...data.subarray(index * frame, (index + 1) * frame)) / Math.sqrt(frame);
  return f32(ofFrame, [Math.ceil(data.length / frame)]);
}
