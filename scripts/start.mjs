// `npm start [-- model.onnx]`: sets up, builds, and soaks a model with the command line.
import { spawnSync } from 'node:child_process';
import path from 'node:path';
import { main, root, run } from './lib/system.mjs';

await main(() => {
  run(process.execPath, ['scripts/build.mjs']);
  const args = [path.join(root, 'dist', 'cli.js'), 'soak', ...process.argv.slice(2)];
  // npm runs scripts in the project's root, but the user's paths start from where they typed the command.
  const { status } = spawnSync(process.execPath, args, { cwd: process.env.INIT_CWD, stdio: 'inherit' });
  process.exitCode = status ?? 1;
});
