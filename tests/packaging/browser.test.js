// The packed tarball in Chromium: through each bundler, and with none in the restricted places.
import fs from 'node:fs';
import { examplesAt } from '../web/doc-examples.js';
import { createProject } from './project.js';
import { expectSampleOutputs, runningSum } from './sample.js';
import { ISOLATED, launchChromium, outcomeOf, serveFolder, serveWithTool, withSite } from './site.js';

let browser;
beforeAll(async () => (browser = await launchChromium()));
afterAll(() => browser?.close());

describe('bundlers', () => {
  let project;
  beforeAll(async () => (project = await createProject('quick', 'bundled')), 600_000);
  afterAll(() => project?.remove());

  const expectSiteWorks = (site) =>
    withSite(site, async ({ url }) => expectSampleOutputs(await outcomeOf(browser, `${url}/a/nested/route`)));

  function expectBuildWorks(folder, page) {
    if (page) fs.writeFileSync(project.path(folder, 'index.html'), page);
    return expectSiteWorks(serveFolder(project.path(folder), { headers: ISOLATED, fallback: 'index.html' }));
  }

  test('Vite dev', () =>
    expectSiteWorks(serveWithTool(project, 'vite', (port) => ['--host', '127.0.0.1', '--port', port])));

  test('Vite dev, standing in for onnxruntime-web', async () => {
    const args = (port) => ['--host', '127.0.0.1', '--port', port, '--config', 'aliased.config.js'];
    await withSite(serveWithTool(project, 'vite', args), async ({ url }) =>
      expectSampleOutputs(await outcomeOf(browser, `${url}/aliased.html`)),
    );
  });

  test('Vite build', async () => {
    const { stderr } = await project.tool('vite', 'build', '--outDir', 'vite');
    expect(stderr).toBe('');
    await expectBuildWorks('vite');
  });

  test.each(['main.js', 'required.cjs', 'aliased.js'])('webpack, from %s', async (entry) => {
    await project.node('run-webpack.js', `./${entry}`, project.path(`webpack-${entry}`));
    await expectBuildWorks(`webpack-${entry}`, '<script src="/main.js"></script>');
  });

  test('esbuild, with its one line that copies the files', async () => {
    const options = ['--bundle', '--format=esm', '--outdir=esbuild', '--log-level=warning'];
    expect((await project.tool('esbuild', 'main.js', ...options)).stderr).toBe('');
    const filter = (file) => /(dist|\.wasm|\.worker\.js)$/.test(file);
    fs.cpSync(project.path('node_modules/plateau-onnx/dist'), project.path('esbuild'), {
      recursive: true,
      filter,
    });
    await expectBuildWorks('esbuild', '<script type="module" src="/main.js"></script>');
  });
});

describe('a plain module script', () => {
  let project;
  beforeAll(async () => (project = await createProject('quick', 'places')), 600_000);
  afterAll(() => project?.remove());

  const visit = (places, options) =>
    withSite(serveFolder(project.path(), options), ({ url }) =>
      outcomeOf(browser, `${url}/index.html?places=${places}`),
    );

  test('under a strict content security policy', async () => {
    const headers = { ...ISOLATED, 'Content-Security-Policy': "script-src 'self' 'wasm-unsafe-eval'" };
    await expectSampleOutputs(await visit('page,threads,worker', { headers }));
  });

  test('a policy that forbids wasm gets the cure', async () => {
    const { page } = await visit('page', { headers: { 'Content-Security-Policy': "script-src 'self'" } });
    expect(page).toMatch(/^ENVIRONMENT: .*Add 'wasm-unsafe-eval'/s);
  });

  test('in a service worker', async () => expectSampleOutputs(await visit('serviceWorker')));

  test('a stream inside an AudioWorklet', async () => {
    expect(await visit('audioWorklet')).toEqual({ audioWorklet: [-1, -2, -3, -4] });
  });

  test("the docs' AudioWorklet", async () => {
    const [onPage, inWorklet] = examplesAt('recipes.md: An AudioWorklet');
    const files = {
      'recipe.js': `export async function start(context) {\n${onPage}return node;\n}`,
      'recipe.html': '<script type="module" src="recipe-page.js"></script>',
      'processor.js': inWorklet,
      'denoise.onnx': runningSum,
      'plateau-simd.wasm': fs.readFileSync(project.path('node_modules/plateau-onnx/dist/plateau-simd.wasm')),
    };
    for (const [name, content] of Object.entries(files)) fs.writeFileSync(project.path(name), content);
    await project.tool('esbuild', 'processor.js', '--bundle', '--format=esm', '--outfile=denoise.js');
    const heard = await withSite(serveFolder(project.path()), ({ url }) =>
      outcomeOf(browser, `${url}/recipe.html`),
    );
    expect(heard).toEqual([-1, -2, -3, -4]);
  });

  test('from another origin, with threads', () =>
    withSite(
      serveFolder(project.path(), { headers: { 'Access-Control-Allow-Origin': '*' } }),
      async ({ url }) => expectSampleOutputs(await visit(`cdn&cdn=${url}`, { headers: ISOLATED })),
    ));

  test('threads without isolation name both headers', async () => {
    const { threads } = await visit('threads');
    expect(threads).toMatch(/^ENVIRONMENT: .*Opener-Policy: same-origin.*Embedder-Policy: require-corp/);
  });

  test.each([
    ['404', {}, /^FETCH_FAILED: .*\/assets\/missing\.wasm.*HTTP 404/],
    ['HTML', { fallback: 'index.html' }, /^FETCH_FAILED: .*\/assets\/missing\.wasm is an HTML page/],
  ])('a wasm URL that answers %s is named', async (_, options, message) => {
    expect((await visit('missing', options)).missing).toMatch(message);
  });
});
