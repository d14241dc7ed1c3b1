import { createRequire } from 'node:module';
import { TestEnvironment } from 'jest-environment-node';

// Jest gives each test file its own copy of these classes, and onnxruntime's addon refuses the copies.
const SHARED_CLASSES =
  /^((Big)?(Int|Uint|Float)\d+(Clamped)?Array|(Shared)?ArrayBuffer|DataView|WebAssembly)$/;

export default class Environment extends TestEnvironment {
  constructor(config, context) {
    super(config, context);
    for (const name of Object.getOwnPropertyNames(globalThis)) {
      if (SHARED_CLASSES.test(name)) this.global[name] = globalThis[name];
    }
    this.global.requireOutsideSandbox = createRequire(import.meta.url);
  }
}
