const { loadSession } = require('plateau-onnx');
const { loadSession: loadInWorker } = require('plateau-onnx/worker');

import('./use.js').then(async ({ runSample }) => {
  const outcome = {
    main: await runSample(loadSession),
    threads: await runSample(loadSession, { threads: 2 }),
    worker: await runSample(loadInWorker),
  };
  console.log(JSON.stringify(outcome));
});
