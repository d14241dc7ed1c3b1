// The Python environment that exports models, kept in the cache. `npm test` never needs it.
import path from 'node:path';
import { findOnPath, run } from '../../scripts/lib/system.mjs';
import { condaPrefix, pythonTools } from '../../scripts/lib/toolchain.mjs';

const TORCH = '2.9.1';
const TORCHVISION = '0.24';
const requirements = path.join(import.meta.dirname, 'export/requirements.txt');

/** conda-forge's PyTorch is preferred: on Linux, pip's brings gigabytes of CUDA libraries. */
function torchFolder() {
  if (!['micromamba', 'mamba', 'conda'].some(findOnPath)) {
    return pythonTools('python', [`torch==${TORCH}`, `torchvision==${TORCHVISION}.*`]);
  }
  const packages = ['python=3.12', 'pip', `pytorch-cpu=${TORCH}`, `torchvision=${TORCHVISION}.*=cpu*`];
  return path.join(condaPrefix('python', packages), 'bin');
}

let python;

export function exportPython() {
  if (!python) {
    python = path.join(torchFolder(), 'python');
    run(python, ['-m', 'pip', 'install', '-q', '--disable-pip-version-check', '-r', requirements]);
  }
  return python;
}
