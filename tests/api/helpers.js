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
