// The models that `npm test` runs, each with inputs from smallest to largest. This file also runs in browsers.
import { bertFeeds, imageFeeds, sileroFeeds, textFeeds } from './feeds.js';

const images =
  (name, ...shapes) =>
  () =>
    shapes.map((dims) => imageFeeds(name, dims));

export const CASES = {
  'digits.onnx': images('image', [1, 1, 28, 28], [3, 1, 28, 28], [200, 1, 28, 28]),
  'silero-v5.onnx': () => [sileroFeeds(1, 288, 8000), sileroFeeds(1), sileroFeeds(3), sileroFeeds(200)],
  'ocr-detection.onnx': () =>
    [
      [64, 64],
      [96, 160],
      [224, 64],
      [320, 352],
    ].map(([height, width]) => textFeeds(1, height, width)),
  'ocr-recognition.onnx': () => [
    textFeeds(1, 48, 16),
    textFeeds(1, 48, 101),
    textFeeds(1, 48, 320),
    textFeeds(2, 48, 320),
  ],
  'minilm.onnx': () => [bertFeeds(1, 1), bertFeeds(1, 7), bertFeeds(3, 33), bertFeeds(3, 128)],
};
