import { createRuntime } from 'plateau-onnx';
import { model, node, random } from '../../support/index.js';

// With more threads, fewer heads share a task and the bands of queries change.
test('grouped heads give the same bits on any number of threads, in each form of cache', async () => {
  const rng = random(1);
  const tokens = (heads) => ['float32', [1, 'added', heads * 20]];
  const past = ['float32', [1, 1, 'past', 20]];
  const bytes = model({
    opset: 25,
    inputs: { q: tokens(7), k: tokens(1), pastKey: past, pastValue: past },
    nodes: [
      node('Attention', ['q', 'k', 'k', '', 'pastKey', 'pastValue'], ['y', 'key', 'value'], {
        q_num_heads: 7,
        kv_num_heads: 1,
        is_causal: 1,
        left_window_size: 150,
      }),
    ],
    outputs: { y: 'float32', key: 'float32', value: 'float32' },
  });
  const steps = [90, 200, 1, 3].map((added) => ({ q: rng.f32([1, added, 140]), k: rng.f32([1, added, 20]) }));
  const capacity = [1, 1, 300, 20];
  const options = {
    state: { pastKey: 'key', pastValue: 'value' },
    maxShapes: { pastKey: capacity, pastValue: capacity },
  };

  async function bitsOn(threads) {
    const runtime = await createRuntime({ heapBytes: 8 << 20, threads });
    const session = await runtime.load(bytes);
    const outputs = ['float32', 'float16', 'int8'].flatMap((cache) => {
      const stream = session.stream({ ...options, cache });
      return steps.map((feeds) => new Uint8Array(stream.step(feeds).y.data.buffer));
    });
    runtime.dispose();
    return Buffer.concat(outputs);
  }

  const expected = await bitsOn(1);
  for (const threads of [2, 4]) expect((await bitsOn(threads)).equals(expected)).toBe(true);
});
