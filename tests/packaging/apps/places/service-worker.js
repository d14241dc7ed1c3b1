import { loadSession } from './node_modules/plateau-onnx/dist/index.js';
import { runSample } from './use.js';

self.onmessage = (event) =>
  event.waitUntil(runSample(loadSession).then((y) => event.ports[0].postMessage(y)));
