// The packed tarball in Firefox and WebKit.
import { browse } from '../support/engines.js';
import { createProject } from './project.js';
import { expectSampleOutputs } from './sample.js';
import { ISOLATED, serveFolder, withSite } from './site.js';

const POLICY = { 'Content-Security-Policy': "script-src 'self' 'wasm-unsafe-eval'" };

let project;
beforeAll(async () => (project = await createProject('quick', 'places')), 600_000);
afterAll(() => project?.remove());

describe.each(['firefox', 'webkit'])('%s', (engine) => {
  const visit = (places, headers) =>
    withSite(serveFolder(project.path(), { headers }), async ({ url, outcome }) => {
      const result = await browse(engine, `${url}/index.html?places=${places}`, outcome, 50_000);
      if (result.error) throw new Error(result.error);
      return result;
    });

  test('a page, a worker and a service worker, under a strict policy', async () => {
    const { threads, ...outputs } = await visit('page,worker,serviceWorker,threads', POLICY);
    await expectSampleOutputs(outputs);
    expect(threads).toContain('Cross-Origin-Opener-Policy');
  });

  test('threads on an isolated page', async () => expectSampleOutputs(await visit('threads', ISOLATED)));

  test('a stream inside an AudioWorklet', async () => {
    expect(await visit('audioWorklet')).toEqual({ audioWorklet: [-1, -2, -3, -4] });
  });
});
