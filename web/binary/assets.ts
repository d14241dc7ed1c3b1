// Where the package's binaries and workers' scripts are at run time. Callers write
// `new URL('./file', import.meta.url)` in full, as bundlers look for exactly that form.
import { nodeBuiltin } from './host.js';

/** Mends the URL of a file of dist/ where a bundler is known to get it wrong. */
export function assetUrl(bundled: URL): string {
  const { href } = bundled;
  // Before version 8, Vite's dev server moves a package's scripts and leaves its other files behind.
  if (href.includes('/.vite/deps/')) return href.replace('/.vite/deps/', '/plateau-onnx/dist/');
  // webpack gives server code a path on the site, with a hash in its name, but keeps the module's own URL.
  const name = /^\/.*\/([\w-]+(?:\.worker)?)\.\w+(\.wasm|\.js)$/.exec(href);
  if (name && nodeBuiltin('node:fs')) return import.meta.url.replace(/[^/]*$/, name[1] + name[2]);
  return href;
}

/**
 * Starts one of the package's workers in a browser. `script` gives its URL, and `start` is
 * `() => new Worker(new URL('./name.worker.js', import.meta.url), { type: 'module' })`.
 */
export function startWebWorker(script: () => URL, start: () => Worker): Worker {
  const url = assetUrl(script());
  if (url !== script().href) return new Worker(url, { type: 'module' });
  if (/^https?:/.test(url) && !url.startsWith(`${location.origin}/`)) return startCrossOriginWorker(url);
  return start();
}

/** A worker's script must have the page's origin, but may import one from a CDN. */
function startCrossOriginWorker(url: string): Worker {
  const stub = URL.createObjectURL(new Blob([`import ${JSON.stringify(url)};`], { type: 'text/javascript' }));
  const worker = new Worker(stub, { type: 'module' });
  for (const event of ['message', 'error'])
    worker.addEventListener(event, () => URL.revokeObjectURL(stub), { once: true });
  return worker;
}

/**
 * Starts one of the package's workers in Node, or returns undefined elsewhere.
 * @internal
 */
export function startNodeWorker(script: () => URL): import('node:worker_threads').Worker | undefined {
  const threads = nodeBuiltin('node:worker_threads');
  const url = nodeBuiltin('node:url');
  if (!threads || !url) return undefined;
  // The parent's flags, such as --input-type or --import, are not for this script.
  return new threads.Worker(new url.URL(assetUrl(script())), { execArgv: [] });
}
