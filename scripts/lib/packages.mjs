// Installs the npm packages of a folder when some are missing.
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { root, run, say } from './system.mjs';

/** @param {string} folder Relative to the project's root. */
export function ensurePackages(folder) {
  const cwd = path.join(root, folder);
  const manifest = path.join(cwd, 'package.json');
  const { dependencies, devDependencies } = JSON.parse(readFileSync(manifest, 'utf8'));
  const searched = createRequire(manifest).resolve.paths('any') ?? [];
  const present = Object.keys({ ...dependencies, ...devDependencies }).every((name) =>
    searched.some((modules) => existsSync(path.join(modules, name, 'package.json'))),
  );
  if (present) return;
  say(`installing the npm packages of ${path.join(folder, 'package.json')}`);
  // An outer `npm pack --dry-run` or `npm install -g` hands its settings down through the environment.
  const settings = ['--dry-run=false', '--global=false', '--include=dev', '--no-audit', '--no-fund'];
  run('npm', ['ci', '--ignore-scripts', ...settings], { cwd });
}
