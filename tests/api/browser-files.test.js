// Files from another origin, as a real browser lets a page see them, and the recipe for its cache.
import path from 'node:path';
import { root } from '../../scripts/lib/system.mjs';
import { launchChromium, serveFolder } from '../packaging/site.js';
import { serveFiles } from '../support/file-server.js';
import { f32, modelWithExternalData, node } from '../support/index.js';
import { examplesAt } from '../web/doc-examples.js';

const SIZE = 2200;
const { bytes, externalData } = modelWithExternalData({
  nodes: [node('MatMul', ['x', 'w'], 'y')],
  inputs: { x: ['float32', [1, SIZE]] },
  outputs: { y: 'float32' },
  initializers: { w: f32(2, [SIZE, SIZE]) },
});

let browser, page, site, store, exposesRange;

beforeAll(async () => {
  const intercept = (_, response) => {
    response.setHeader('Access-Control-Allow-Origin', '*').setHeader('Cache-Control', 'no-store');
    if (exposesRange) response.setHeader('Access-Control-Expose-Headers', 'Content-Range');
  };
  store = await serveFiles({ '/m.onnx': bytes, '/weights.bin': externalData['weights.bin'] }, { intercept });
  site = await serveFolder(path.join(root, 'dist'));
  browser = await launchChromium();
  page = await browser.newPage();
  // Any document of that origin will do.
  await page.goto(`${site.url}/index.js`);
}, 180_000);
afterAll(() => Promise.all([browser?.close(), site?.close(), store?.close()]));

/** Loads the model in the page with the function `name`, which `code` may define. Returns its requests. */
async function requestsOf(entry, name, code = '') {
  store.requests.length = 0;
  const last = await page.evaluate(`(async () => {
    const { loadSession, Tensor } = await import('/${entry}.js');
    ${code}
    const session = await ${name}('${store.url}/m.onnx');
    const { y } = await session.run({ x: new Tensor('float32', new Float32Array(${SIZE}).fill(1), [1, ${SIZE}]) });
    await session.dispose();
    return y.data.at(-1);
  })()`);
  expect(last).toBe(2 * SIZE);
  return store.requests.filter(({ url }) => url === '/weights.bin');
}

test('weights come in ranges where Content-Range is exposed, and whole where it is hidden', async () => {
  exposesRange = true;
  const ranged = await requestsOf('worker', 'loadSession');
  expect(ranged.length).toBeGreaterThan(4);
  expect(ranged.every(({ range }) => range)).toBe(true);
  exposesRange = false;
  expect((await requestsOf('index', 'loadSession')).map(({ range }) => !!range)).toEqual([true, false]);
});

test("the recipe for the browser's cache downloads each file once", async () => {
  const [recipe] = examplesAt("recipes.md: Keeping a model in the browser's cache");
  expect(await requestsOf('index', 'loadCached', recipe)).toHaveLength(1);
  await requestsOf('worker', 'loadCached', recipe);
  expect(store.requests).toEqual([]);
});
