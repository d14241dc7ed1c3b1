// Runs in a page, where a slice ends with a message and not with setImmediate.
import { importPlateau } from '../support/runtimes.js';

export default async function pauseAndAbort(_, read) {
  const { loadSession, Tensor } = await importPlateau();
  const model = new Blob([await read('counter')]);
  const session = await loadSession(model, { heapBytes: 2 ** 22, maxLoopTrips: Infinity });
  const frame = document.body.appendChild(document.createElement('iframe')).contentWindow;
  const x = { type: 'float32', dims: [1], data: new frame.Float32Array([5]) };
  const count = (trips, options) => session.runAsync({ x, trips: new Tensor('int64', [trips], []) }, options);

  // Only a timer ends this run, and the run may not set one itself.
  const controller = new AbortController();
  const { setTimeout: setTimer } = globalThis;
  let [slices, timers] = [0, 0];
  globalThis.setTimeout = (...args) => (timers++, setTimer(...args));
  const onProgress = () => ++slices === 3 && setTimer(() => controller.abort());
  const code = await count(1e12, { signal: controller.signal, onProgress }).catch((error) => error.code);
  globalThis.setTimeout = setTimer;
  return { code, timers, y: (await count(2)).y.data[0] };
}
