// A signal ends every wait, a load that has ended leaves no download open, and external data is found.
import { createRuntime, estimateMemory, loadSession } from 'plateau-onnx';
import * as worker from 'plateau-onnx/worker';
import { withFiles } from '../support/file-server.js';
import { expectOutputsClose, modelWithExternalData, runReference } from '../support/index.js';
import { failure, nextTurn } from './helpers.js';
import { convNet, image, MIB } from './models.js';

const net = convNet(1);
const split = modelWithExternalData(net.description, 'w.data');
const data = split.externalData['w.data'];

const until = async (condition) => {
  while (!condition()) await nextTurn();
};
/** `/stalled` gets the start of a file, and no more. */
const stalling = { intercept: ({ url }, response) => url === '/stalled' && (response.write('\b'), true) };

describe.each([
  ['on this thread', loadSession],
  ['in a worker', worker.loadSession],
])('%s', (_, load) => {
  async function update(source, signal) {
    const session = await load(net.bytes, { updatable: true });
    const updating = session.updateWeights(source, { signal });
    const behind = (session.runAsync ?? session.run)(image(4, 4));
    try {
      await updating;
    } finally {
      expectOutputsClose(await behind, await runReference(net.bytes, image(4, 4)));
      await session.dispose();
    }
  }

  test.each([
    ['the model', (url, signal) => load(url, { signal })],
    ['a Response', async (url, signal) => load(await fetch(url), { signal })],
    ['the binary', (wasm, signal) => load(net.bytes, { wasm, signal })],
    ['the binary, with a heapBytes', (wasm, signal) => load(net.bytes, { wasm, signal, heapBytes: MIB })],
    ['external data', (url, signal) => load(split.bytes, { externalData: () => url, signal })],
    [
      'external data in a Response',
      (url, signal) => load(split.bytes, { externalData: () => fetch(url), signal }),
    ],
    ['a checkpoint', update],
    ['a checkpoint in a Response', async (url, signal) => update(await fetch(url), signal)],
  ])('a signal ends the wait for %s, and its download', (_, call) =>
    withFiles({}, stalling, async (site) => {
      const controller = new AbortController();
      const calling = failure(call(`${site.url}/stalled`, controller.signal), 'ABORTED');
      await until(() => site.open.size > 0);
      await new Promise((resolve) => setTimeout(resolve, 20));
      controller.abort('enough');
      await calling;
      await until(() => site.open.size === 0);
    }),
  );

  test.each([
    ['a redirect of the model alone', '/latest/m.onnx', '/v2/w.data'],
    ['a redirect to a store of single files', '/latest/m.onnx', '/latest/w.data'],
    ["the folder's token", '/v2/m.onnx?token=a/b', '/v2/w.data?token=a/b'],
    ["the model's own query", '/v2/m.onnx?signature=1', '/v2/w.data'],
  ])('external data is found behind %s', (_, modelUrl, dataUrl) => {
    const intercept = ({ url }, response) => {
      if (url === '/latest/m.onnx') return response.writeHead(302, { Location: '/v2/m.onnx' }).end();
      return url.includes('w.data') && (url === dataUrl ? response.end(data) : response.writeHead(403).end());
    };
    return withFiles({ '/v2/m.onnx': split.bytes }, { intercept }, async ({ url }) => {
      const session = await load(url + modelUrl);
      expectOutputsClose(await session.run(image(4, 4)), await runReference(net.bytes, image(4, 4)));
      await session.dispose();
    });
  });
});

test('a signal ends createRuntime and estimateMemory', () =>
  withFiles({}, stalling, async ({ url }) => {
    const options = { wasm: `${url}/stalled`, signal: AbortSignal.timeout(20), heapBytes: MIB };
    const errors = [createRuntime(options), estimateMemory(net.bytes, options)].map((call) =>
      failure(call, 'ABORTED'),
    );
    for (const { cause } of await Promise.all(errors)) expect(cause).toBe(options.signal.reason);
  }));

test.each([
  ['the model when the binary is missing', (url) => loadSession(`${url}/stalled`, { wasm: `${url}/none` })],
  ['the binary when the model is missing', (url) => loadSession(`${url}/none`, { wasm: `${url}/stalled` })],
  [
    'a Response that it never read',
    async (url) => loadSession(await fetch(`${url}/stalled`), { wasm: `${url}/none`, heapBytes: MIB }),
  ],
])('a load that fails closes %s', (_, call) =>
  withFiles({}, stalling, async (site) => {
    await failure(call(site.url), 'FETCH_FAILED', /404/);
    await until(() => site.open.size === 0);
  }),
);

test.each([
  ['./w.data', 'w.data'],
  ['w.data', './w.data'],
  ['a\\w.data', './a//w.data'],
])('the location %s matches the key %s', async (location, key) => {
  const { bytes } = modelWithExternalData(net.description, location);
  (await loadSession(bytes, { externalData: { [key]: data } })).dispose();
  await failure(loadSession(bytes, { externalData: { [`../${key}`]: data } }), 'FETCH_FAILED', /missing/);
});
