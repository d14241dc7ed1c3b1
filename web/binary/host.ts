// What the JavaScript engine and its host offer.

declare const PLATEAU_VERSION: string;
/** The package's version, filled in by the build. */
export const VERSION: string = PLATEAU_VERSION;

export type KernelSet = 'simd' | 'relaxed';

interface NodeBuiltins {
  'node:fs': typeof import('node:fs');
  'node:path': typeof import('node:path');
  'node:url': typeof import('node:url');
  'node:worker_threads': typeof import('node:worker_threads');
  'node:zlib': typeof import('node:zlib');
}

/**
 * One of Node's modules, or undefined elsewhere. Unlike an import, bundlers do not see it.
 * @internal
 */
export function nodeBuiltin<Name extends keyof NodeBuiltins>(name: Name): NodeBuiltins[Name] | undefined {
  const host = (globalThis as { process?: { getBuiltinModule?(name: string): unknown } }).process;
  return host?.getBuiltinModule?.(name) as NodeBuiltins[Name] | undefined;
}

/** Whether the engine accepts a function that applies one SIMD instruction to its v128 parameter. */
function acceptsInstruction(opcode: number[]): boolean {
  const header = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
  const types = [1, 6, 1, 0x60, 1, 0x7b, 1, 0x7b];
  const functions = [3, 2, 1, 0];
  const body = [0, 0x20, 0, 0xfd, ...opcode, 0x0b];
  const code = [10, body.length + 2, 1, body.length, ...body];
  return WebAssembly.validate(new Uint8Array([...header, ...types, ...functions, ...code]));
}

const V128_NOT = [0x4d];
const I32X4_RELAXED_TRUNC_F32X4_S = [0x81, 0x02];

export function supportsKernels(kernels: KernelSet): boolean {
  return acceptsInstruction(kernels === 'simd' ? V128_NOT : I32X4_RELAXED_TRUNC_F32X4_S);
}

/** The message of whatever the host threw, as part of a sentence. */
export function reasonOf(error: unknown): string {
  return String((error as Partial<Error> | undefined)?.message ?? error).replace(/\.$/, '');
}

/** Before V8 13 (Node 22 and 23), the compiler spills the relaxed kernels' larger tile from its registers. */
export function isRelaxedSlower(): boolean {
  const host = (globalThis as { process?: { versions?: { v8?: string } } }).process;
  return parseInt(host?.versions?.v8 ?? '') < 13;
}
