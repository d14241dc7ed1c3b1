// Starts Jest with the flag that ES modules need. Arguments are passed on.
import { spawnSync } from 'node:child_process';
import path from 'node:path';

const inTests = (file) => path.join(import.meta.dirname, file);
const flags = ['--experimental-vm-modules', '--expose-gc', '--disable-warning=ExperimentalWarning'];
const jest = [inTests('node_modules/jest/bin/jest.js'), '--config', inTests('jest.config.js')];
const { status } = spawnSync(process.execPath, [...flags, ...jest, ...process.argv.slice(2)], {
  stdio: 'inherit',
});
process.exitCode = status ?? 1;
