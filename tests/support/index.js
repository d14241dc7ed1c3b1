export * from './builder.js';
export * from './compare.js';
export * from './differential.js';
export { typeCode } from './proto.js';
export * from './random.js';
export * from './reference.js';
export * from './runtimes.js';
export * from './tensors.js';
