// Installing from git builds the package, in a clone that npm makes of the last commit.
import fs from 'node:fs';
import { pathToFileURL } from 'node:url';
import { root } from '../../scripts/lib/system.mjs';
import { createProject, exec, NPM_QUIET } from './project.js';
import { expectSampleOutputs } from './sample.js';

test('npm install from git builds and runs', async () => {
  const project = await createProject('quick', 'node');
  try {
    for (const file of ['node_modules', 'package-lock.json'])
      fs.rmSync(project.path(file), { recursive: true });
    fs.writeFileSync(project.path('package.json'), '{ "type": "module" }');
    await exec(project.path(), 'npm', ['install', `git+${pathToFileURL(root)}`, ...NPM_QUIET]);
    await expectSampleOutputs(JSON.parse((await project.node('import.js')).stdout));
  } finally {
    project.remove();
  }
}, 3_600_000);
