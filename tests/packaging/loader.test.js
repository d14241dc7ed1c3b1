// Finding and starting the binary, and what is said when that fails.
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { jest } from '@jest/globals';
import { createRuntime, PlateauError } from 'plateau-onnx';
import { root } from '../../scripts/lib/system.mjs';
import { serveFolder, withSite } from './site.js';

const heapBytes = 2 << 20;
const file = path.join(root, 'dist', 'plateau-simd.wasm');
const bytes = fs.readFileSync(file);
const { version } = JSON.parse(fs.readFileSync(path.join(root, 'package.json')));

async function failureOf(options) {
  const error = await createRuntime({ heapBytes, ...options }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(PlateauError);
  return `${error.code}: ${error.message}`;
}

async function expectStarts(options) {
  const runtime = await createRuntime({ heapBytes, ...options });
  expect([runtime.kernels, runtime.threads]).toEqual(['simd', options.threads ?? 1]);
  runtime.dispose();
}

afterEach(() => jest.restoreAllMocks());

test.each([
  ['a path', () => file],
  ['a file URL', () => pathToFileURL(file)],
  ['a Buffer at an odd offset', () => Buffer.concat([Buffer.of(0), bytes]).subarray(1)],
  ['an ArrayBuffer', () => new Uint8Array(bytes).buffer],
  ['a compiled module', () => new WebAssembly.Module(bytes)],
])('wasm may be %s', (_, source) => expectStarts({ wasm: source() }));

test("threads leave the caller's bytes as they were", async () => {
  const wasm = Buffer.from(bytes);
  await expectStarts({ wasm, threads: 2 });
  expect(wasm.equals(bytes)).toBe(true);
});

test('a binary over HTTP loads, and a bad one is named by its URL', async () => {
  const folder = fs.mkdtempSync(path.join(tmpdir(), 'plateau-'));
  const older = Buffer.from(bytes);
  const olderVersion = version.replace(/\d/g, '0');
  older.write(olderVersion, older.lastIndexOf(version));
  const files = { good: bytes, older, page: '\ufeff\n<!doctype html>', cut: bytes.subarray(0, 9000) };
  for (const [name, content] of Object.entries(files))
    fs.writeFileSync(path.join(folder, `${name}.wasm`), content);

  await withSite(serveFolder(folder), async ({ url }) => {
    const expectFailure = async (name, code, text) => {
      const wasm = `${url}/${name}.wasm`;
      expect(await failureOf({ wasm })).toContain(`${code}: The wasm binary at ${wasm} ${text}`);
    };
    await expectStarts({ wasm: `${url}/good.wasm` });
    await expectFailure('none', 'FETCH_FAILED', 'could not be loaded: HTTP 404');
    await expectFailure('page', 'FETCH_FAILED', 'is an HTML page');
    await expectFailure('cut', 'ENVIRONMENT', 'could not be compiled');
    await expectFailure(
      'older',
      'ENVIRONMENT',
      `is from Plateau ${olderVersion}, but the JavaScript is version ${version}`,
    );
  }).finally(() => fs.rmSync(folder, { recursive: true }));
});

test.each([
  [{ wasm: Uint8Array.of(0, 0x61, 0x73, 0x6d, 1, 0, 0, 0) }, /^ENVIRONMENT: .*not a Plateau binary/],
  [{ wasm: bytes.subarray(0, 40), threads: 2 }, /^ENVIRONMENT: .*cut off/],
  [
    { wasm: new WebAssembly.Module(bytes), threads: 2 },
    /^INVALID_INPUT: .*a URL, a path or bytes with threads/,
  ],
  [{ wasm: 'nowhere.wasm' }, /^FETCH_FAILED: .*nowhere\.wasm/],
  [{ wasm: 7 }, /^INVALID_INPUT: .*got Number/],
  [{ kernels: 'avx' }, /^INVALID_INPUT: .*avx/],
  [{ heapBytes: NaN }, /^INVALID_INPUT: heapBytes/],
  [{ heapBytes: 1000 }, /^OUT_OF_MEMORY: .*1 MiB/],
  [{ heapBytes: 2 ** 32 + 1 }, /^LIMIT: .*4 GiB/],
  [{ threads: 0 }, /^INVALID_INPUT: threads/],
  [{ threads: 1.5 }, /^INVALID_INPUT: threads/],
  [{ threads: 65 }, /^LIMIT: threads/],
])('bad options %#', async (options, message) => expect(await failureOf(options)).toMatch(message));

test('an engine without SIMD is told so', async () => {
  jest.spyOn(WebAssembly, 'validate').mockReturnValue(false);
  expect(await failureOf({})).toMatch(/^ENVIRONMENT: Plateau needs WebAssembly with SIMD/);
});

test('an engine that refuses the heap gives OUT_OF_MEMORY', async () => {
  jest.spyOn(WebAssembly, 'Memory').mockImplementation(() => {
    throw new RangeError('could not allocate memory');
  });
  expect(await failureOf({})).toMatch(/^OUT_OF_MEMORY: The engine refused a heap of 2097152 bytes/);
});
