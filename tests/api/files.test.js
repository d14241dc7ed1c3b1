import fs from 'node:fs';
import http from 'node:http';
import os from 'node:os';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import { loadSession } from 'plateau-onnx';
import { expectOutputsClose, model, modelWithExternalData, runReference } from '../support/index.js';
import { detach, failure, inRuntime } from './helpers.js';
import { addOne, convNet, image } from './models.js';

const net = convNet(1);
const LOCATION = 'data/poids é #1%.bin';
const split = modelWithExternalData(net.description, LOCATION);
const weights = split.externalData[LOCATION];
const PAGE = '\ufeff\n<!DOCTYPE html><html></html>';

let folder, server, origin, expected, requests, onStalled;
const inFolder = (name) => path.join(folder, name);
const expectWorks = (session) => expectOutputsClose(session.run(image(4, 4)), expected);

function serve(request, response) {
  const name = decodeURIComponent(new URL(request.url, origin).pathname);
  requests.push(name);
  if (name === '/stalled.onnx') return response.write(net.bytes.subarray(0, 9), () => onStalled(response));
  if (name === '/cut.onnx')
    return response.writeHead(200, { 'content-length': 999 }).write('\b', () => response.destroy());
  if (name === '/encoded.onnx')
    return response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(net.bytes));
  if (name.startsWith('/fallback/')) return response.end(name.endsWith('.onnx') ? split.bytes : PAGE);
  if (!fs.existsSync(inFolder(name))) return response.writeHead(404).end(PAGE);
  return response.end(fs.readFileSync(inFolder(name)));
}

beforeAll(async () => {
  folder = fs.mkdtempSync(path.join(os.tmpdir(), 'modèles à tester '));
  fs.mkdirSync(inFolder('split/data'), { recursive: true });
  fs.writeFileSync(inFolder('net.onnx'), net.bytes);
  fs.writeFileSync(inFolder('alone.onnx'), split.bytes);
  fs.writeFileSync(inFolder('split/net.onnx'), split.bytes);
  fs.writeFileSync(inFolder(`split/${LOCATION}`), weights);
  server = http.createServer(serve);
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  origin = `http://127.0.0.1:${server.address().port}`;
  expected = await runReference(net.bytes, image(4, 4));
});
beforeEach(() => (requests = []));
afterAll(() => {
  server.close();
  server.closeAllConnections();
  fs.rmSync(folder, { recursive: true });
});

test(
  'a model loads from every kind of source',
  inRuntime(async ({ load }) => {
    const file = inFolder('net.onnx');
    const sources = [
      file,
      path.relative('.', file),
      pathToFileURL(file),
      pathToFileURL(file).href,
      `${origin}/net.onnx`,
      new URL('/encoded.onnx', origin),
      `data:;base64,${Buffer.from(net.bytes).toString('base64')}`,
      await fetch(`${origin}/net.onnx`),
      new Response(net.bytes),
      new Blob([net.bytes]),
      net.bytes.buffer,
      new DataView(net.bytes.buffer),
    ];
    for (const source of sources) expectWorks(await load(source));
  }),
);

test(
  "the caller's bytes are neither changed nor kept",
  inRuntime(async ({ load }) => {
    const bytes = net.bytes.slice();
    const session = await load(bytes);
    expect(bytes).toEqual(net.bytes);
    detach(bytes.fill(0));
    expectWorks(session);
    await failure(load(bytes), 'INVALID_INPUT', /detached/);
  }),
);

test('loadSession fetches the binary once', async () => {
  fs.copyFileSync(new URL('../../dist/plateau-simd.wasm', import.meta.url), inFolder('plateau.wasm'));
  expectWorks(await loadSession(net.bytes, { wasm: `${origin}/plateau.wasm` }));
  expect(requests).toEqual(['/plateau.wasm']);
});

describe('external data', () => {
  test(
    'is found beside the model, in a map or through a callback',
    inRuntime(async ({ load }) => {
      const file = inFolder('split/net.onnx');
      for (const source of [
        file,
        pathToFileURL(file),
        `${origin}/split/net.onnx?v=a/b#c`,
        await fetch(`${origin}/split/net.onnx`),
      ])
        expectWorks(await load(source));
      const url = `${origin}/split/${LOCATION.split('/').map(encodeURIComponent).join('/')}`;
      for (const source of [weights, new Blob([weights]), inFolder(`split/${LOCATION}`), url]) {
        expectWorks(await load(split.bytes, { externalData: { [LOCATION]: source } }));
        expectWorks(
          await load(split.bytes, { externalData: async (location) => location === LOCATION && source }),
        );
      }
    }),
  );

  test('is fetched once by loadSession, as is the model, with progress', async () => {
    const events = [];
    expectWorks(await loadSession(`${origin}/split/net.onnx`, { onProgress: (event) => events.push(event) }));
    expect(requests).toEqual(['/split/net.onnx', `/split/${LOCATION}`]);
    const total = split.bytes.length + weights.length;
    expect(events.findLast(({ phase }) => phase === 'download')).toEqual({
      phase: 'download',
      done: total,
      total,
    });
    expect(events.at(-1)).toEqual({ phase: 'prepare', done: events.at(-1).total, total: expect.any(Number) });
  });

  test(
    'that is missing, short or a page is named',
    inRuntime(async ({ load }) => {
      await failure(load(split.bytes), 'FETCH_FAILED', /poids.*missing.*externalData/);
      await failure(load(inFolder('alone.onnx')), 'FETCH_FAILED', /poids.*no such file/);
      await failure(load(`${origin}/alone.onnx`), 'FETCH_FAILED', /poids.*HTTP 404/);
      await failure(
        load(split.bytes, { externalData: () => Promise.reject(new Error('offline')) }),
        'FETCH_FAILED',
        /poids.*offline/,
      );
      await failure(load(`${origin}/fallback/net.onnx`), 'INVALID_MODEL', /poids.*HTML/);
      await failure(load(split.bytes, { externalData: () => weights.subarray(4) }), 'INVALID_MODEL', /poids/);
    }),
  );

  test(
    "that leaves the model's folder is refused before anything is read",
    inRuntime(async ({ load }) => {
      const locations = [
        '../net.onnx',
        'data/../../net.onnx',
        '..\\net.onnx',
        inFolder('net.onnx'),
        'C:\\net.onnx',
        `${origin}/net.onnx`,
        `${origin.slice(5)}/net.onnx`,
      ];
      for (const location of locations) {
        const { bytes } = modelWithExternalData(net.description, location);
        fs.writeFileSync(inFolder('split/leaving.onnx'), bytes);
        for (const source of [inFolder('split/leaving.onnx'), `${origin}/split/leaving.onnx`])
          await failure(load(source), 'INVALID_MODEL', /inside the model's folder/);
        await failure(
          load(bytes, { externalData: () => weights }),
          'INVALID_MODEL',
          /inside the model's folder/,
        );
      }
      expect(new Set(requests)).toEqual(new Set(['/split/leaving.onnx']));
    }),
  );

  test(
    'takes an escaped dot as part of a name',
    inRuntime(async ({ load }) => {
      fs.writeFileSync(
        inFolder('split/escaped.onnx'),
        modelWithExternalData(net.description, '%2e%2e/net.onnx').bytes,
      );
      await failure(load(`${origin}/split/escaped.onnx`), 'FETCH_FAILED', /404/);
      expect(requests[1]).toBe('/split/%2e%2e/net.onnx');
    }),
  );
});

const latin1 = (text) => Buffer.from(text, 'latin1');

test.each([
  ['an HTML page', Buffer.from(PAGE), /HTML page.*URL/],
  [
    'a Git LFS pointer',
    latin1('version https://git-lfs.github.com/spec/v1\noid sha256:0\n'),
    /LFS pointer.*git lfs pull/,
  ],
  ['an empty file', new Uint8Array(), /empty.*download/],
  ['a cut-off file', net.bytes.subarray(0, 700), /cut off/],
  ['a PyTorch checkpoint', latin1('PK\x03\x04\0\0\b\barchive/data.pkl'), /zip.*PyTorch.*export/],
  ['a pickle', latin1('\x80\x02\x8a\nl\xfc'), /pickle.*ONNX/],
  ['TFLite', latin1('\x1c\0\0\0TFL3\x14\0'), /TFLite.*Convert/],
  ['GGUF', latin1('GGUF\x03\0\0\0'), /GGUF.*ONNX/],
  ['safetensors', latin1('\x02\0\0\0\0\0\0\0{}'), /safetensors.*updateWeights/],
  ['an .ort file', latin1('\x14\0\0\0ORTM\0\0'), /cut off or damaged/],
  ['a gzipped model', gzipSync(addOne), /gzipped.*Decompress/],
  ['JSON', latin1('{ "error": "Entry not found" }'), /JSON/],
  ['plain text', latin1('Entry not found'), /ONNX/],
])('%s is named as such', (_, bytes, message) =>
  inRuntime(({ load }) => failure(load(bytes), 'INVALID_MODEL', message))(),
);

test(
  'a source that cannot be read is named',
  inRuntime(async ({ load }) => {
    await failure(load(`${origin}/nothing.onnx`), 'FETCH_FAILED', /nothing\.onnx.*HTTP 404.*URL/);
    await failure(load(`${origin}/cut.onnx`), 'FETCH_FAILED', /cut\.onnx/);
    await failure(load(inFolder('nothing.onnx')), 'FETCH_FAILED', /nothing\.onnx.*path/);
    await failure(load(folder), 'FETCH_FAILED', /not a file/);
    const used = new Response(addOne);
    await used.arrayBuffer();
    await failure(load(used), 'FETCH_FAILED', /read already/);
    for (const source of [undefined, 7, {}, Promise.resolve(addOne)])
      await failure(load(source), 'INVALID_INPUT', /URL, a path, bytes/);
    await failure(load(model({ ...net.description, opset: 99 })), 'UNSUPPORTED', /99.*29/);
  }),
);

test(
  'a download holds up no other call, and ends with an abort or a dispose',
  inRuntime(async ({ load, runtime }) => {
    const session = await load(net.bytes);
    const stall = () => new Promise((resolve) => (onStalled = resolve));
    const controller = new AbortController();
    const loading = load(`${origin}/stalled.onnx`, { signal: controller.signal });
    const response = await stall();
    expectWorks(session);
    await session.runAsync(image(4, 4));
    const closed = new Promise((resolve) => response.on('close', resolve));
    controller.abort();
    await failure(loading, 'ABORTED');
    await closed;

    const other = await loadSession(addOne);
    const orphan = other.runtime.load(`${origin}/stalled.onnx`);
    await stall();
    other.dispose();
    await failure(orphan, 'DISPOSED');
    expect(runtime.disposed).toBe(false);
  }),
);

test(
  'runs queued after a weight update wait for its download',
  inRuntime(async ({ load }) => {
    const session = await load(convNet(2).bytes, { updatable: true });
    const updating = session.updateWeights(`${origin}/stalled.onnx`);
    const running = session.runAsync(image(4, 4));
    const response = await new Promise((resolve) => (onStalled = resolve));
    expect(session.run(image(4, 4)).scores.data).not.toEqual(expected.scores.data);
    response.end(net.bytes.subarray(9));
    await updating;
    expectOutputsClose(await running, expected);
  }),
);
