// Compiled as an ES module and as CommonJS, with the declarations checked too.
import { createRuntime, loadSession, PlateauError, Tensor } from 'plateau-onnx';
import { loadGenerator } from 'plateau-onnx/generate';
import * as image from 'plateau-onnx/image';
import * as ort from 'plateau-onnx/ort';
import { fork } from 'plateau-onnx/pipes';
import * as worker from 'plateau-onnx/worker';

export const entries = [image, ort, worker, fork([1, 2], 2)];

ort.env.wasm.heapBytes = 2 ** 24;
export const create = (options: ort.InferenceSession.SessionOptions): Promise<ort.InferenceSession> =>
  ort.InferenceSession.create('model.onnx', options);

export async function use(): Promise<Float32Array> {
  const x = new Tensor('float32', [1, 2], [2]);
  const floats: Float32Array = x.data;
  // @ts-expect-error The data of a float32 tensor is a Float32Array and nothing else.
  const integers: Int32Array = x.data;
  const runtime = await createRuntime({ heapBytes: 2 ** 24, threads: integers.length, kernels: 'simd' });
  runtime[Symbol.dispose]();
  try {
    const session = await loadSession('model.onnx');
    return session.run<{ y: 'float32' }>({ x }).y.data;
  } catch (error) {
    if (error instanceof PlateauError && error.code === 'OUT_OF_MEMORY') return floats;
    throw error;
  }
}

export async function reply(): Promise<number[]> {
  const generator = await loadGenerator('model.onnx', { maxTokens: 64, cache: 'float16', threads: 1 });
  const ids: number[] = [];
  for await (const id of generator.generate([1, 2], { stopIds: [2], topK: 4 })) ids.push(id);
  return ids;
}
