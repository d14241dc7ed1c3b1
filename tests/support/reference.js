// Native onnxruntime, the source of expected values.
import { pythonSession } from './onnx/reference.js';
import { requireTool } from './require.js';
import { mapValues } from './tensors.js';

// Its rewrites are off, so that it computes what the file says.
const OPTIONS = { graphOptimizationLevel: 'disabled', intraOpNumThreads: 1, logSeverityLevel: 4 };

function toPlainTensor({ type, dims, data }) {
  const bits = type === 'float16' ? new Uint16Array(data.buffer, data.byteOffset, data.length) : data;
  return { type, dims: [...dims], data: bits };
}

/**
 * `source` is a path or the bytes of a model; `options` are onnxruntime's session options. For a model that
 * onnxruntime-node cannot run, `{ python: 'onnxruntime' }` or `{ python: 'onnx' }` picks a reference in Python.
 */
export async function referenceSession(source, options) {
  if (options?.python) return pythonSession(source, options.python);
  const { InferenceSession, Tensor } = requireTool('onnxruntime-node');
  const session = await InferenceSession.create(source, { ...OPTIONS, ...options });
  // The constructor turns float16 bits into a Float16Array where there is one, which the addon cannot read.
  const toOrtTensor = ({ type, data, dims }) =>
    Object.assign(new Tensor(type, data, dims), { cpuData: data });
  return {
    async run(feeds) {
      return mapValues(await session.run(mapValues(feeds, toOrtTensor)), toPlainTensor);
    },
    release: () => session.release(),
  };
}

export async function runReference(source, feeds, options) {
  const session = await referenceSession(source, options);
  try {
    return await session.run(feeds);
  } finally {
    await session.release();
  }
}
