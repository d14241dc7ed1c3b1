// Plateau as an onnxruntime backend: one runtime for each session.
import { type Backend, env, type InferenceSession, type InferenceSessionHandler } from 'onnxruntime-common';
import { MAX_HEAP_BYTES, MAX_THREADS } from '../binary/index.js';
import { describe, invalid } from '../checks.js';
import { PlateauError } from '../errors.js';
import { readSource } from '../files/source.js';
import { estimateMemory, inspectModel, loadSession } from '../start.js';
import type {
  Feeds,
  InputShapes,
  LoadOptions,
  MemoryEstimate,
  ModelSource,
  RunOptions,
  Session,
  TensorLike,
  ValueInfo,
} from '../types.js';

type Options = InferenceSession.SessionOptions;
type Overrides = NonNullable<Options['freeDimensionOverrides']>;

const MIB = 2 ** 20;

/** The app does not say how large its inputs get. Pages that are never touched cost no RAM. */
function heapFor({ heapBytes, weightBytes, exact }: MemoryEstimate): number {
  const headroom = exact ? 16 * MIB : 256 * MIB + Math.min(2 * weightBytes, 768 * MIB);
  return Math.max(heapBytes, Math.min(heapBytes + headroom, MAX_HEAP_BYTES));
}

/** As in onnxruntime-web: by default half of the cores up to 4, and 1 on a page that is not isolated. */
function threadCount(): number {
  if (globalThis.crossOriginIsolated === false || typeof SharedArrayBuffer === 'undefined') return 1;
  const { numThreads = 0 } = env.wasm;
  if (Number.isInteger(numThreads) && numThreads > 0) return Math.min(numThreads, MAX_THREADS);
  const cores =
    globalThis.crossOriginIsolated && typeof Worker !== 'undefined' ? navigator.hardwareConcurrency : 1;
  return Math.min(4, Math.ceil((cores || 1) / 2));
}

/** Reads each file once, for the estimate and the load. */
function externalDataOf({ externalData = [] }: Options): LoadOptions['externalData'] {
  const plain = (path: string): string => path.replace(/^\.\//, '');
  const sources = new Map<string, ModelSource>(
    externalData.map((file) =>
      typeof file === 'string' ? [plain(file), file] : [plain(file.path), file.data],
    ),
  );
  return async (location) => {
    const source = sources.get(plain(location));
    if (source === undefined) throw new Error('it is not listed in the externalData option');
    const bytes = await readSource(source, { what: 'The file' });
    sources.set(plain(location), bytes);
    return bytes;
  };
}

function shapeOf(dims: ValueInfo['dims'], overrides: Overrides): (number | string)[] {
  return (dims ?? []).map((dim) =>
    dim !== null && Object.hasOwn(overrides, dim) ? overrides[dim] : (dim ?? ''),
  );
}

/** The shapes of the inputs that the overrides leave with no open dimension. */
async function fixedShapes(model: Uint8Array, overrides: Overrides): Promise<InputShapes | undefined> {
  if (Object.keys(overrides).length === 0) return undefined;
  for (const [name, size] of Object.entries(overrides)) {
    if (Number.isInteger(size) && size >= 0) continue;
    throw invalid(
      `freeDimensionOverrides.${name} must be a whole number from 0 up, but got ${describe(size)}.`,
    );
  }
  const { inputs } = await inspectModel(model);
  const shapes = inputs
    .filter(({ dims }) => dims)
    .map(({ name, dims }) => [name, shapeOf(dims, overrides)] as const);
  return Object.fromEntries(shapes.filter(([, shape]) => shape.every(Number.isInteger))) as InputShapes;
}

function rethrowWithCure(error: unknown): never {
  if (!(error instanceof PlateauError) || error.code !== 'OUT_OF_MEMORY') throw error;
  const { message, neededBytes, exact, node } = error;
  const size = neededBytes ? `${neededBytes} or more` : 'another size';
  const cure = `Set ort.env.wasm.heapBytes to ${size} before the session is created.`;
  throw new PlateauError('OUT_OF_MEMORY', `${message} ${cure}`, { neededBytes, exact, node });
}

function handlerFor(session: Session, overrides: Overrides): InferenceSessionHandler {
  const metadataOf = ({ name, type, dims }: ValueInfo): InferenceSession.ValueMetadata => ({
    name,
    isTensor: true,
    type,
    shape: shapeOf(dims, overrides),
  });
  // Apps ask for a proxy to keep the page responsive.
  const run: (feeds: Feeds, options: RunOptions) => unknown = env.wasm.proxy ? session.runAsync : session.run;
  return {
    inputNames: session.inputs.map(({ name }) => name),
    outputNames: session.outputs.map(({ name }) => name),
    inputMetadata: session.inputs.map(metadataOf),
    outputMetadata: session.outputs.map(metadataOf),
    async run(feeds, fetches, { terminate }) {
      if (terminate) throw new PlateauError('ABORTED', 'The run was ended by its terminate option.');
      const given = Object.entries(fetches).filter(([, tensor]) => tensor);
      const into = given.length > 0 ? (Object.fromEntries(given) as Record<string, TensorLike>) : undefined;
      try {
        // onnxruntime-common wraps the outputs in its own Tensor.
        return (await run(feeds, {
          outputs: Object.keys(fetches),
          into,
        })) as typeof feeds;
      } catch (error) {
        rethrowWithCure(error);
      }
    },
    dispose: async () => session.dispose(),
    startProfiling() {},
    endProfiling() {},
  };
}

export const backend: Backend = {
  async init() {},

  async createInferenceSessionHandler(source, options = {}) {
    let { heapBytes } = env.wasm;
    const threads = threadCount();
    const overrides = options.freeDimensionOverrides ?? {};
    const model = await readSource(source, { what: 'The model' });
    const load = {
      threads,
      externalData: externalDataOf(options),
      maxShapes: await fixedShapes(model, overrides),
    };
    heapBytes ??= heapFor(await estimateMemory(model, load));
    return handlerFor(await loadSession(model, { ...load, heapBytes }).catch(rethrowWithCure), overrides);
  },
};
