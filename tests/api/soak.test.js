import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

// The short form of `npm run soak`, in a process of its own so that Jest's heap is not measured.
test('regression: no buffer fills during inference', () => {
  const script = fileURLToPath(new URL('soak.js', import.meta.url));
  const { status, stdout, stderr } = spawnSync(process.execPath, ['--expose-gc', script, '100000', '30000'], {
    encoding: 'utf8',
  });
  expect(stdout + stderr).toMatch(/^(flat .*\n){6}$/);
  expect(status).toBe(0);
});
