// The safety net for a worker's handles that are garbage-collected without a dispose.
import { PlateauError } from '../errors.js';
import type { Connection } from './connection.js';

/** It must not refer to the handle, or that would never be collected. */
interface Watched {
  connection: Connection;
  kind: 'session' | 'generator' | 'stream';
  stream?: number;
}

let registry: FinalizationRegistry<Watched> | undefined;
const warned = new WeakSet<Connection>();

function reclaim({ connection, kind, stream }: Watched): void {
  if (connection.ended) return;
  if (kind === 'stream')
    connection.call('disposeStream', () => ({ content: stream, transfer: [] })).catch(() => {});
  else connection.endWhenIdle(() => new PlateauError('DISPOSED', `The ${kind} has been disposed.`));
  if (warned.has(connection)) return;
  warned.add(connection);
  console.warn(
    `plateau-onnx: a ${kind} in a worker was garbage-collected without dispose(). It has been freed. ` +
      'This is said once for each worker.',
  );
}

/**
 * `link` is what all of a handle's methods refer to, since a caller may keep a method and drop the handle.
 * Returns the function that ends the watch.
 */
export function watch(link: object, watched: Watched): () => void {
  if (typeof FinalizationRegistry === 'undefined') return () => {};
  (registry ??= new FinalizationRegistry(reclaim)).register(link, watched, watched);
  return () => registry?.unregister(watched);
}
