import { loadSession } from 'plateau-onnx';
import { loadSession as loadInWorker } from 'plateau-onnx/worker';
import { runSample } from './use.js';

async function main() {
  globalThis.outcome = {
    page: await runSample(loadSession),
    simd: await runSample(loadSession, { kernels: 'simd' }),
    threads: await runSample(loadSession, { threads: 2 }),
    worker: await runSample(loadInWorker),
    workerThreads: await runSample(loadInWorker, { threads: 2 }),
  };
}

main();
