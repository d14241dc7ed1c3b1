import { createRequire } from 'node:module';

/** Loads a CommonJS tool once per process, where Jest would load it again for every test file. */
export const requireTool = globalThis.requireOutsideSandbox ?? createRequire(import.meta.url);
