// Each runtime behind one interface. `run()` takes plain arrays and gives plain arrays, so that copies in and
// out are timed.
import { mapValues } from '../tests/support/tensors.js';

const inBrowser = typeof document !== 'undefined';
const tool = (file) => new URL(`../tests/node_modules/${file}`, import.meta.url).href;

/** `entry` names another build's main file. The feeds whose names are `kept` go into the heap once, outside the timing. */
export async function plateau(bytes, feeds, { kernels, threads, kept = [], entry = '../dist/index.js' }) {
  const { loadSession } = await import(entry);
  const session = await loadSession(bytes, { maxShapes: feeds, kernels, threads });
  const inputs = { ...feeds };
  for (const name of kept) {
    inputs[name] = session.runtime.tensor(feeds[name].type, feeds[name].dims);
    inputs[name].data.set(feeds[name].data);
  }
  return { session, inputs, isSynchronous: true, run: () => session.run(inputs) };
}

/** onnxruntime-web does not expose its WebAssembly.Memory, so this watches the constructor while it starts. */
async function memoryMadeBy(action) {
  const { Memory } = WebAssembly;
  let made;
  WebAssembly.Memory = new Proxy(Memory, { construct: (_, [limits]) => (made = new Memory(limits)) });
  try {
    return [await action(), made];
  } finally {
    WebAssembly.Memory = Memory;
  }
}

export async function onnxruntime(bytes, feeds, { threads }) {
  const ort = await import(tool(`onnxruntime-web/dist/ort.${inBrowser ? 'wasm' : 'node'}.min.mjs`));
  ort.env.wasm.numThreads = threads;
  const options = { executionProviders: ['wasm'], logSeverityLevel: 3 };
  const [session, memory] = await memoryMadeBy(() => ort.InferenceSession.create(bytes, options));
  const inputs = mapValues(feeds, ({ type, data, dims }) => new ort.Tensor(type, data, dims));
  return { heapBytes: () => memory.buffer.byteLength, run: () => session.run(inputs) };
}

/** For one channels-last image in and `logits` out. The layout is changed once, outside the timing. */
export async function litert(bytes, { image }, { threads }) {
  const { loadAndCompile, loadLiteRt, Tensor } = await import('../build/bench/litert.js');
  await loadLiteRt(tool('@litertjs/core/wasm/'), { threads: threads > 1 });
  const model = await loadAndCompile(bytes, { accelerator: 'wasm', cpuOptions: { numThreads: threads } });
  const [, channels, height, width] = image.dims;
  const pixels = image.data.map(
    (_, at) => image.data[(at % channels) * height * width + Math.floor(at / channels)],
  );
  return {
    async run() {
      const input = new Tensor(pixels, [1, height, width, channels]);
      const [output] = await model.run([input]);
      const data = output.toTypedArray();
      input.delete();
      output.delete();
      return { logits: { type: 'float32', dims: [1, data.length], data } };
    },
  };
}
