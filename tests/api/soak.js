// Shows that nothing accumulates by run count, in wasm or in JavaScript:
//   node --expose-gc tests/api/soak.js [stream steps] [async runs]
// It exits with 1 if something does.
import { f32, importPlateau, tensor } from '../support/index.js';
import { addOne, echo, MIB, runningSum, SUM_STREAM, sumStep } from './models.js';

const [steps = 1_000_000, runs = 100_000] = process.argv.slice(2).map(Number);
/** The engine's own compiled code and feedback move its heap by about this much. */
const JS_NOISE_BYTES = 256 * 1024;

const { createRuntime } = await importPlateau();
const runtime = await createRuntime({ heapBytes: 4 * MIB });
const stream = (await runtime.load(runningSum)).stream(SUM_STREAM);
const words = (await runtime.load(echo)).stream({ state: { last: 'remembered' } });
const session = await runtime.load(addOne);
const { signal } = new AbortController();
const scope = runtime.scope();
const feeds = sumStep([1, 1]);
const inputs = Array.from({ length: 64 }, (_, length) => ({ x: f32(1, [length]) }));

const WORKLOADS = [
  ['stream steps', steps, () => void stream.step(feeds)],
  [
    'stream steps with new strings',
    runs,
    (call) => void words.step({ word: tensor('string', [`word ${call}`]) }),
  ],
  ['runAsync calls', runs, (call) => session.runAsync(inputs[call % 64], { signal, onProgress() {} })],
  ['failing runAsync calls', runs, () => session.runAsync({}, { signal }).catch(() => {})],
  ['held outputs', runs, (call) => session.run(inputs[call % 64], { scope }).y.dispose()],
  ['profiles', runs, (call) => void session.profile(inputs[call % 64])],
];

async function measure() {
  await new Promise((resolve) => setImmediate(resolve));
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  const { usedBytes, largestFreeBytes } = runtime.memory();
  return { usedBytes, largestFreeBytes, js: heapUsed + arrayBuffers };
}

for (const [name, count, work] of WORKLOADS) {
  const repeat = async (from, to) => {
    for (let call = from; call < to; call++) {
      const pending = work(call);
      if (pending) await pending;
    }
  };
  await repeat(count, count + 5000);
  const before = await measure();
  await repeat(0, count);
  const after = await measure();
  const [wasm, js] = [after.usedBytes - before.usedBytes, after.js - before.js];
  const isFlat = wasm === 0 && after.largestFreeBytes === before.largestFreeBytes && js < JS_NOISE_BYTES;
  console.log(
    `${isFlat ? 'flat   ' : 'GROWING'} ${count} ${name}: wasm ${wasm} bytes, JavaScript ${js} bytes`,
  );
  if (!isFlat) process.exitCode = 1;
}
