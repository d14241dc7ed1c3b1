import { expectNodeMatches } from '../../support/index.js';

/** `expectNodeMatches` in the domain ai.onnx.ml, at float32's tolerance for every type. */
export const expectMl = (op, inputs, attributes, options) =>
  expectNodeMatches(`ai.onnx.ml.${op}`, inputs, attributes, { rtol: 1e-4, atol: 1e-5, ...options });
