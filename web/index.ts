export { PlateauError } from './errors.js';
export { createRuntime, estimateMemory, inspectModel, loadSession } from './start.js';
export { Tensor } from './tensor.js';
export type * from './types.js';
