import { env, pipeline } from '@huggingface/transformers';

async function main() {
  Object.assign(env, { allowRemoteModels: false, allowLocalModels: true, useBrowserCache: false });
  // The library has pointed onnxruntime-web at a CDN by now. For Plateau it must not have.
  const { wasm } = env.backends.onnx;
  const wantsOtherBinary = wasm.wasmPaths !== undefined;
  if (wantsOtherBinary) wasm.wasmPaths = '/onnxruntime/';
  const embed = await pipeline('feature-extraction', 'minilm', { dtype: 'fp32' });
  const sentences = ['The heap never grows.', 'A somewhat longer sentence makes the first one need padding.'];
  const { dims, data } = await embed(sentences, { pooling: 'mean', normalize: true });
  await embed.dispose();
  return { wantsOtherBinary, isPlateau: 'plateau' in env.backends.onnx.versions, dims, data: [...data] };
}

main().then(
  (result) => (globalThis.outcome = result),
  (error) => (globalThis.outcome = String(error)),
);
