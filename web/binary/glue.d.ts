// Emscripten's glue, which the build puts in this file's place. One glue serves both binaries.

/** The Embind module: whatever bindings/ registers. */
export type EmbindModule = Record<string, unknown>;

export default function createModule(options: {
  wasmMemory: WebAssembly.Memory;
  instantiateWasm(imports: WebAssembly.Imports, done: (instance: WebAssembly.Instance) => void): void;
}): Promise<EmbindModule>;
