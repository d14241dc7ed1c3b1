import { loadSession } from 'plateau-onnx';
import { loadSession as loadInWorker } from 'plateau-onnx/worker';
import { runSample } from './use.js';

const outcome = {
  main: await runSample(loadSession),
  threads: await runSample(loadSession, { threads: 2 }),
  worker: await runSample(loadInWorker),
};
console.log(JSON.stringify(outcome));
