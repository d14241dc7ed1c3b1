import { expectModelMatches } from './checks.js';
import { DOWNLOAD_TIMEOUT } from './catalog.js';
import { imageFeeds } from './feeds.js';

const images = (...shapes) => shapes.map((dims) => imageFeeds('image', dims));
const BATCHES = images([1, 3, 224, 224], [2, 3, 224, 224]);

test.each(['resnet50.onnx', 'mobilenetv2.onnx', 'vit-tiny.onnx'])(
  "%s, from PyTorch's TorchScript exporter",
  (name) => expectModelMatches(name, BATCHES),
  DOWNLOAD_TIMEOUT,
);

test.each(['resnet18-dynamo.onnx', 'mobilenetv3-dynamo.onnx', 'vit-tiny-dynamo.onnx'])(
  "%s, from PyTorch's torch.export exporter",
  (name) => expectModelMatches(name, BATCHES),
  DOWNLOAD_TIMEOUT,
);

// The logits are themselves quantised, to 255 steps, and roundings upstream move some by several:
// onnxruntime's own native and wasm builds are 0.014 apart.
test(
  'ResNet-18 quantised as QDQ',
  () => expectModelMatches('resnet18-qdq.onnx', BATCHES, { ofRange: 0.03 }),
  DOWNLOAD_TIMEOUT,
);

test(
  'a YOLO-style detector with NonMaxSuppression',
  () => expectModelMatches('detector.onnx', images([1, 3, 64, 64], [1, 3, 96, 160]), { bound: 'upper' }),
  DOWNLOAD_TIMEOUT,
);

test(
  'DETR',
  () => expectModelMatches('detr.onnx', images([1, 3, 96, 128], [1, 3, 160, 224])),
  DOWNLOAD_TIMEOUT,
);
