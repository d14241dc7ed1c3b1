// No bundler: each place imports the package's files as they are. `?places=a,b` picks what to try.
import { loadSession } from './node_modules/plateau-onnx/dist/index.js';
import { loadSession as loadInWorker } from './node_modules/plateau-onnx/dist/worker.js';
import { runSample } from './use.js';

const query = new URLSearchParams(location.search);
const nextMessage = (port) => new Promise((resolve) => (port.onmessage = ({ data }) => resolve(data)));

const places = {
  page: () => runSample(loadSession),
  threads: () => runSample(loadSession, { threads: 2 }),
  worker: () => runSample(loadInWorker),
  missing: () => runSample(loadSession, { wasm: '/assets/missing.wasm' }),

  async cdn() {
    const other = await import(`${query.get('cdn')}/node_modules/plateau-onnx/dist/index.js`);
    return runSample(other.loadSession, { threads: 2 });
  },

  async serviceWorker() {
    await navigator.serviceWorker.register('service-worker.js', { type: 'module' });
    const { active } = await navigator.serviceWorker.ready;
    const { port1, port2 } = new MessageChannel();
    active.postMessage(null, [port2]);
    return nextMessage(port1);
  },

  /** Gives the first sample of each of four blocks, for an input that is always 1. */
  async audioWorklet() {
    const wasm = await WebAssembly.compileStreaming(
      fetch('node_modules/plateau-onnx/dist/plateau-simd.wasm'),
    );
    const context = new OfflineAudioContext(1, 4 * 128, 16000);
    await context.audioWorklet.addModule('audio-worklet.js');
    const worklet = new AudioWorkletNode(context, 'running-sum', { processorOptions: { wasm } });
    const source = new ConstantSourceNode(context);
    source.connect(worklet).connect(context.destination);
    source.start();
    const state = await nextMessage(worklet.port);
    if (state !== 'ready') return state;
    return [...(await context.startRendering()).getChannelData(0).filter((_, index) => index % 128 === 0)];
  },
};

const outcome = {};
for (const name of query.get('places').split(',')) outcome[name] = await places[name]().catch(String);
globalThis.outcome = outcome;
await fetch('/outcome', { method: 'POST', body: JSON.stringify(outcome) });
