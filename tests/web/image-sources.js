// Runs in a browser: letterboxes one orange picture from each kind of source.
import { imageToTensor } from '../../dist/image.js';

export default async function convertSources() {
  const canvas = Object.assign(document.createElement('canvas'), { width: 40, height: 20 });
  const context = Object.assign(canvas.getContext('2d'), { fillStyle: '#ff6600' });
  context.fillRect(0, 0, 40, 20);
  const element = Object.assign(new Image(5, 5), { src: canvas.toDataURL() });
  await element.decode();
  const sources = {
    imageData: context.getImageData(0, 0, 40, 20),
    canvas,
    element,
    bitmap: await createImageBitmap(canvas),
    frame: new VideoFrame(canvas, { timestamp: 0 }),
  };
  const convert = (source) => [
    ...imageToTensor(source, { width: 4, height: 4, fit: 'letterbox' }).tensor.data,
  ];
  return Object.fromEntries(Object.entries(sources).map(([name, source]) => [name, convert(source)]));
}
