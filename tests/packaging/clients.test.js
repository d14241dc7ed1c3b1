// Unmodified libraries that are written for onnxruntime-web, bundled with it and with the alias.
import fs from 'node:fs';
import path from 'node:path';
import { cache, root } from '../../scripts/lib/system.mjs';
import { DOWNLOAD_TIMEOUT, modelPath } from '../models/catalog.js';
import { SENTENCES, wavSamples } from '../models/speech.js';
import { cached } from '../support/downloads.js';
import { expectClose, f32 } from '../support/index.js';
import { link, linkMiniLm } from './links.js';
import { createProject, exec } from './project.js';
import { launchChromium, outcomeOf, serveFolder, withSite } from './site.js';

let browser;
let project;

/** Without its dependencies, which are other copies of onnxruntime. */
async function addPackage(name, version) {
  const unpacked = await cached(
    path.join(cache, 'packaging', `${path.basename(name)}-${version}`),
    async (scratch) => {
      const { stdout } = await exec(scratch, 'npm', ['pack', '--loglevel=error', `${name}@${version}`]);
      await exec(scratch, 'tar', ['-xzf', stdout.trim()]);
      return path.join(scratch, 'package');
    },
  );
  fs.cpSync(unpacked, project.path('node_modules', name), { recursive: true });
}

beforeAll(async () => {
  [browser, project] = await Promise.all([launchChromium(), createProject('quick', 'clients')]);
  const peer = path.join(root, 'tests/node_modules/onnxruntime-web');
  link(project, peer, 'node_modules/onnxruntime-web');
  link(project, path.join(peer, 'dist'), 'onnxruntime');
}, DOWNLOAD_TIMEOUT);

afterAll(async () => {
  await browser?.close();
  project?.remove();
});

/** What an app gives on onnxruntime-web, and on Plateau. */
async function onBothRuntimes(app) {
  const outcomes = [];
  const out = 'node_modules/plateau-onnx/dist';
  for (const alias of [[], ['--alias:onnxruntime-web=plateau-onnx/ort']]) {
    await project.tool('esbuild', app, '--bundle', '--format=esm', `--outfile=${out}/app.js`, ...alias);
    fs.writeFileSync(project.path('index.html'), `<script type="module" src="/${out}/app.js"></script>`);
    const outcome = await withSite(serveFolder(project.path()), ({ url }) =>
      outcomeOf(browser, `${url}/index.html`),
    );
    if (typeof outcome === 'string') throw new Error(outcome);
    outcomes.push(outcome);
  }
  expect(fs.readFileSync(project.path(out, 'app.js'), 'utf8')).not.toContain('ONNX Runtime Web');
  return outcomes;
}

test(
  '@ricky0123/vad-web finds the same speech segments',
  async () => {
    await addPackage('@ricky0123/vad-web', '0.0.31');
    fs.writeFileSync(project.path('speech.f32'), wavSamples(fs.readFileSync(await modelPath('speech.wav'))));
    const [expected, segments] = await onBothRuntimes('vad.js');
    expect(expected).toHaveLength(SENTENCES.length);
    expect(segments).toEqual(expected);
  },
  DOWNLOAD_TIMEOUT,
);

test(
  '@huggingface/transformers gives the same MiniLM embeddings',
  async () => {
    await addPackage('@huggingface/transformers', '4.3.2');
    await linkMiniLm(project);
    const [expected, { wantsOtherBinary, isPlateau, dims, data }] = await onBothRuntimes('embed.js');
    expect({ wantsOtherBinary, isPlateau, dims }).toEqual({
      wantsOtherBinary: false,
      isPlateau: true,
      dims: [2, 384],
    });
    expectClose(f32(data), f32(expected.data), { ofRange: 1e-4 });
  },
  DOWNLOAD_TIMEOUT,
);

test("with env.wasm.proxy, no wasm is instantiated on the page's thread", async () => {
  const out = 'node_modules/plateau-onnx/dist';
  const alias = '--alias:onnxruntime-web=plateau-onnx/ort';
  await project.tool('esbuild', 'proxy.js', '--bundle', '--format=esm', `--outfile=${out}/app.js`, alias);
  fs.writeFileSync(project.path('index.html'), `<script type="module" src="/${out}/app.js"></script>`);
  const outcome = () =>
    withSite(serveFolder(project.path()), ({ url }) => outcomeOf(browser, `${url}/index.html`));
  const inWorker = await outcome();
  expect(inWorker).toEqual({ memories: 0, warnings: [], y: expect.any(Array) });

  // A site that did not copy the worker's script still works.
  fs.rmSync(project.path(out, 'session.worker.js'));
  const { memories, ...onPage } = await outcome();
  expect(memories).toBeGreaterThan(0);
  expect(onPage).toEqual({ warnings: [expect.stringMatching(/proxy.*did not load/)], y: inWorker.y });
});
