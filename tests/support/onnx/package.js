// The onnx and onnxruntime Python packages, and what the tests take from them. All is made once, in the cache.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { cache } from '../../../scripts/lib/system.mjs';
import { cached, findPython } from '../downloads.js';

const here = (file) => fileURLToPath(new URL(file, import.meta.url));

/** A folder's name holds a digest of the files that it is made from, so a change to one makes it afresh. */
function folderFor(name, files) {
  const hash = createHash('sha256');
  for (const file of files) hash.update(fs.readFileSync(here(file)));
  return path.join(cache, `${name}-${hash.digest('hex').slice(0, 8)}`);
}

/** `{ python, env }`: how to start a Python that has the packages of requirements.txt. */
export async function onnxPython() {
  const python = findPython();
  const packages = await cached(folderFor('onnx-python', ['requirements.txt']), (scratch) => {
    process.stderr.write('Installing onnx and onnxruntime with pip\n');
    const target = path.join(scratch, 'packages');
    const options = ['-q', '--disable-pip-version-check', '--no-compile', '--only-binary=:all:'];
    execFileSync(python, ['-m', 'pip', 'install', ...options, '-t', target, '-r', here('requirements.txt')], {
      env: { ...process.env, PIP_ROOT_USER_ACTION: 'ignore' },
    });
    return target;
  });
  return { python, env: { ...process.env, PYTHONPATH: packages, OPENBLAS_NUM_THREADS: '1' } };
}

/** The folder that holds ONNX's `.proto` files, and its backend test cases in `node/`. */
export function onnxPackage() {
  return cached(folderFor('onnx', ['requirements.txt', 'unpack.py']), async (scratch) => {
    const { python, env } = await onnxPython();
    process.stderr.write("Generating ONNX's test cases\n");
    const folder = path.join(scratch, 'onnx');
    fs.mkdirSync(folder);
    execFileSync(python, [here('unpack.py'), folder], { env });
    return folder;
  });
}

/** Every version of every operator of ONNX and of onnxruntime's own domain, as schemas.py describes it. */
export async function onnxSchemas() {
  const file = await cached(
    folderFor('onnx-schemas', ['requirements.txt', 'schemas.py']),
    async (scratch) => {
      const { python, env } = await onnxPython();
      const target = path.join(scratch, 'schemas.json');
      fs.writeFileSync(target, execFileSync(python, [here('schemas.py')], { env, maxBuffer: 2 ** 26 }));
      return target;
    },
  );
  return JSON.parse(fs.readFileSync(file, 'utf8'));
}
