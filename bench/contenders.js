// Each runtime behind one interface. `run(step)` takes plain arrays and gives plain arrays, so that
// copies in and out are timed; `restart()` rewinds a row that has steps.
import { mapValues } from '../tests/support/tensors.js';

const inBrowser = typeof document !== 'undefined';
const tool = (file) => new URL(`../tests/node_modules/${file}`, import.meta.url).href;

export const stepFeeds = (row) => Array.from({ length: row.steps ?? 1 }, (_, step) => row.feeds(step));

/** What sizes Plateau's heap for a row. */
export function loadOptions(row, feeds = row.feeds()) {
  return { maxShapes: feeds, stream: row.stream?.() };
}

export async function plateau(row, bytes, feeds, { kernels, threads }) {
  const { loadSession } = await import('../dist/index.js');
  const options = loadOptions(row, feeds.at(-1));
  const session = await loadSession(bytes, { ...options, kernels, threads });
  const stream = options.stream && session.stream(options.stream);
  return {
    session,
    isSynchronous: true,
    run: stream ? (step) => stream.step(feeds[step]) : () => session.run(feeds[0]),
    restart: () => stream?.reset(options.stream.initial),
  };
}

/** onnxruntime-web does not expose its memory, but makes it in JavaScript. */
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

export async function onnxruntime(row, bytes, feeds, { threads }) {
  const ort = await import(tool(`onnxruntime-web/dist/ort.${inBrowser ? 'wasm' : 'node'}.min.mjs`));
  ort.env.wasm.numThreads = threads;
  const options = { executionProviders: ['wasm'], logSeverityLevel: 3 };
  const [session, memory] = await memoryMadeBy(() => ort.InferenceSession.create(bytes, options));
  const wrap = (tensors) => mapValues(tensors, ({ type, data, dims }) => new ort.Tensor(type, data, dims));
  const inputs = feeds.map(wrap);
  const heapBytes = () => memory.buffer.byteLength;
  if (!row.stream) return { heapBytes, run: () => session.run(inputs[0]), restart() {} };

  const { state: sources, initial } = row.stream();
  let state;
  return {
    heapBytes,
    restart: () => (state = wrap(initial)),
    async run(step) {
      const outputs = await session.run({ ...inputs[step], ...state });
      state = mapValues(sources, (output) => outputs[output]);
      return outputs;
    },
  };
}

/** For one channels-last image in and `logits` out. The layout is changed once, outside the timing. */
export async function litert(bytes, [{ image }], { threads }) {
  const { loadAndCompile, loadLiteRt, Tensor } = await import('../build/bench/litert.js');
  await loadLiteRt(tool('@litertjs/core/wasm/'), { threads: threads > 1 });
  const model = await loadAndCompile(bytes, { accelerator: 'wasm', cpuOptions: { numThreads: threads } });
  const [, channels, height, width] = image.dims;
  const pixels = image.data.map(
    (_, at) => image.data[(at % channels) * height * width + Math.floor(at / channels)],
  );
  return {
    restart() {},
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
