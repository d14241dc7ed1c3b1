// Gets an image's pixels, at the size that the tensor needs.
import { describe, invalid, tagOf } from '../checks.js';
import { PlateauError } from '../errors.js';

/** ImageData, or anything of its shape: four bytes a pixel, row by row. */
export interface Pixels {
  readonly width: number;
  readonly height: number;
  readonly data: Uint8ClampedArray | Uint8Array;
}

export type ImageSource = Pixels | CanvasImageSource;

/** @internal */
export interface Size {
  readonly width: number;
  readonly height: number;
}

/** @internal */
export function sizeOf(image: ImageSource): Size {
  const fields = Object(image) as Record<string, unknown>;
  // An element's own width is that of its box on the page.
  const width = fields.naturalWidth ?? fields.videoWidth ?? fields.displayWidth ?? fields.width;
  const height = fields.naturalHeight ?? fields.videoHeight ?? fields.displayHeight ?? fields.height;
  if (typeof width !== 'number' || typeof height !== 'number') {
    throw new PlateauError(
      'INVALID_INPUT',
      'Expected ImageData, a canvas, an image, an ImageBitmap, a video or a VideoFrame.',
    );
  }
  if (!(width > 0 && height > 0)) {
    throw new PlateauError(
      'INVALID_INPUT',
      `The image is ${width}x${height}: it has not loaded yet, or has been closed.`,
    );
  }
  if ('data' in image) checkPixels(image);
  return { width, height };
}

function checkPixels({ width, height, data }: Pixels): void {
  // Floats in 0..1, as in a float16 ImageData, would be taken for a nearly black image.
  if (!/^Uint8(Clamped)?Array$/.test(tagOf(data)))
    throw invalid(`Pixels must be bytes, in a Uint8ClampedArray or a Uint8Array, but got ${describe(data)}.`);
  if (!Number.isInteger(width) || !Number.isInteger(height))
    throw invalid(`An image cannot be ${width}x${height} pixels.`);
  if (data.length !== 4 * width * height)
    throw invalid(`${width}x${height} RGBA pixels take ${4 * width * height} bytes, not ${data.length}.`);
}

let context: OffscreenCanvasRenderingContext2D | null | undefined;

/**
 * The browser scales the image as it draws it, which spares reading back a whole video frame.
 * @internal
 */
export function draw(image: CanvasImageSource, { width, height }: Size): Pixels {
  if (typeof OffscreenCanvas === 'function') {
    context ??= new OffscreenCanvas(width, height).getContext('2d', { willReadFrequently: true });
  }
  if (!context)
    throw new PlateauError(
      'ENVIRONMENT',
      'There is no canvas here: pass { width, height, data } with RGBA bytes.',
    );
  try {
    // Setting the size also clears the canvas.
    Object.assign(context.canvas, { width, height });
    context.imageSmoothingQuality = 'high';
    context.drawImage(image, 0, 0, width, height);
    return context.getImageData(0, 0, width, height);
  } catch (cause) {
    // An image from another origin leaves the canvas unreadable for good.
    context = undefined;
    const hint = (cause as Error).name === 'SecurityError' ? ' Load it with crossOrigin = "anonymous".' : '';
    throw new PlateauError('INVALID_INPUT', `The image cannot be read: ${(cause as Error).message}${hint}`, {
      cause,
    });
  }
}
