// Finds a binary, compiles it, and checks that it is this version's.
import { PlateauError } from '../errors.js';
import { type KernelSet, nodeBuiltin, VERSION } from './host.js';

export type WasmSource = string | URL | ArrayBufferLike | ArrayBufferView | WebAssembly.Module;

export interface Binary {
  compiled: WebAssembly.Module;
  kernels: KernelSet;
}

const CURE = 'Serve the file that ships in plateau-onnx/dist, or say where it is with the `wasm` option.';

/** The package's own binaries, compiled once. Code is immutable and holds no heap. */
const packaged = new Map<string, Promise<Binary>>();

export function loadBinary(kernels: KernelSet, source: WasmSource | undefined): Promise<Binary> {
  if (source !== undefined) return compileSource(source);
  let binary = packaged.get(kernels);
  if (!binary) {
    binary = compileSource(packagedUrl(kernels));
    packaged.set(kernels, binary);
    binary.catch(() => packaged.delete(kernels));
  }
  return binary;
}

function packagedUrl(kernels: KernelSet): URL {
  try {
    // Bundlers look for exactly this form, and copy the file it names.
    return kernels === 'relaxed'
      ? new URL('./plateau-relaxed.wasm', import.meta.url)
      : new URL('./plateau-simd.wasm', import.meta.url);
  } catch (cause) {
    const message = `Plateau cannot tell where plateau-${kernels}.wasm is from here. Pass it as the \`wasm\` option.`;
    throw new PlateauError('ENVIRONMENT', message, { cause });
  }
}

function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice('[object '.length, -1);
}

async function compileSource(source: WasmSource): Promise<Binary> {
  // Tags, unlike instanceof, also know values from another realm.
  const tag = tagOf(source);
  const given = 'The `wasm` option';
  if (tag === 'WebAssembly.Module') return identify(source, given);
  if (ArrayBuffer.isView(source)) {
    return compileBytes(new Uint8Array(source.buffer, source.byteOffset, source.byteLength), given);
  }
  if (tag.endsWith('ArrayBuffer')) return compileBytes(new Uint8Array(source as ArrayBuffer), given);
  if (typeof source === 'string' || tag === 'URL')
    return compileLocation((source as string | URL).toString());
  const message = `${given} takes a URL, a path, bytes or a WebAssembly.Module, but got ${tag}.`;
  throw new PlateauError('INVALID_INPUT', message);
}

async function compileLocation(location: string): Promise<Binary> {
  const origin = `The wasm binary at ${location}`;
  const content = await read(location).catch((cause: unknown) => {
    const message = `${origin} could not be loaded: ${reasonOf(cause)}. ${CURE}`;
    throw new PlateauError('FETCH_FAILED', message, { cause });
  });
  return compileBytes(content, origin);
}

async function read(location: string): Promise<Uint8Array> {
  const fs = nodeBuiltin('node:fs');
  const url = nodeBuiltin('node:url');
  if (fs && url && !/^(https?|data|blob):/i.test(location)) {
    return fs.readFileSync(location.startsWith('file:') ? url.fileURLToPath(location) : location);
  }
  const response = await fetch(location);
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

function reasonOf(error: unknown): string {
  return (error as Partial<Error> | undefined)?.message ?? String(error);
}

async function compileBytes(bytes: Uint8Array, origin: string): Promise<Binary> {
  const start = String.fromCharCode(...bytes.subarray(0, 64));
  if (!start.startsWith('\0asm')) {
    const found = /^[^\w]*</.test(start) ? 'an HTML page, not WebAssembly' : 'not WebAssembly';
    throw new PlateauError('FETCH_FAILED', `${origin} is ${found}. ${CURE}`);
  }
  const compiled = await WebAssembly.compile(bytes as BufferSource).catch((cause: unknown) => {
    throw new PlateauError('ENVIRONMENT', `${origin} could not be compiled: ${reasonOf(cause)}`, { cause });
  });
  return identify(compiled, origin);
}

/** Reads the label that the build appends to each binary: "<version> <kernel set>". */
function identify(compiled: WebAssembly.Module, origin: string): Binary {
  const label = WebAssembly.Module.customSections(compiled, 'plateau').at(0);
  if (!label) throw new PlateauError('ENVIRONMENT', `${origin} is not a Plateau binary. ${CURE}`);
  const [version, kernels] = String.fromCharCode(...new Uint8Array(label)).split(' ');
  if (version !== VERSION) {
    const message = `${origin} is from Plateau ${version}, but the JavaScript is version ${VERSION}. ${CURE}`;
    throw new PlateauError('ENVIRONMENT', message);
  }
  return { compiled, kernels: kernels as KernelSet };
}
