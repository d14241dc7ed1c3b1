// What a model's declared inputs suggest about their use. The demo page imports this too.
import { dimensionLengths } from '../session/max-shapes.js';
import type { MaxShapes } from '../types.js';
import { decoderLengths, type Port, sized } from './shapes.js';

/** Sizes that suit text, audio and images, to try for dimensions that the model leaves open. */
const LIKELY_SIZES = [64, 256, 48, 224, 1];

/**
 * Dims for every input. An open first axis is a batch of 1, and the other open axes get `size`.
 * With `onlyLast`, an open axis before a fixed one is 1 too, which suits a recurrent state such as
 * [2, batch, 128] but not a channels-last image.
 */
function guessDims(inputs: readonly Port[], shapes: MaxShapes, size: number, onlyLast: boolean): number[][] {
  const guess = (axis: number, dims: readonly unknown[]): number =>
    axis === 0 || (onlyLast && dims.slice(axis).some(Number.isInteger)) ? 1 : size;
  const known = dimensionLengths(inputs, shapes);
  // A decoder's past and total lengths follow from its new tokens, so those are guessed first.
  for (const { dims } of inputs) {
    dims?.forEach((dim, axis) => {
      if (typeof dim === 'string' && !known.has(dim) && !/^(past|total)_/.test(dim))
        known.set(dim, guess(axis, dims));
    });
  }
  const lengths = new Map([...known, ...decoderLengths(inputs, known)]);
  return inputs.map((input) => {
    const dims = sized(input, shapes, lengths).dims ?? [];
    return dims.map((dim, axis) => (typeof dim === 'number' ? dim : guess(axis, input.dims ?? [])));
  });
}

/** Guesses at the dims of all inputs, the likeliest first. Only the model can say which is right. */
export function likelyDims(inputs: readonly Port[], shapes: MaxShapes = {}): number[][][] {
  const guesses = [true, false].flatMap((onlyLast) =>
    LIKELY_SIZES.map((size) => guessDims(inputs, shapes, size, onlyLast)),
  );
  return [...new Map(guesses.map((dims) => [JSON.stringify(dims), dims])).values()];
}

/** How an input holds images. An open length is undefined. */
export interface ImageForm {
  layout: 'nchw' | 'nhwc';
  /** Below 4, the batch axis is left out, and at 2 the channels' too. */
  rank: number;
  batch?: number;
  channels: number;
  height?: number;
  width?: number;
}

export function imageFormOf({ type, dims }: Port): ImageForm | undefined {
  const lengths = (dims ?? [1, 3, null, null]).map((dim) => (typeof dim === 'number' ? dim : undefined));
  const rank = lengths.length;
  const [batch, ...axes] = [1, 1, ...lengths].slice(-4);
  const isChannels = (length?: number): boolean => length === 1 || length === 3;
  const layout = isChannels(axes[0]) || !isChannels(axes[2]) ? 'nchw' : 'nhwc';
  // An open first axis of three is more likely a batch of grey images than their channels.
  const [channels = rank === 3 ? 1 : 3, height, width] =
    layout === 'nchw' ? axes : [axes[2], axes[0], axes[1]];
  const isImage = rank >= 2 && rank <= 4 && isChannels(channels) && /int|float/.test(type);
  return isImage ? { layout, rank, batch, channels, height, width } : undefined;
}
