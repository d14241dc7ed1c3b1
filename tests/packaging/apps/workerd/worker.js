import { loadSession } from 'plateau-onnx';
import wasm from 'plateau-onnx/plateau-simd.wasm';
import { session } from './recipe.js';
import { x } from './sample.js';
import { runSample } from './use.js';

export default {
  fetch: async () =>
    Response.json({
      atStart: [...session.run({ x }).y.data],
      inRequest: await runSample(loadSession, { wasm }),
    }),
};
