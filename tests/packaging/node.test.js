// The packed tarball under Node, Jest, TypeScript and the package linters.
import fs from 'node:fs';
import { createProject, exec } from './project.js';
import { expectSampleOutputs } from './sample.js';

let project;
beforeAll(async () => (project = await createProject('quick', 'node')), 600_000);
afterAll(() => project?.remove());

test.each(['simd', 'relaxed'])('the %s binary is under 1.4 MB', (kernels) => {
  const { size } = project.packedFiles.find(({ path }) => path === `dist/plateau-${kernels}.wasm`);
  expect(size).toBeLessThan(1_400_000);
});

test('no packed file names the folder it was built in', () => {
  const checkout = fs.realpathSync(new URL('../..', import.meta.url).pathname);
  const leaking = project.packedFiles.filter(({ path }) =>
    fs.readFileSync(project.path('node_modules/plateau-onnx', path)).includes(`${checkout}/src`),
  );
  expect(leaking).toEqual([]);
});

test.each(['import.js', 'require.cjs'])('Node runs %s', async (script) => {
  await expectSampleOutputs(JSON.parse((await project.node(script)).stdout));
});

test('importing has no side effects', async () => {
  expect(JSON.parse((await project.node('side-effects.js')).stdout)).toEqual([]);
});

test('the command line is installed', async () => {
  const { stdout } = await exec(project.path(), project.path('node_modules/.bin/plateau'), ['--help']);
  expect(stdout).toContain('inspect');
});

test.each(['node', 'jsdom'])("a user's Jest runs it in the %s environment", async (environment) => {
  const { stderr } = await project.tool('jest', 'digits', '--env', environment);
  expect(stderr).toContain('3 passed');
});

test("a user's Jest can put it in onnxruntime-web's place", async () => {
  const config = JSON.stringify({ moduleNameMapper: { '^onnxruntime-web(/.*)?$': 'plateau-onnx/ort' } });
  expect((await project.tool('jest', 'aliased', '--config', config)).stderr).toContain('1 passed');
});

test('the types compile in a strict consumer, as both module formats', async () => {
  fs.copyFileSync(project.path('consumer.ts'), project.path('consumer.cts'));
  const strict = ['--strict', '--exactOptionalPropertyTypes', '--noEmit', '--skipDefaultLibCheck'];
  const options = ['--module', 'node16', '--target', 'es2022', '--typeRoots', 'none'];
  const { stdout } = await project.tool('tsc', ...strict, ...options, 'consumer.ts', 'consumer.cts');
  expect(stdout).toBe('');
});

test('publint finds nothing', async () => {
  expect((await project.tool('publint', '--strict', project.tarball)).stdout).toContain('All good');
});

test('arethetypeswrong finds nothing', async () => {
  const { stdout } = await project.tool('attw', project.tarball, '--no-definitely-typed');
  expect(stdout).toContain('No problems found');
});
