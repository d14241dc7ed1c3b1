// Turns an image into a model's input.
import { PlateauError } from '../errors.js';
import { Tensor } from '../tensor.js';
import type { TensorLike } from '../types.js';
import { draw, type ImageSource, type Size, sizeOf } from './pixels.js';
import { resample } from './resample.js';

export type { ImageSource };

export interface ImageOptions {
  /** The tensor's size. Default: that of `into`, else the image's. */
  width?: number;
  height?: number;
  /** Default 'stretch'. 'letterbox' keeps the proportions, centres the image and fills the rest with `background`. */
  fit?: 'stretch' | 'letterbox';
  /** The grey level, 0 to 255, around the image and behind its transparent parts. Default 0. */
  background?: number;
  /** Default 'nchw'. */
  layout?: 'nchw' | 'nhwc';
  /** Default 'rgb'. 'gray' gives one channel. */
  channels?: 'rgb' | 'bgr' | 'gray';
  /** A value is `(byte / 255 - mean) / std`, with one number for all channels or one for each. Defaults 0 and 1. */
  mean?: number | readonly number[];
  std?: number | readonly number[];
  /** Fill this tensor, a heap tensor say, and return it. It is float32, or uint8 for the bytes as they are. */
  into?: TensorLike;
}

export interface ImageTensor<T> {
  tensor: T;
  /** The image's point (x, y) is at (x * scale.x + offset.x, y * scale.y + offset.y) in the tensor. */
  scale: { x: number; y: number };
  offset: { x: number; y: number };
}

/** How much of red, green and blue each channel takes. Grey is the luma of BT.601. */
const MIXES = {
  rgb: [
    [1, 0, 0],
    [0, 1, 0],
    [0, 0, 1],
  ],
  bgr: [
    [0, 0, 1],
    [0, 1, 0],
    [1, 0, 0],
  ],
  gray: [[0.299, 0.587, 0.114]],
};

function check(isValid: boolean, problem: string): asserts isValid {
  if (!isValid) throw new PlateauError('INVALID_INPUT', problem);
}

function checkChoice(option: string, value: string, choices: string[]): void {
  check(choices.includes(value), `${option} must be '${choices.join("' or '")}', not '${value}'.`);
}

function perChannel(option: string, value: number | readonly number[], count: number): number[] {
  const values = typeof value === 'number' ? Array<number>(count).fill(value) : Array.from(value);
  check(
    values.length === count && values.every(Number.isFinite),
    `${option} must be one number, or a list of ${count}.`,
  );
  return values;
}

/** The array to write to: one that rounds, for bytes. */
function targetOf({ type, dims, data }: TensorLike, expected: number[]): Float32Array | Uint8ClampedArray {
  const length = expected.reduce((a, b) => a * b);
  check(
    ['float32', 'uint8'].includes(type) &&
      String(dims) === String(expected) &&
      (data as Uint8Array).length === length,
    `into must be a float32 or uint8 tensor of [${expected.join(', ')}], not ${type} of [${dims.join(', ')}].`,
  );
  const { buffer, byteOffset } = data as ArrayBufferView;
  return type === 'uint8' ? new Uint8ClampedArray(buffer, byteOffset, length) : (data as Float32Array);
}

function fitted(image: Size, frame: Size): Size {
  const scale = Math.min(frame.width / image.width, frame.height / image.height);
  const scaled = (length: number): number => Math.max(Math.round(length * scale), 1);
  return { width: scaled(image.width), height: scaled(image.height) };
}

/** Makes a batch of one image from ImageData, a canvas, an image, an ImageBitmap, a video or a VideoFrame. */
export function imageToTensor<T extends TensorLike>(
  image: ImageSource,
  options: ImageOptions & { into: T },
): ImageTensor<T>;
export function imageToTensor(image: ImageSource, options?: ImageOptions): ImageTensor<Tensor<'float32'>>;
export function imageToTensor(image: ImageSource, options: ImageOptions = {}): ImageTensor<TensorLike> {
  const { fit = 'stretch', background = 0, layout = 'nchw', channels = 'rgb', into } = options;
  checkChoice('fit', fit, ['stretch', 'letterbox']);
  checkChoice('layout', layout, ['nchw', 'nhwc']);
  checkChoice('channels', channels, Object.keys(MIXES));
  check(background >= 0 && background <= 255, `background must be 0 to 255, not ${background}.`);
  const mixes = MIXES[channels];
  const means = perChannel('mean', options.mean ?? 0, mixes.length);
  const deviations = perChannel('std', options.std ?? 1, mixes.length);
  check(!deviations.includes(0), 'std must not be 0.');
  const isBytes = into?.type === 'uint8';
  check(!isBytes || (options.mean ?? options.std) === undefined, 'mean and std need a float32 tensor.');

  const isPlanar = layout === 'nchw';
  const source = sizeOf(image);
  const height = options.height ?? into?.dims[isPlanar ? 2 : 1] ?? source.height;
  const width = options.width ?? into?.dims[isPlanar ? 3 : 2] ?? source.width;
  check(
    [width, height].every((length) => Number.isInteger(length) && length > 0),
    `A tensor cannot be ${width}x${height} pixels.`,
  );
  const dims = isPlanar ? [1, mixes.length, height, width] : [1, height, width, mixes.length];
  const tensor = into ?? new Tensor('float32', new Float32Array(mixes.length * height * width), dims);
  const target = targetOf(tensor, dims);

  const inner = fit === 'letterbox' ? fitted(source, { width, height }) : { width, height };
  const offset = { x: (width - inner.width) >> 1, y: (height - inner.height) >> 1 };
  const rgb = resample('data' in image ? image : draw(image, inner), inner, background);

  const [channelStride, pixelStride] = isPlanar ? [height * width, 1] : [1, mixes.length];
  mixes.forEach(([red, green, blue], channel) => {
    const gain = isBytes ? 1 : 1 / (255 * deviations[channel]);
    const shift = -means[channel] / deviations[channel];
    for (let y = 0, from = 0, to = channel * channelStride; y < height; y++) {
      const isImageRow = y >= offset.y && y < offset.y + inner.height;
      for (let x = 0; x < width; x++, to += pixelStride) {
        const isImage = isImageRow && x >= offset.x && x < offset.x + inner.width;
        const level = isImage ? red * rgb[from++] + green * rgb[from++] + blue * rgb[from++] : background;
        target[to] = level * gain + shift;
      }
    }
  });
  return { tensor, scale: { x: inner.width / source.width, y: inner.height / source.height }, offset };
}
