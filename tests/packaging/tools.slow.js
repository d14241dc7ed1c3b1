// The packed tarball in the tools that are too heavy for every test run.
import fs from 'node:fs';
import { examplesAt } from '../web/doc-examples.js';
import { createProject } from './project.js';
import { expectSampleOutputs } from './sample.js';
import { launchChromium, outcomeOf, serveWithTool, withSite } from './site.js';

const TIMEOUT = 900_000;
let browser;
let project;
beforeAll(async () => (browser = await launchChromium()));
afterAll(() => browser?.close());
afterEach(() => project?.remove());

const fetchJson = async (url) => (await fetch(url)).json();

test.each(['--turbopack', '--webpack'])(
  'Next.js %s, in the page and on the server',
  async (bundler) => {
    project = await createProject('slow', 'next');
    await project.tool('next', 'build', bundler);
    const site = serveWithTool(project, 'next', (port) => ['start', '-H', '127.0.0.1', '-p', port]);
    await withSite(site, async ({ url }) => {
      await expectSampleOutputs(await outcomeOf(browser, `${url}/nested/route`));
      await expectSampleOutputs(await fetchJson(`${url}/server`));
    });
  },
  TIMEOUT,
);

test.each(['dev', 'preview'])(
  'Vite 7 %s',
  async (command) => {
    project = await createProject('slow', 'bundled');
    if (command === 'preview') await project.tool('vite', 'build');
    const site = serveWithTool(project, 'vite', (port) => [command, '--host', '127.0.0.1', '--port', port]);
    await withSite(site, async ({ url }) =>
      expectSampleOutputs(await outcomeOf(browser, `${url}/a/nested/route`)),
    );
  },
  TIMEOUT,
);

test(
  "the docs' React effect disposes every session that it loads",
  async () => {
    project = await createProject('slow', 'react');
    const [hook] = examplesAt('recipes.md: A React effect');
    const imports = "import { useEffect, useState } from 'react';\nimport { loadSession } from './loads.js';";
    fs.writeFileSync(project.path('recipe.js'), `${imports}\nexport ${hook}`);
    const site = serveWithTool(project, 'vite', (port) => ['dev', '--host', '127.0.0.1', '--port', port]);
    const { outputs, broken, ends } = await withSite(site, ({ url }) => outcomeOf(browser, url));
    await expectSampleOutputs(outputs);
    expect(broken).toBe('INVALID_MODEL');
    expect(ends).toEqual(['ABORTED', true, 'INVALID_MODEL', true]);
  },
  TIMEOUT,
);

test(
  'workerd, with a precompiled module',
  async () => {
    project = await createProject('slow', 'workerd');
    const [recipe] = examplesAt('recipes.md: Cloudflare Workers (workerd)');
    const imports = "import { model as modelBytes } from './sample.js';";
    fs.writeFileSync(project.path('recipe.js'), `${imports}\n${recipe}export { session };`);
    await project.tool(
      'esbuild',
      'worker.js',
      '--bundle',
      '--format=esm',
      '--external:*.wasm',
      '--outfile=bundle.js',
    );
    const argsFor = (port) => ['serve', 'config.capnp', `--socket-addr=http=127.0.0.1:${port}`];
    await withSite(serveWithTool(project, 'workerd', argsFor), async ({ url }) =>
      expectSampleOutputs(await fetchJson(url)),
    );
  },
  TIMEOUT,
);
