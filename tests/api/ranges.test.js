// Large files are read in ranges: from a path, a Blob or a server, however that server behaves.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { gzipSync } from 'node:zlib';
import { jest } from '@jest/globals';
import { createRuntime, estimateMemory, inspectModel, loadSession } from 'plateau-onnx';
import * as worker from 'plateau-onnx/worker';
import { withFiles } from '../support/file-server.js';
import {
  expectOutputsClose,
  f32,
  i64,
  model,
  modelWithExternalData,
  node,
  random,
  runReference,
  tensor,
} from '../support/index.js';
import { failure, footprint, nextTurn } from './helpers.js';
import { addOne, MIB } from './models.js';

const rng = random(1);
const pattern = rng.f32([10_007]).data;
const weight = (dims) => tensor('float32', (at) => pattern[at % pattern.length], dims);

// Weights of each way in: packed in parts (real and quantised), copied whole, copied and then changed, and small.
const description = {
  nodes: [
    node('Gather', ['table', 'ids'], 'rows'),
    node('MatMul', ['rows', 'wide'], 'product'),
    node('Reshape', ['product', 'shape'], 'y'),
    node('Neg', 'changed', 'negated'),
    node('Gather', ['negated', 'ids'], 'z'),
    node('MatMulInteger', ['codes', 'quantised'], 'sums'),
  ],
  inputs: { ids: ['int64', [2]], codes: ['uint8', [1, 1000]] },
  outputs: { y: 'float32', z: 'float32', sums: 'int32' },
  initializers: {
    wide: weight([512, 2501]),
    shape: i64([-1, 41]),
    table: weight([2500, 512]),
    quantised: tensor('uint8', (at) => at % 251, [1000, 3001]),
    changed: weight([2500, 500]),
  },
};
const inline = model(description);
const split = modelWithExternalData(description, 'w.data');
const data = split.externalData['w.data'];
const FILES = { '/inline.onnx': inline, '/split.onnx': split.bytes, '/w.data': data };
const feeds = { ids: i64([3, 2499]), codes: tensor('uint8', (at) => at % 7, [1, 1000]) };

let folder, expected, estimate;
const inFolder = (name) => path.join(folder, name);

beforeAll(async () => {
  folder = fs.mkdtempSync(path.join(os.tmpdir(), 'plateau-'));
  for (const [name, bytes] of Object.entries(FILES)) fs.writeFileSync(inFolder(name), bytes);
  expected = await runReference(inline, feeds);
  estimate = await estimateMemory(inline);
});
afterAll(() => fs.rmSync(folder, { recursive: true }));
afterEach(() => jest.restoreAllMocks());

async function expectLoads(source, options, load = loadSession) {
  const session = await load(source, { headroomBytes: 0, ...options });
  expectOutputsClose(await session.run(feeds), expected, { ofRange: 1e-5 });
  await session.dispose();
}

const lengthOf = ({ range }) => 1 - range.match(/\d+/g).reduce((first, last) => first - last);
const until = async (condition) => {
  while (!condition()) await nextTurn();
};
/** Answers the nth request with its first bytes, and then says no more. */
const stalling = (nth) => ({
  intercept(request, response, { requests }) {
    if (requests.length < nth || !request.url.endsWith('w.data')) return false;
    const [first, last] = request.headers.range.match(/\d+/g);
    return (
      response.writeHead(206, { 'Content-Range': `bytes ${first}-${last}/${data.length}` }).write('x'),
      true
    );
  },
});

test.each(['/inline.onnx', '/split.onnx'])('%s comes once, in pieces, with progress', (name) =>
  withFiles(FILES, {}, async (site) => {
    const events = [];
    await expectLoads(site.url + name, { onProgress: (event) => events.push(event) });
    expect(Math.max(...site.requests.map(lengthOf))).toBeLessThanOrEqual(4.1 * MIB);
    expect(site.requests.length).toBeLessThan(25);
    expect(site.sentBytes).toBeLessThan(1.02 * inline.length);
    const downloads = events.filter(({ phase }) => phase === 'download');
    const total = name === '/inline.onnx' ? inline.length : split.bytes.length + data.length;
    expect(downloads.at(-1)).toEqual({ phase: 'download', done: total, total });
    expect(downloads.map(({ done }) => done)).toEqual(
      downloads.map(({ done }) => done).sort((a, b) => a - b),
    );
    expect(events.slice(downloads.length).every(({ phase }) => phase === 'prepare')).toBe(true);
  }),
);

test('paths and Blobs load, in a worker too', async () => {
  for (const load of [loadSession, worker.loadSession]) {
    await expectLoads(inFolder('split.onnx'), {}, load);
    await expectLoads(new Blob([split.bytes]), { externalData: { './w.data': new Blob([data]) } }, load);
  }
  await expectLoads(inFolder('inline.onnx'));
  await withFiles(FILES, {}, ({ url }) =>
    expectLoads(`${url}/split.onnx`, { externalData: {} }, worker.loadSession),
  );
});

describe('estimateMemory and inspectModel read no large weight', () => {
  const listed = model({
    ...description,
    initializers: {
      ...description.initializers,
      quantised: { ...description.initializers.quantised, typed: true },
    },
  });
  async function expectLittleRead(source, bytesRead) {
    expect((await estimateMemory(source)).weightBytes).toBe(estimate.weightBytes);
    expect((await inspectModel(source)).problems).toEqual([]);
    expect(bytesRead()).toBeGreaterThan(0);
    expect(bytesRead()).toBeLessThan(MIB / 2);
  }

  test.each(['/inline.onnx', '/split.onnx', '/listed.onnx'])('of %s from a server', (name) =>
    withFiles({ ...FILES, '/listed.onnx': listed }, {}, (site) =>
      expectLittleRead(site.url + name, () => site.sentBytes),
    ),
  );

  test.each(['inline.onnx', 'split.onnx'])('of %s from a path', (name) => {
    const { mock } = jest.spyOn(process.getBuiltinModule('node:fs'), 'readSync');
    return expectLittleRead(inFolder(name), () => mock.results.reduce((sum, { value }) => sum + value, 0));
  });

  test('from a Blob', () => {
    const blob = new Blob([inline]);
    blob.arrayBuffer = blob.stream = undefined;
    const { mock } = jest.spyOn(blob, 'slice');
    return expectLittleRead(blob, () => mock.results.reduce((sum, { value }) => sum + value.size, 0));
  });

  test('and external data that holds no small weight is not even opened', async () => {
    const nodes = [node('MatMul', ['x', 'wide'], 'y')];
    const { bytes } = modelWithExternalData({
      nodes,
      inputs: { x: ['float32', [1, 512]] },
      outputs: { y: 'float32' },
      initializers: { wide: description.initializers.wide },
    });
    expect((await estimateMemory(bytes)).weightBytes).toBeGreaterThan(4 * MIB);
    await failure(loadSession(bytes), 'FETCH_FAILED', /missing/);
  });

  test("though an attribute's tensor, which the graph needs, is fetched", async () => {
    const keys = Array.from({ length: 30_000 }, (_, at) => at);
    const encoder = model({
      nodes: [
        node('ai.onnx.ml.LabelEncoder', 'x', 'y', { keys_tensor: i64(keys), values_tensor: f32(keys) }),
      ],
      inputs: { x: ['int64', [1]] },
      outputs: { y: 'float32' },
    });
    expect(await estimateMemory(new Blob([encoder]))).toEqual(await estimateMemory(encoder));
  });
});

describe('a server may', () => {
  const zipped = gzipSync(data, { level: 0 });
  const forData = (answer) => ({
    intercept: (request, ...rest) => request.url === '/w.data' && answer(request, ...rest),
  });

  test.each([
    ['have no ranges', { ranges: false }],
    ['send shorter ranges than it is asked for', { longestRange: 3 * MIB + 1 }],
    ['refuse the header', forData(({ headers }, response) => headers.range && response.writeHead(400).end())],
    [
      'hide Content-Range, as another origin does',
      forData(
        ({ headers }, response) => headers.range && response.writeHead(206).end(data.subarray(0, 65536)),
      ),
    ],
    [
      'count its ranges in compressed bytes',
      forData(({ headers }, response) => {
        response.setHeader('Content-Encoding', 'gzip');
        if (!headers.range) return response.end(zipped);
        return response
          .writeHead(206, { 'Content-Range': `bytes 0-65535/${zipped.length}` })
          .end(zipped.subarray(0, 65536));
      }),
    ],
    ['stop giving ranges', forData((_, response, { requests }) => requests.length > 4 && response.end(data))],
    [
      'fail once',
      forData((_, response, { requests }) => requests.length === 5 && response.writeHead(503).end()),
    ],
  ])('%s', (_, behaviour) => withFiles(FILES, behaviour, ({ url }) => expectLoads(`${url}/split.onnx`)));

  test('redirect to a signed URL that expires', () => {
    let uses = 0;
    const intercept = ({ url }, response) => {
      const signed = `/cdn?signature=${Math.floor(uses / 3)}`;
      if (url === '/w.data') return response.writeHead(302, { Location: signed }).end();
      if (!url.startsWith('/cdn')) return false;
      const isValid = !isExpired(url);
      uses++;
      return !isValid && response.writeHead(403).end();
    };
    const isExpired = (url) => url.endsWith('=0') && uses >= 3;
    return withFiles({ ...FILES, '/cdn': data }, { intercept }, async ({ url, requests }) => {
      await expectLoads(`${url}/split.onnx`);
      expect(requests.at(-1).url).toMatch(/^\/cdn\?signature=[^0]/);
    });
  });

  test.each([
    ['ETag', (isNew) => (isNew ? '"b"' : '"a"')],
    ['Last-Modified', (isNew) => new Date(isNew ? 2e12 : 1e12).toUTCString()],
  ])('not change the file between ranges, as its %s shows', (header, valueOf) => {
    const intercept = (_, response, { requests }) =>
      void response.setHeader(header, valueOf(requests.length > 4));
    return withFiles(FILES, { intercept }, async ({ url }) => {
      const runtime = await createRuntime({ heapBytes: estimate.heapBytes + MIB });
      const before = footprint(runtime);
      await failure(runtime.load(`${url}/split.onnx`), 'FETCH_FAILED', /w\.data.*changed on the server/);
      expect(footprint(runtime)).toEqual(before);
      runtime.dispose();
    });
  });
});

test('a file on disk that changes during the load is refused', async () => {
  const file = inFolder('changing.onnx');
  fs.writeFileSync(file, inline);
  const onProgress = () => fs.appendFileSync(file, Uint8Array.of(0x12, 0));
  await failure(loadSession(file, { onProgress }), 'FETCH_FAILED', /changing\.onnx.*changed/);
});

test('a file that is cut off is named so from its first range', () =>
  withFiles({ '/cut.onnx': inline.subarray(0, 17 * MIB) }, {}, async (site) => {
    await failure(loadSession(`${site.url}/cut.onnx`), 'INVALID_MODEL', /cut off/);
    expect(site.sentBytes).toBeLessThan(MIB);
  }));

test('while weights download, other sessions run and load, and an abort gives all back', () =>
  withFiles(FILES, stalling(6), async (site) => {
    const runtime = await createRuntime({ heapBytes: estimate.heapBytes + 2 * MIB });
    const empty = footprint(runtime);
    const controller = new AbortController();
    const loading = runtime.load(`${site.url}/split.onnx`, { signal: controller.signal });
    await until(() => site.requests.length >= 6);
    const other = await runtime.load(addOne);
    expect(runtime.memory().usedBytes).toBeGreaterThan(estimate.weightBytes);
    expect((await other.runAsync({ x: f32([1]) })).y.data[0]).toBe(2);
    controller.abort();
    await failure(loading, 'ABORTED');
    await until(() => site.open.size === 0);
    other.dispose();
    expect(footprint(runtime)).toEqual(empty);
    runtime.dispose();
  }));

test('three loads at once fit the sum of their estimates', () =>
  withFiles(FILES, {}, async ({ url }) => {
    const { heapBytes } = await estimateMemory(`${url}/split.onnx`);
    const runtime = await createRuntime({ heapBytes: 3 * heapBytes });
    const sessions = await Promise.all([1, 2, 3].map(() => runtime.load(`${url}/split.onnx`)));
    for (const session of sessions) expectOutputsClose(session.run(feeds), expected, { ofRange: 1e-5 });
    runtime.dispose();
  }));

test.each([-1, 1])('a long list of integers that is off by %i is refused when it is read', async (more) => {
  const table = { ...tensor('int32', 300, [20_000 + more]), dims: [20_000], typed: true };
  const bytes = model({
    nodes: [node('Gather', ['table', 'x'], 'y')],
    inputs: { x: ['int64', [1]] },
    outputs: { y: 'int32' },
    initializers: { table },
  });
  await failure(loadSession(bytes), 'INVALID_MODEL', new RegExp(`has ${20_000 + more} elements`));
});
