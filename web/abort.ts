// Ends waits that a caller's signal does not reach by itself.
import { describe, invalid } from './checks.js';
import { PlateauError } from './errors.js';

export function checkSignal(signal: AbortSignal | undefined): void {
  if (signal != null && typeof signal.addEventListener !== 'function')
    throw invalid(`signal must be an AbortSignal, but got ${describe(signal)}.`);
}

export const abortedError = (signal?: AbortSignal): PlateauError =>
  new PlateauError('ABORTED', 'The call was aborted.', { cause: signal?.reason });

/** An AudioWorklet has none, and nothing to download. */
export const newController = (): AbortController | undefined =>
  typeof AbortController === 'undefined' ? undefined : new AbortController();

/**
 * Fails with ABORTED as soon as `signal` aborts. The signal that `work` gets aborts then too, and also when
 * `work` fails, so that what it has started ends with it.
 */
export async function untilAborted<T>(
  signal: AbortSignal | undefined,
  work: (signal: AbortSignal | undefined) => Promise<T>,
): Promise<T> {
  checkSignal(signal);
  if (signal?.aborted) throw abortedError(signal);
  const controller = newController();
  let onAbort = (): void => {};
  try {
    return await new Promise<T>((resolve, reject) => {
      signal?.addEventListener('abort', (onAbort = () => reject(abortedError(signal))));
      work(controller?.signal).then(resolve, reject);
    });
  } catch (error) {
    controller?.abort();
    throw error;
  } finally {
    signal?.removeEventListener('abort', onAbort);
  }
}
