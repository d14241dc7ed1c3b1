import { NonRealTimeVAD } from '@ricky0123/vad-web';

async function main() {
  const audio = new Float32Array(await (await fetch('/speech.f32')).arrayBuffer());
  const vad = await NonRealTimeVAD.new({
    modelURL: '/node_modules/@ricky0123/vad-web/dist/silero_vad_legacy.onnx',
    redemptionMs: 400,
    ortConfig: (ort) => (ort.env.wasm.wasmPaths = '/onnxruntime/'),
  });
  const segments = [];
  for await (const { start, end } of vad.run(audio, 16000)) segments.push({ start, end });
  return segments;
}

main().then(
  (segments) => (globalThis.outcome = segments),
  (error) => (globalThis.outcome = String(error)),
);
