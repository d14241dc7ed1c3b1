import * as ort from 'onnxruntime-web';
import { model, x } from './sample.js';

async function main() {
  let memories = 0;
  WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
    construct(Memory, args) {
      memories++;
      return new Memory(...args);
    },
  });
  const warnings = [];
  console.warn = (text) => warnings.push(text);
  ort.env.wasm.proxy = true;
  const session = await ort.InferenceSession.create(model);
  const { y } = await session.run({ x: new ort.Tensor(x.type, x.data, x.dims) });
  await session.release();
  return { memories, warnings, y: [...y.data] };
}

main().then(
  (result) => (globalThis.outcome = result),
  (error) => (globalThis.outcome = String(error)),
);
