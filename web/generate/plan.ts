// Works out, before any weight is loaded, how a model is fed and which heap it needs.
import { checkObject, checkWhole } from '../checks.js';
import { PlateauError } from '../errors.js';
import type { ModelFiles } from '../files/model-files.js';
import type { Context } from '../lifetime/context.js';
import type { Job } from '../lifetime/queue.js';
import { RuntimeHandle } from '../runtime.js';
import { Compiled } from '../session/compiled.js';
import { compile } from '../session/loader.js';
import { inScratch } from '../session/scratch.js';
import { SessionHandle } from '../session/session.js';
import type { LoadOptions, MemoryEstimate, StreamOptions } from '../types.js';
import { type Decoder, findDecoder, LOGITS, stateShapes } from './decoder.js';
import { CACHE_BRANCH, stepShapes } from './step-inputs.js';
import type { GeneratorOptions } from './types.js';

const DEFAULT_MAX_TOKENS = 2048;
/** Enough rows for the products to reach their speed, and few enough that the activations stay small. */
const CHUNK_TOKENS = 128;
const PAGE_BYTES = 65536;

export interface Plan extends Decoder {
  maxTokens: number;
  /** The most tokens that a step reads into an empty cache, and into one that holds some. */
  chunks: { first: number; later: number };
  stream: StreamOptions;
}

function planSteps(decoder: Decoder, { maxTokens = DEFAULT_MAX_TOKENS, cache }: GeneratorOptions): Plan {
  const { state, stepInputs } = decoder;
  const takesOneToken = stepInputs.some(({ name, dims }) => name === 'input_ids' && dims?.[1] === 1);
  const first = takesOneToken ? 1 : Math.min(CHUNK_TOKENS, maxTokens);
  // A merged decoder's second graph was traced with one token, so it may lack the mask that several need.
  const later = stepInputs.some(({ name }) => name === CACHE_BRANCH) ? 1 : first;
  const stream = {
    state: Object.fromEntries(state.map(({ input, output }) => [input, output])),
    initial: stateShapes(state, 0),
    maxShapes: stateShapes(state, maxTokens),
    cache,
  };
  return { ...decoder, maxTokens, chunks: { first, later }, stream };
}

function estimateSteps(model: Compiled, { stepInputs, stream, maxTokens, chunks }: Plan): MemoryEstimate {
  const maxShapes = [
    stepShapes(stepInputs, 0, chunks.first),
    stepShapes(stepInputs, maxTokens - chunks.later, chunks.later),
  ];
  return model.estimate(model.workload({ maxShapes, stream }));
}

/** A model that has no logits is compiled as it is, so that `findDecoder` can say what it lacks. */
function* compileDecoder(context: Context, files: ModelFiles, options: LoadOptions): Job<number> {
  try {
    return yield* compile(context, files, options);
  } catch (error) {
    if (!(error instanceof PlateauError) || error.code !== 'INVALID_INPUT') throw error;
    return yield* compile(context, files, { ...options, lastPosition: undefined });
  }
}

export interface Planned {
  plan: Plan;
  loadOptions: LoadOptions;
  estimate: MemoryEstimate;
  /** The binary, compiled for one thread. */
  compiled: WebAssembly.Module;
}

export async function planGenerator(files: ModelFiles, options: GeneratorOptions): Promise<Planned> {
  checkObject(options, 'The options');
  checkWhole(options.maxTokens, 'maxTokens', 1);
  const loadOptions = {
    ...options,
    quantizeActivations: options.quantizeActivations ?? true,
    lastPosition: [LOGITS],
    maxShapes: undefined,
    stream: undefined,
  };
  return inScratch(files, loadOptions, function* (context) {
    const model = new Compiled(context, yield* compileDecoder(context, files, loadOptions));
    const plan = planSteps(findDecoder(new SessionHandle(new RuntimeHandle(context), model)), options);
    const estimate = estimateSteps(model, plan);
    // The logits stay in a heap tensor. One more page covers its bookkeeping.
    const logitPages = Math.ceil((4 * (plan.logits.dims.at(-1) as number)) / PAGE_BYTES) + 1;
    estimate.heapBytes += logitPages * PAGE_BYTES;
    return { plan, loadOptions, estimate, compiled: context.engine.compiled };
  });
}
