// A loaded model, on the caller's thread or in a worker, behind one interface.
import { invalid, sameDims, showDims } from '../checks.js';
import { bytesOf } from '../elements.js';
import { PlateauError } from '../errors.js';
import { loadSession } from '../start.js';
import type { Feeds, MemoryStats, ModelSource, RunOptions, Session } from '../types.js';
import { loadSession as loadInWorker } from '../worker/index.js';

export type Load = (model: ModelSource, options: Parameters<typeof loadSession>[1]) => Promise<Runner>;

export interface Runner extends Pick<Session, 'inputs' | 'outputs'> {
  run(feeds: Feeds, options: RunOptions): Promise<Feeds>;
  memory(): Promise<MemoryStats>;
  dispose(): Promise<void>;
}

export const isOutOfMemory = (error: unknown): error is PlateauError =>
  error instanceof PlateauError && error.code === 'OUT_OF_MEMORY';

function localRunner(session: Session, run: Session['run'] | Session['runAsync']): Runner {
  return {
    inputs: session.inputs,
    outputs: session.outputs,
    run: async (feeds, options) => (run as Session['run'])(feeds, options),
    memory: async () => session.runtime.memory(),
    dispose: async () => session.dispose(),
  };
}

export const loadHere: Load = async (model, options) => {
  const session = await loadSession(model, options);
  return localRunner(session, session.run);
};

/** A worker cannot write to the caller's tensors, so its outputs are copied into them. */
function copyInto(outputs: Feeds, into: Feeds): Feeds {
  for (const [name, target] of Object.entries(into)) {
    const { type, dims, data } = outputs[name];
    if (type !== target.type || !sameDims(dims, target.dims))
      throw invalid(
        `Output '${name}' is ${type} ${showDims(dims)}, but the tensor given for it is ${target.type} ${showDims(target.dims)}.`,
      );
    if (ArrayBuffer.isView(data)) bytesOf(target.data as ArrayBufferView).set(bytesOf(data));
    else Object.assign(target.data, data);
  }
  return { ...outputs, ...into };
}

export const loadByProxy: Load = async (model, options) => {
  try {
    const session = await loadInWorker(model, options);
    return {
      inputs: session.inputs,
      outputs: session.outputs,
      run: async (feeds, { outputs, into = {} }) => copyInto(await session.run(feeds, { outputs }), into),
      memory: () => session.memory(),
      dispose: () => session.dispose(),
    };
  } catch (error) {
    if (!(error instanceof PlateauError) || error.code !== 'ENVIRONMENT') throw error;
    const session = await loadSession(model, options);
    console.warn(
      `plateau-onnx: ort.env.wasm.proxy is set, but this session runs on the page's thread, in slices. ${error.message}`,
    );
    return localRunner(session, session.runAsync);
  }
};
