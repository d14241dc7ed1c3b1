const { loadSession } = require('plateau-onnx');
const { runSample } = require('./use.js');

runSample(loadSession).then((page) => (globalThis.outcome = { page }));
