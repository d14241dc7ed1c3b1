import { createRuntime, PlateauError } from 'plateau-onnx';
import { MIB } from './models.js';

/** What must be the same after anything that leaves nothing behind. */
export function footprint(runtime) {
  const { usedBytes, largestFreeBytes, runBytes } = runtime.memory();
  return { usedBytes, largestFreeBytes, runBytes };
}

/** A test with a runtime of its own, whose heap must end as it began once all its resources are disposed. */
export const inRuntime =
  (use, heapBytes = 16 * MIB) =>
  async (...args) => {
    const runtime = await createRuntime({ heapBytes });
    const before = footprint(runtime);
    const scope = runtime.scope();
    const load = async (...loadArgs) => scope.use(await runtime.load(...loadArgs));
    await use({ runtime, scope, load }, ...args);
    scope.dispose();
    expect(runtime.liveResources()).toEqual([]);
    expect(footprint(runtime)).toEqual(before);
    runtime.dispose();
  };

/** The PlateauError of a function that throws, or of a promise that rejects. */
export async function failure(action, code, message = /./) {
  let error;
  try {
    await (typeof action === 'function' ? action() : action);
  } catch (thrown) {
    error = thrown;
  }
  if (!(error instanceof PlateauError)) throw error ?? new Error(`Expected ${code}, but the call succeeded`);
  expect(`${error.code}: ${error.message}`).toMatch(new RegExp(`^${code}: `));
  expect(error.message).toMatch(message);
  return error;
}

export const values = ({ data }) => Array.from(data);

export const nextTurn = () => new Promise((resolve) => setImmediate(resolve));

/** Resolves when an async run is paused with memory in hand. */
export async function untilRunning(runtime) {
  while (runtime.memory().runBytes === 0) await nextTurn();
}

export const detach = (view) => structuredClone(view.buffer, { transfer: [view.buffer] });

/**
 * Fails the first request that `call` makes of the heap, then the second, and so on to the last. A call may
 * get by without what it asked for: then its result is passed to `undo`, which must take back its effects.
 * A call that makes tens of thousands of requests can be failed at ever wider steps, `spread` of the way so far.
 */
export async function failEachRequest(runtime, call, { afterFailure, undo, spread = 0 } = {}) {
  const failNth = (n) => runtime[Symbol.for('plateau.failNthRequest')](n);
  const isNextToFail = () => {
    try {
      return void runtime.tensor('int8', []).dispose();
    } catch {
      return true;
    }
  };
  const before = footprint(runtime);
  let failures = 0;
  for (let n = 1; ; n += 1 + Math.floor(n * spread)) {
    failNth(n);
    try {
      const result = await call();
      const wasLast = spread > 0 || isNextToFail();
      failNth(0);
      if (wasLast) return { result, failures };
      await undo?.(result);
    } catch (error) {
      if (error.code !== 'OUT_OF_MEMORY' || !(error.neededBytes > 0))
        throw new Error(`Request ${n}: ${error.stack}`);
      failures++;
      afterFailure?.();
    }
    expect({ n, ...footprint(runtime) }).toEqual({ n, ...before });
  }
}
