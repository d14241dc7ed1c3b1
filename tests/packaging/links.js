// Puts large files into a project without copying them.
import fs from 'node:fs';
import path from 'node:path';
import { cache } from '../../scripts/lib/system.mjs';
import { modelPath } from '../models/catalog.js';
import { cached, hubFile } from '../support/downloads.js';

export function link(project, target, name) {
  fs.mkdirSync(path.dirname(project.path(name)), { recursive: true });
  fs.symlinkSync(target, project.path(name));
}

/** As models/minilm, in the layout that Transformers.js reads. */
export async function linkMiniLm(project) {
  link(project, await modelPath('minilm.onnx'), 'models/minilm/onnx/model.onnx');
  link(project, await modelPath('minilm-tokenizer.json'), 'models/minilm/tokenizer.json');
  for (const file of ['config.json', 'tokenizer_config.json']) {
    const copy = await cached(path.join(cache, 'packaging', `minilm-${file}`), async (scratch) => {
      fs.writeFileSync(path.join(scratch, file), await hubFile('Xenova/all-MiniLM-L6-v2', file));
      return path.join(scratch, file);
    });
    link(project, copy, `models/minilm/${file}`);
  }
}
