import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { root } from '../../scripts/lib/system.mjs';
import { model, node } from '../support/index.js';

const folder = fs.mkdtempSync(path.join(tmpdir(), 'plateau-problems-'));
afterAll(() => fs.rmSync(folder, { recursive: true }));

test('inspect says why a model does not load, and fails', () => {
  const nodes = [node('Relu', 'x', 'a', { leak: 1 }), node('Relu', 'a', 'y', { leak: 1 })];
  const file = path.join(folder, 'newer.onnx');
  fs.writeFileSync(file, model({ opset: 99, inputs: { x: 'float32' }, nodes, outputs: ['y'] }));
  const result = spawnSync(process.execPath, [path.join(root, 'dist/cli.js'), 'inspect', file], {
    encoding: 'utf8',
  });
  expect(result).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(
      /Why it does not load\n.*opset 99.*\n.*'leak' is not supported. At 'a' and 1 more/,
    ),
  });
});
