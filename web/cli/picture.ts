// A PNG or JPEG file as an input, in the size and layout that the model declares.
import readExif from 'exif-reader';
import decodeJpeg from 'jpeg-js/lib/decoder.js';
import { PNG } from 'pngjs';
import { reasonOf } from '../binary/host.js';
import { invalid } from '../checks.js';
import { countOf } from '../elements.js';
import { imageToTensor } from '../image/index.js';
import type { Pixels } from '../image/pixels.js';
import { Tensor } from '../tensor.js';
import type { PictureOptions } from './arguments.js';
import { imageFormOf } from './guesses.js';
import { showType } from './report.js';
import type { Port } from './shapes.js';

const isPng = (file: Buffer): boolean => file.toString('latin1', 0, 4) === '\x89PNG';
export const isPicture = (file: Buffer): boolean => isPng(file) || file.toString('hex', 0, 3) === 'ffd8ff';

/** Exif's number, 1 to 8, for how the camera was held. A viewer ignores damaged Exif data, and so does this. */
function orientationOf(exif: Uint8Array | undefined): number {
  try {
    // The decoder leaves one byte of the Exif marker in front.
    return (exif && readExif(Buffer.from(exif.subarray(1))).Image?.Orientation) ?? 1;
  } catch {
    return 1;
  }
}

function upright(stored: Pixels, orientation: number): Pixels {
  if (!(orientation >= 2 && orientation <= 8)) return stored;
  const isSideways = orientation >= 5;
  const [flipsX, flipsY] = [[2, 3, 7, 8].includes(orientation), [3, 4, 6, 7].includes(orientation)];
  const [width, height] = isSideways ? [stored.height, stored.width] : [stored.width, stored.height];
  const data = new Uint8Array(stored.data.length);
  for (let y = 0, from = 0; y < stored.height; y++) {
    for (let x = 0; x < stored.width; x++) {
      const across = flipsX ? stored.width - 1 - x : x;
      const down = flipsY ? stored.height - 1 - y : y;
      const to = 4 * (isSideways ? across * width + down : down * width + across);
      for (let byte = 0; byte < 4; byte++) data[to + byte] = stored.data[from++];
    }
  }
  return { width, height, data };
}

function decode(file: Buffer, what: string): Pixels {
  try {
    if (isPng(file)) return PNG.sync.read(file);
    // The default limit on memory is too low for a phone's largest photos.
    const image = decodeJpeg(file, { useTArray: true, maxMemoryUsageInMB: 2048 });
    return upright(image, orientationOf(image.exifBuffer));
  } catch (error) {
    throw invalid(`${what} cannot be read as a ${isPng(file) ? 'PNG' : 'JPEG'} file: ${reasonOf(error)}.`);
  }
}

/** Floats are 0 to 1 before `mean` and `std`; integers are the bytes. An open dimension is the picture's own. */
export function readPicture(file: Buffer, what: string, input: Port, options: PictureOptions): Tensor {
  const form = imageFormOf(input);
  if (!form || (form.batch ?? 1) !== 1)
    throw invalid(
      `${what} is a picture, but input '${input.name}' is ${showType(input)}, not one image of 1 or 3 channels.`,
    );

  const pixels = decode(file, what);
  const { layout, channels, height = pixels.height, width = pixels.width, rank } = form;
  const dims = layout === 'nchw' ? [1, channels, height, width] : [1, height, width, channels];
  const { tensor } = imageToTensor(pixels, {
    ...options,
    ...(channels === 1 && { channels: 'gray' }),
    layout,
    into: input.type.includes('float')
      ? new Tensor('float32', new Float32Array(countOf(dims)), dims)
      : new Tensor('uint8', new Uint8Array(countOf(dims)), dims),
  });
  return new Tensor(tensor.type, tensor.data, dims.slice(-rank));
}
