// What joins the C++ to the TypeScript, and the TypeScript's modules to each other.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { createRuntime } from 'plateau-onnx';
import { CALLS } from '../../bindings/protocol.mjs';
import { root } from '../../scripts/lib/system.mjs';
import { ensureToolchain } from '../../scripts/lib/toolchain.mjs';
import { failure } from './helpers.js';
import { MIB } from './models.js';

test('the binary binds every call of the protocol', async () => {
  const runtime = await createRuntime({ heapBytes: MIB });
  const { bindings } = runtime.context.engine;
  expect(Object.keys(CALLS).filter((name) => typeof bindings[name] !== 'function')).toEqual([]);
  runtime.dispose();
});

// If this fails after a change of toolchain, check that bindings/direct-calls.js still skips only the
// conversion of a pointer result. Then put the new digests here.
test.each([
  ['libcore.js', 'getDynCaller', '64fcd6296f7e6b40'],
  ['libcore.js', 'dynCall', 'e395c689a0acc4be'],
  ['libembind.js', 'embind__requireFunction', '0e0788f5990bb645'],
])("Emscripten's %s has the %s that direct-calls.js was written for", (file, name, digest) => {
  const library = fs.readFileSync(path.join(ensureToolchain().emscripten, 'src', 'lib', file), 'utf8');
  const [source] = library.match(new RegExp(`^  \\$${name}: .*?^  },$`, 'ms'));
  expect(createHash('sha256').update(source).digest('hex').slice(0, 16)).toBe(digest);
});

const HEADER = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
const importing = (...description) => [2, 5 + description.length, 1, 1, 0x61, 1, 0x62, ...description];

test.each([
  ['no imports', [], /ends before its import of the memory/],
  ['only a function', [1, 4, 1, 0x60, 0, 0, ...importing(0, 0)], /imports no memory/],
  ['a global', importing(3, 0x7f, 0), /import of kind 3/],
  ['a memory with no maximum', importing(2, 0, 1), /not a plain one with a maximum/],
  ['an endless number', [1, 255, 255, 255, 255, 255, 255], /too long/],
])('threads refuse a binary with %s', (_, sections, message) =>
  failure(
    createRuntime({ heapBytes: 2 * MIB, threads: 2, wasm: Uint8Array.from([...HEADER, ...sections]) }),
    'ENVIRONMENT',
    message,
  ),
);

test('no module of web/ imports itself by way of others, even for types', () => {
  const files = fs.readdirSync(path.join(root, 'web'), { recursive: true }).filter((f) => f.endsWith('.ts'));
  const importsOf = (file) =>
    [
      ...fs
        .readFileSync(path.join(root, 'web', file), 'utf8')
        .matchAll(/(?:from |import\(?\s?)'(\..*?)\.js'/g),
    ]
      .map(([, target]) => path.join(path.dirname(file), `${target}.ts`))
      .filter((target) => files.includes(target));
  const finished = new Set();
  const circles = [];
  const visit = (file, trail) => {
    if (trail.includes(file))
      return void circles.push([...trail.slice(trail.indexOf(file)), file].join(' > '));
    if (finished.has(file)) return;
    for (const target of importsOf(file)) visit(target, [...trail, file]);
    finished.add(file);
  };
  for (const file of files) visit(file, []);
  expect(importsOf('index.ts')).toContain('start.ts');
  expect(circles).toEqual([]);
});
