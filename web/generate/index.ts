// Text generation with decoder models, in a heap that is fixed for the whole conversation.
export { PlateauError } from '../errors.js';
export { estimateGenerator, loadGenerator } from './load.js';
export type {
  GenerateOptions,
  GeneratorOptions,
  SamplingOptions,
  TokenGenerator,
  TokenIds,
} from './types.js';
