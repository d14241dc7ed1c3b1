// Follows the "In Node" section of docs/migrating.md, with the files that it shows.
import fs from 'node:fs';
import { DOWNLOAD_TIMEOUT } from '../models/catalog.js';
import { examplesAt } from '../web/doc-examples.js';
import { linkMiniLm } from './links.js';
import { createProject, exec, NPM_QUIET } from './project.js';

const APP = `
import { env, pipeline } from '@huggingface/transformers';
Object.assign(env, { allowRemoteModels: false, localModelPath: 'models' });
const embed = await pipeline('feature-extraction', 'minilm', { dtype: 'fp32' });
const texts = ['A kitten purrs.', 'A happy cat.', 'Tax law is dull.'];
const [kitten, ...others] = (await embed(texts, { pooling: 'mean', normalize: true })).tolist();
const scores = others.map((other) => other.reduce((sum, value, at) => sum + value * kitten[at], 0));
const memory = await embed.model.sessions.model.memory();
console.log(JSON.stringify({ versions: env.backends.onnx.versions, scores, memory }));
`;

test(
  'Transformers.js runs on Plateau in Node',
  async () => {
    const [aliasScript] = examplesAt('migrating.md: In Node');
    const [aliasManifest, manifest] = examplesAt('migrating.md: In Node', 'json');
    const project = await createProject('quick');
    try {
      fs.mkdirSync(project.path('plateau-alias'));
      fs.writeFileSync(project.path('plateau-alias/package.json'), aliasManifest);
      fs.writeFileSync(project.path('plateau-alias/index.js'), aliasScript);
      fs.writeFileSync(project.path('package.json'), manifest);
      fs.writeFileSync(project.path('app.mjs'), APP);
      const packages = [`./${project.tarball}`, 'onnxruntime-common', '@huggingface/transformers@4.3.2'];
      await exec(project.path(), 'npm', ['install', ...packages, ...NPM_QUIET]);
      await linkMiniLm(project);
      const { versions, scores, memory } = JSON.parse((await project.node('app.mjs')).stdout);
      expect(versions).toHaveProperty('plateau');
      expect(scores[0]).toBeGreaterThan(scores[1]);
      expect(memory.peakBytes).toBeGreaterThan(80 * 2 ** 20);
    } finally {
      project.remove();
    }
  },
  DOWNLOAD_TIMEOUT,
);
