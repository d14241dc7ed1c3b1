import { MAX_HEAP_BYTES } from '../binary/index.js';
import { checkCount } from '../checks.js';
import { PlateauError } from '../errors.js';
import { ModelFiles } from '../files/model-files.js';
import { loadInOwnRuntime } from '../start.js';
import type { MemoryEstimate, ModelSource, Session } from '../types.js';
import { GeneratorHandle } from './generator.js';
import { planGenerator } from './plan.js';
import type { GeneratorOptions, TokenGenerator } from './types.js';

const UNBOUNDED_HEADROOM_BYTES = 256 * 2 ** 20;

/** Says which heap `loadGenerator` takes with these options, without loading the weights. */
export async function estimateGenerator(
  model: ModelSource,
  options: GeneratorOptions = {},
): Promise<MemoryEstimate> {
  const files = new ModelFiles(model, options, 'graph');
  return (await planGenerator(files, options).finally(() => files.release())).estimate;
}

/**
 * Loads a decoder, as Optimum, Transformers.js or onnxruntime-genai export them, into a heap that is enough for
 * any conversation of up to `maxTokens`. `quantizeActivations` is on by default.
 */
export async function loadGenerator(
  model: ModelSource,
  options: GeneratorOptions = {},
): Promise<TokenGenerator> {
  const files = new ModelFiles(model, options);
  const { threads, kernels, headroomBytes } = options;
  checkCount(headroomBytes, 'headroomBytes');
  const { plan, loadOptions, estimate, compiled } = await planGenerator(files, options);
  const wanted =
    estimate.heapBytes + (headroomBytes ?? (estimate.unbounded.length > 0 ? UNBOUNDED_HEADROOM_BYTES : 0));
  const heapBytes = options.heapBytes ?? Math.max(estimate.heapBytes, Math.min(wanted, MAX_HEAP_BYTES));
  // Threads need the binary compiled for shared memory.
  const wasm = (threads ?? 1) === 1 ? compiled : options.wasm;
  let session: Session | undefined;
  try {
    session = await loadInOwnRuntime(files, loadOptions, { heapBytes, threads, kernels, wasm });
    return new GeneratorHandle(session, plan);
  } catch (error) {
    session?.dispose();
    const isHeapFull = error instanceof PlateauError && error.code === 'OUT_OF_MEMORY';
    if (!isHeapFull || heapBytes >= estimate.heapBytes) throw error;
    // That error knows only of the part that did not fit: the weights, or the cache.
    const { heapBytes: neededBytes, exact } = estimate;
    const message = `A generator for ${plan.maxTokens} tokens needs a heapBytes of ${neededBytes}, but was given ${heapBytes}.`;
    throw new PlateauError('OUT_OF_MEMORY', message, { neededBytes, exact, cause: error });
  }
}
