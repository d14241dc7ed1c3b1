// A thread of the kernels' pool. It runs nothing but kernel tasks, which call no import, so it needs no glue.
import { nodeBuiltin } from './host.js';
import type { ThreadExports, ThreadRequest } from './threads.js';

const port = (nodeBuiltin('node:worker_threads')?.parentPort ?? globalThis) as unknown as MessagePort;
let exports: ThreadExports;

function unavailable(): never {
  throw new Error('A kernel task called JavaScript from a worker thread.');
}

function instantiate(compiled: WebAssembly.Module, memory: WebAssembly.Memory): ThreadExports {
  const imports: WebAssembly.Imports = {};
  for (const { module, name, kind } of WebAssembly.Module.imports(compiled)) {
    (imports[module] ??= {})[name] = kind === 'memory' ? memory : unavailable;
  }
  return new WebAssembly.Instance(compiled, imports).exports as unknown as ThreadExports;
}

port.onmessage = ({ data: request }: MessageEvent<ThreadRequest>) => {
  if ('compiled' in request) {
    exports = instantiate(request.compiled, request.memory);
    port.postMessage('ready');
    return;
  }
  try {
    exports.plateau_serve(request.thread);
  } catch (error) {
    exports.plateau_report_failure();
    throw error;
  }
  port.close();
};
