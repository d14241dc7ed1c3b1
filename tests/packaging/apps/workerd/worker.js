import { loadSession } from 'plateau-onnx';
import wasm from 'plateau-onnx/plateau-simd.wasm';
import { runSample } from './use.js';

export default {
  fetch: async () => Response.json({ workerd: await runSample(loadSession, { wasm }) }),
};
