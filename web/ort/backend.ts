// Plateau as an onnxruntime backend: one runtime for each session.
import { type Backend, env, type InferenceSession, type InferenceSessionHandler } from 'onnxruntime-common';
import { MAX_HEAP_BYTES, MAX_THREADS } from '../binary/index.js';
import { describe, invalid } from '../checks.js';
import { PlateauError } from '../errors.js';
import { estimateMemory, inspectModel } from '../start.js';
import type { Feeds, InputShapes, MemoryEstimate, MemoryStats, ModelSource, ValueInfo } from '../types.js';
import { downloaded, type Files, filesOf, keptCopy } from './files.js';
import { MovingRunner } from './moving-runner.js';
import { isOutOfMemory, loadByProxy, loadHere, type Runner } from './runner.js';

type Options = InferenceSession.SessionOptions;
type Overrides = NonNullable<Options['freeDimensionOverrides']>;

export interface Handler extends InferenceSessionHandler {
  memory(): Promise<MemoryStats>;
}

const MIB = 2 ** 20;

/** The app does not say how large its inputs get, so the heap is generous. Untouched pages cost no RAM. */
function heapFor({ heapBytes, weightBytes, exact }: MemoryEstimate): number | undefined {
  const headroom = exact ? 16 * MIB : 256 * MIB + Math.min(2 * weightBytes, 768 * MIB);
  // Past the largest heap, loadSession chooses.
  return heapBytes + headroom <= MAX_HEAP_BYTES ? heapBytes + headroom : undefined;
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

function shapeOf(dims: ValueInfo['dims'], overrides: Overrides): (number | string)[] {
  return (dims ?? []).map((dim) =>
    dim !== null && Object.hasOwn(overrides, dim) ? overrides[dim] : (dim ?? ''),
  );
}

function checkOverrides(overrides: Overrides): void {
  for (const [name, size] of Object.entries(overrides)) {
    if (Number.isInteger(size) && size >= 0) continue;
    throw invalid(
      `freeDimensionOverrides.${name} must be a whole number from 0 up, but got ${describe(size)}.`,
    );
  }
}

/** The shapes of the inputs that the overrides leave with no open dimension. */
async function fixedShapes(model: ModelSource, overrides: Overrides): Promise<InputShapes | undefined> {
  if (Object.keys(overrides).length === 0) return undefined;
  const { inputs } = await inspectModel(model);
  const shapes = inputs
    .filter(({ dims }) => dims)
    .map(({ name, dims }) => [name, shapeOf(dims, overrides)] as const);
  return Object.fromEntries(shapes.filter(([, shape]) => shape.every(Number.isInteger))) as InputShapes;
}

function rethrowWithCure(error: unknown): never {
  if (!isOutOfMemory(error)) throw error;
  const { message, neededBytes, exact, node } = error;
  if (neededBytes && neededBytes > MAX_HEAP_BYTES) throw error;
  const size = neededBytes ? `${neededBytes} or more` : 'another size';
  const cure = `Set ort.env.wasm.heapBytes to ${size} before the session is created.`;
  throw new PlateauError('OUT_OF_MEMORY', `${message} ${cure}`, { neededBytes, exact, node });
}

function handlerFor(session: Runner, overrides: Overrides): Handler {
  const metadataOf = ({ name, type, dims }: ValueInfo): InferenceSession.ValueMetadata => ({
    name,
    isTensor: true,
    type,
    shape: shapeOf(dims, overrides),
  });
  return {
    inputNames: session.inputs.map(({ name }) => name),
    outputNames: session.outputs.map(({ name }) => name),
    inputMetadata: session.inputs.map(metadataOf),
    outputMetadata: session.outputs.map(metadataOf),
    async run(feeds, fetches, { terminate }) {
      if (terminate) throw new PlateauError('ABORTED', 'The run was ended by its terminate option.');
      const given = Object.entries(fetches).filter(([, tensor]) => tensor);
      const into = given.length > 0 ? (Object.fromEntries(given) as Feeds) : undefined;
      try {
        // onnxruntime-common wraps the outputs in its own Tensor.
        return (await session.run(feeds as Feeds, {
          outputs: Object.keys(fetches),
          into,
        })) as typeof feeds;
      } catch (error) {
        rethrowWithCure(error);
      }
    },
    memory: () => session.memory(),
    dispose: () => session.dispose(),
    startProfiling() {},
    endProfiling() {},
  };
}

type LoadFiles = (files: Files, heapBytes?: number) => Promise<Runner>;

function loaderFor(proxy: boolean | undefined, threads: number, maxShapes?: InputShapes): LoadFiles {
  return ({ model, externalData }, heapBytes) =>
    (proxy ? loadByProxy : loadHere)(model, { externalData, heapBytes, threads, maxShapes });
}

async function load(source: ModelSource, options: Options, overrides: Overrides): Promise<Runner> {
  const { heapBytes, proxy } = env.wasm;
  const threads = threadCount();
  checkOverrides(overrides);
  // With nothing to estimate and no move to come, a URL is read once, in ranges.
  if (heapBytes !== undefined) return loaderFor(proxy, threads)(filesOf(source, options), heapBytes);

  const files = await downloaded(filesOf(source, options));
  const maxShapes = await fixedShapes(files.model, overrides);
  const loadFiles = loaderFor(proxy, threads, maxShapes);
  // An estimate would hold up the page, so behind a proxy the worker sizes its own heap.
  const estimate = proxy
    ? undefined
    : await estimateMemory(files.model, { externalData: files.externalData, threads, maxShapes });
  const generous = estimate && heapFor(estimate);
  const first = await loadFiles(files, generous).catch((error: unknown) => {
    // A phone may refuse that much, and loadSession then finds a heap that it can have.
    if (generous === undefined || !isOutOfMemory(error)) throw error;
    return loadFiles(files);
  });
  const hasFixedSizes = estimate?.exact && !maxShapes;
  return hasFixedSizes ? first : new MovingRunner(first, loadFiles.bind(undefined, await keptCopy(files)));
}

export const backend: Backend = {
  async init() {},

  async createInferenceSessionHandler(source, options = {}) {
    const overrides = options.freeDimensionOverrides ?? {};
    return handlerFor(await load(source, options, overrides).catch(rethrowWithCure), overrides);
  },
};
