// Starts and ends the workers behind the kernels' pool. bindings/threads.cpp is the other side.
import { abortedError, untilAborted } from '../abort.js';
import { PlateauError } from '../errors.js';
import { startNodeWorker, startWebWorker } from './assets.js';
import { reasonOf } from './host.js';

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
  if (globalThis.crossOriginIsolated === false) {
    throw new PlateauError(
      'ENVIRONMENT',
      `threads: ${threads} needs a cross-origin isolated page. Serve it over HTTPS or from localhost with the headers ` +
        '"Cross-Origin-Opener-Policy: same-origin" and "Cross-Origin-Embedder-Policy: require-corp", or use threads: 1.',
    );
  }
  if (typeof SharedArrayBuffer === 'undefined') {
    throw new PlateauError(
      'ENVIRONMENT',
      `threads: ${threads} needs SharedArrayBuffer, which this engine lacks.`,
    );
  }
}

const scriptUrl = (): URL => new URL('./thread.worker.js', import.meta.url);

function startNodeThread(): Thread | undefined {
  const worker = startNodeWorker(scriptUrl);
  if (!worker) return undefined;
  const ready = new Promise((resolve, reject) => worker.once('message', resolve).on('error', reject));
  return {
    ready: ready.then(() => worker.unref()),
    send: (request) => worker.postMessage(request),
    terminate: () => void worker.terminate(),
  };
}

function startWebThread(): Thread {
  const worker = startWebWorker(
    scriptUrl,
    () => new Worker(new URL('./thread.worker.js', import.meta.url), { type: 'module' }),
  );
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
  signal: AbortSignal | undefined,
): Promise<Workers> {
  const threads: Thread[] = [];
  try {
    while (threads.length < count) threads.push(startNodeThread() ?? startWebThread());
    for (const thread of threads) thread.send({ compiled, memory });
    await untilAborted(signal, () => Promise.all(threads.map((thread) => thread.ready)));
  } catch (cause) {
    terminateAll(threads);
    if (signal?.aborted) throw abortedError(signal);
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
