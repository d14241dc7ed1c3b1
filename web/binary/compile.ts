// Finds a binary, compiles it, and checks that it is this version's.
import { newController, untilAborted } from '../abort.js';
import { PlateauError } from '../errors.js';
import { assetUrl } from './assets.js';
import { type KernelSet, nodeBuiltin, reasonOf, VERSION } from './host.js';
import { withSharedMemory } from './shared-memory.js';

export type WasmSource = string | URL | ArrayBufferLike | ArrayBufferView | WebAssembly.Module;

export interface Binary {
  compiled: WebAssembly.Module;
  kernels: KernelSet;
}

const OPTION = 'The `wasm` option';
const CURE = 'Serve the file that ships in plateau-onnx/dist, or say where it is with the `wasm` option.';

interface Shared {
  binary: Promise<Binary>;
  controller: AbortController | undefined;
  /** The calls that have asked for it, less those that gave up before it came. */
  askers: number;
}

/** The package's own binaries, compiled once. Code is immutable and holds no heap. */
const packaged = new Map<string, Shared>();

/** `shared` asks for a binary that imports a shared memory, as threads need. */
export async function loadBinary(
  kernels: KernelSet,
  source: WasmSource | undefined,
  shared: boolean,
  signal: AbortSignal | undefined,
): Promise<Binary> {
  if (source !== undefined) return untilAborted(signal, (own) => compileSource(source, shared, own));
  const key = `${kernels} ${shared}`;
  const entry = packaged.get(key) ?? startLoading(kernels, shared);
  packaged.set(key, entry);
  entry.askers++;
  try {
    return await untilAborted(signal, () => entry.binary);
  } catch (error) {
    // The download goes on for as long as any call waits for it.
    if (--entry.askers === 0) {
      entry.controller?.abort();
      packaged.delete(key);
    }
    throw error;
  }
}

function startLoading(kernels: KernelSet, shared: boolean): Shared {
  const controller = newController();
  const binary = compileLocation(packagedLocation(kernels), shared, controller?.signal);
  binary.catch(() => {});
  return { binary, controller, askers: 0 };
}

function packagedLocation(kernels: KernelSet): string {
  try {
    return kernels === 'relaxed'
      ? assetUrl(new URL('./plateau-relaxed.wasm', import.meta.url))
      : assetUrl(new URL('./plateau-simd.wasm', import.meta.url));
  } catch {
    // A bundle that is not a module has no import.meta, so look beside the page.
    return `./plateau-${kernels}.wasm`;
  }
}

async function compileSource(source: WasmSource, shared: boolean, signal?: AbortSignal): Promise<Binary> {
  // Tags, unlike instanceof, also know values from another realm.
  const tag = Object.prototype.toString.call(source).slice('[object '.length, -1);
  if (tag === 'WebAssembly.Module') {
    if (!shared) return identify(source, OPTION);
    const message = `${OPTION} must be a URL, a path or bytes with threads, which need the binary compiled for shared memory.`;
    throw new PlateauError('INVALID_INPUT', message);
  }
  if (ArrayBuffer.isView(source)) {
    return compileBytes(new Uint8Array(source.buffer, source.byteOffset, source.byteLength), OPTION, shared);
  }
  if (tag.endsWith('ArrayBuffer')) return compileBytes(new Uint8Array(source as ArrayBuffer), OPTION, shared);
  if (typeof source === 'string' || tag === 'URL') return compileLocation(String(source), shared, signal);
  const message = `${OPTION} takes a URL, a path, bytes or a WebAssembly.Module, but got ${tag}.`;
  throw new PlateauError('INVALID_INPUT', message);
}

async function compileLocation(location: string, shared: boolean, signal?: AbortSignal): Promise<Binary> {
  const origin = `The wasm binary at ${location}`;
  const fs = /^(https?|data|blob):/i.test(location) ? undefined : nodeBuiltin('node:fs');
  if (!fs && typeof fetch === 'undefined') {
    const message =
      'There is no fetch here. Pass the binary, as a WebAssembly.Module or bytes, in the `wasm` option.';
    throw new PlateauError('ENVIRONMENT', message);
  }
  let content: Uint8Array | WebAssembly.Module;
  try {
    content = fs ? fs.readFileSync(pathOf(location)) : await download(location, !shared, signal);
  } catch (cause) {
    throw new PlateauError('FETCH_FAILED', `${origin} could not be loaded: ${reasonOf(cause)}. ${CURE}`, {
      cause,
    });
  }
  return ArrayBuffer.isView(content)
    ? compileBytes(content as Uint8Array, origin, shared)
    : identify(content, origin);
}

function pathOf(location: string): string {
  return (location.startsWith('file:') && nodeBuiltin('node:url')?.fileURLToPath(location)) || location;
}

/** Streaming overlaps compiling with the download, and lets a browser cache the machine code. */
async function download(
  url: string,
  streaming: boolean,
  signal?: AbortSignal,
): Promise<Uint8Array | WebAssembly.Module> {
  const response = await fetch(url, { signal });
  if (!response.ok) {
    response.body?.cancel().catch(() => {});
    throw new Error(`HTTP ${response.status}`);
  }
  if (streaming && response.headers.get('content-type') === 'application/wasm') {
    try {
      return await WebAssembly.compileStreaming(response);
    } catch {
      // The bytes will tell what is wrong.
      return download(url, false, signal);
    }
  }
  return new Uint8Array(await response.arrayBuffer());
}

async function compileBytes(bytes: Uint8Array, origin: string, shared: boolean): Promise<Binary> {
  const start = String.fromCharCode(...bytes.subarray(0, 64));
  if (!start.startsWith('\0asm')) {
    const found = /^\W*</.test(start) ? 'an HTML page, not WebAssembly' : 'not WebAssembly';
    throw new PlateauError(
      origin === OPTION ? 'INVALID_INPUT' : 'FETCH_FAILED',
      `${origin} is ${found}. ${CURE}`,
    );
  }
  let compiled: WebAssembly.Module;
  try {
    compiled = await WebAssembly.compile((shared ? withSharedMemory(bytes) : bytes) as BufferSource);
  } catch (cause) {
    const reason = reasonOf(cause);
    const hint = /security|csp|unsafe-eval|disallowed/i.test(reason)
      ? "Add 'wasm-unsafe-eval' to the policy's script-src, or pass a compiled module as the `wasm` option."
      : 'The file may be cut off, or need a newer engine.';
    throw new PlateauError('ENVIRONMENT', `${origin} could not be compiled: ${reason}. ${hint}`, { cause });
  }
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
