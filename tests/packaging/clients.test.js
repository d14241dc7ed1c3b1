// Unmodified libraries that are written for onnxruntime-web, bundled with it and with the alias.
import fs from 'node:fs';
import path from 'node:path';
import { cache, root } from '../../scripts/lib/system.mjs';
import { DOWNLOAD_TIMEOUT, modelPath } from '../models/catalog.js';
import { SENTENCES, wavSamples } from '../models/speech.js';
import { cached, hubFile } from '../support/downloads.js';
import { expectClose, f32 } from '../support/index.js';
import { createProject, exec } from './project.js';
import { launchChromium, outcomeOf, serveFolder, withSite } from './site.js';

let browser;
let project;

function link(target, name) {
  fs.mkdirSync(path.dirname(project.path(name)), { recursive: true });
  fs.symlinkSync(target, project.path(name));
}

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
  link(peer, 'node_modules/onnxruntime-web');
  link(path.join(peer, 'dist'), 'onnxruntime');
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
    link(await modelPath('minilm.onnx'), 'models/minilm/onnx/model.onnx');
    link(await modelPath('minilm-tokenizer.json'), 'models/minilm/tokenizer.json');
    for (const file of ['config.json', 'tokenizer_config.json']) {
      const copy = await cached(path.join(cache, 'packaging', `minilm-${file}`), async (scratch) => {
        fs.writeFileSync(path.join(scratch, file), await hubFile('Xenova/all-MiniLM-L6-v2', file));
        return path.join(scratch, file);
      });
      link(copy, `models/minilm/${file}`);
    }
    const [expected, { wantsOtherBinary, dims, data }] = await onBothRuntimes('embed.js');
    expect({ wantsOtherBinary, dims }).toEqual({ wantsOtherBinary: false, dims: [2, 384] });
    expectClose(f32(data), f32(expected.data), { ofRange: 1e-4 });
  },
  DOWNLOAD_TIMEOUT,
);
