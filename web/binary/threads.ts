// Starts and ends the workers behind the kernels' pool. bindings/threads.cpp is the other side.
import { PlateauError } from '../errors.js';
import { nodeBuiltin, reasonOf } from './host.js';

export interface ThreadExports {
  /** Returns 0, or the size of a heap that has room for the workers' stacks. */
  plateau_create_pool(threads: number): number;
  plateau_serve(thread: number): void;
  plateau_report_failure(): void;
  plateau_stop_pool(): void;
}

export type ThreadRequest = { compiled: WebAssembly.Module; memory: WebAssembly.Memory } | { thread: number };

interface Thread {
  ready: Promise<unknown>;
  send(request: ThreadRequest): void;
  terminate(): void;
}

export interface Workers {
  /** Puts the workers to work, until `terminate` or until `owner` is collected. */
  serve(owner: object): void;
  terminate(): void;
}

export function requireSharedMemory(threads: number): void {
  // Only browsers define crossOriginIsolated.
  if (globalThis.crossOriginIsolated === false || typeof SharedArrayBuffer === 'undefined') {
    throw new PlateauError(
      'ENVIRONMENT',
      `threads: ${threads} needs a cross-origin isolated page. Serve it over HTTPS or from localhost with the headers ` +
        '"Cross-Origin-Opener-Policy: same-origin" and "Cross-Origin-Embedder-Policy: require-corp", or use threads: 1.',
    );
  }
}

const scriptUrl = (): URL => new URL('./thread.worker.js', import.meta.url);

function startNodeThread(threads: typeof import('node:worker_threads')): Thread {
  // The parent's flags, such as --input-type or --import, are not for this script.
  const worker = new threads.Worker(scriptUrl(), { execArgv: [] });
  const ready = new Promise((resolve, reject) => worker.once('message', resolve).on('error', reject));
  return {
    ready: ready.then(() => worker.unref()),
    send: (request) => worker.postMessage(request),
    terminate: () => void worker.terminate(),
  };
}

function createWebWorker(): Worker {
  try {
    // Bundlers look for exactly this form.
    return new Worker(new URL('./thread.worker.js', import.meta.url), { type: 'module' });
  } catch (error) {
    if ((error as Error).name !== 'SecurityError') throw error;
    return createCrossOriginWorker();
  }
}

/** A worker's script must have the page's origin, but may import one from a CDN. */
function createCrossOriginWorker(): Worker {
  const source = `import ${JSON.stringify(scriptUrl().href)};`;
  const url = URL.createObjectURL(new Blob([source], { type: 'text/javascript' }));
  const worker = new Worker(url, { type: 'module' });
  worker.addEventListener('message', () => URL.revokeObjectURL(url), { once: true });
  return worker;
}

function startWebThread(): Thread {
  const worker = createWebWorker();
  return {
    ready: new Promise((resolve, reject) => {
      worker.onmessage = resolve;
      worker.onerror = ({ message }) => reject(new Error(message || `${scriptUrl().href} did not load`));
    }),
    send: (request) => worker.postMessage(request),
    terminate: () => worker.terminate(),
  };
}

let abandoned: FinalizationRegistry<Thread[]> | undefined;

function terminateAll(threads: Thread[]): void {
  for (const thread of threads.splice(0)) thread.terminate();
}

/**
 * Resolves when each worker has an instance of its own on `memory`. Instantiating writes the static
 * data, so this must happen before the main instance starts.
 */
export async function startWorkers(
  count: number,
  compiled: WebAssembly.Module,
  memory: WebAssembly.Memory,
): Promise<Workers> {
  const threads: Thread[] = [];
  try {
    const node = nodeBuiltin('node:worker_threads');
    while (threads.length < count) threads.push(node ? startNodeThread(node) : startWebThread());
    for (const thread of threads) thread.send({ compiled, memory });
    await Promise.all(threads.map((thread) => thread.ready));
  } catch (cause) {
    terminateAll(threads);
    const message = `A worker thread could not be started: ${reasonOf(cause)}. threads: 1 needs none.`;
    throw new PlateauError('ENVIRONMENT', message, { cause });
  }
  return {
    serve(owner) {
      threads.forEach((thread, index) => thread.send({ thread: index + 1 }));
      (abandoned ??= new FinalizationRegistry(terminateAll)).register(owner, threads);
    },
    terminate: () => terminateAll(threads),
  };
}
