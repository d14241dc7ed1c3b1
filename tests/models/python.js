// The Python environments that export models, kept in the cache. `npm test` never needs them.
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { cache, findOnPath, outputOf, run } from '../../scripts/lib/system.mjs';
import { condaPrefix, pythonTools } from '../../scripts/lib/toolchain.mjs';

const TORCH = '2.9.1';
const TORCHVISION = '0.24';

/** conda-forge's PyTorch is preferred: on Linux, pip's brings gigabytes of CUDA libraries. */
function torchFolder() {
  if (!['micromamba', 'mamba', 'conda'].some(findOnPath)) {
    return pythonTools('python', [`torch==${TORCH}`, `torchvision==${TORCHVISION}.*`]);
  }
  const packages = ['python=3.12', 'pip', `pytorch-cpu=${TORCH}`, `torchvision=${TORCHVISION}.*=cpu*`];
  return path.join(condaPrefix('python', packages), 'bin');
}

const install = (python, requirements) =>
  run(python, [
    ...['-m', 'pip', 'install', '-q', '--disable-pip-version-check', '--root-user-action=ignore'],
    ...['-r', path.join(import.meta.dirname, 'export', requirements)],
  ]);

let exporter;
let builder;

export function exportPython() {
  if (!exporter) {
    exporter = path.join(torchFolder(), 'python');
    install(exporter, 'requirements.txt');
  }
  return exporter;
}

/**
 * onnxruntime-genai's model builder needs transformers 5, and Optimum needs 4. So the builder gets a small
 * environment of its own, which falls back on the main one for PyTorch and the rest.
 */
export function genaiPython() {
  if (!builder) {
    const folder = path.join(cache, 'python-genai');
    const packagesOf = (python) =>
      outputOf(python, ['-c', 'import sysconfig; print(sysconfig.get_path("purelib"))']).trim();
    run(exportPython(), ['-m', 'venv', '--without-pip', folder]);
    builder = path.join(folder, 'bin/python');
    writeFileSync(path.join(packagesOf(builder), 'exporter.pth'), packagesOf(exportPython()));
    install(builder, 'requirements-genai.txt');
  }
  return builder;
}
