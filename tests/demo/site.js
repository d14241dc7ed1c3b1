// Builds the demo's static site and serves it under a sub-path, with a stand-in for the hub.
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { ensurePackages } from '../../scripts/lib/packages.mjs';
import { run } from '../../scripts/lib/system.mjs';
import { writeChatFolder } from '../generate/chat-folder.js';
import { modelPath } from '../models/catalog.js';
import { serveFolder } from '../packaging/site.js';
import { serveHub } from './hub.js';

const SUB_PATH = 'some/path';

export async function serveDemo() {
  const scratch = fs.mkdtempSync(path.join(tmpdir(), 'plateau-demo-'));
  const [folder, searchFolder] = [SUB_PATH, 'minilm'].map((name) => path.join(scratch, name));
  const chatFolder = writeChatFolder();
  ensurePackages('demo');
  const build = `import('./scripts/lib/demo.mjs').then(({ buildDemo }) => buildDemo(process.argv[1]))`;
  run(process.execPath, ['-e', build, folder]);
  fs.cpSync(await modelPath('minilm-int8.onnx'), path.join(searchFolder, 'onnx/model_quantized.onnx'));
  fs.cpSync(await modelPath('minilm-tokenizer.json'), path.join(searchFolder, 'tokenizer.json'));
  const hub = await serveHub({
    'Xenova/all-MiniLM-L6-v2': searchFolder,
    'HuggingFaceTB/SmolLM2-135M-Instruct': chatFolder,
  });
  const index = path.join(folder, 'index.html');
  fs.writeFileSync(index, fs.readFileSync(index, 'utf8').replace('https://huggingface.co', hub.url));
  const site = await serveFolder(scratch);
  return {
    url: `${site.url}/${SUB_PATH}`,
    outcome: site.outcome,
    folder,
    searchFolder,
    hub,
    async close() {
      await site.close();
      hub.close();
      for (const each of [scratch, chatFolder]) fs.rmSync(each, { recursive: true });
    },
  };
}
