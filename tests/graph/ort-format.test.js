// Files in onnxruntime's .ort format, which onnxruntime itself writes here.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { inspectModel } from 'plateau-onnx';
import {
  bool,
  expectMatchesReference,
  expectOutputsClose,
  f32,
  i64,
  model,
  node,
  random,
  referenceSession,
  runReference,
  tensor,
  withSessions,
} from '../support/index.js';
import { serveFiles } from '../support/file-server.js';

const rng = random(33);
const folder = mkdtempSync(path.join(tmpdir(), 'plateau-ort-'));
afterAll(() => rmSync(folder, { recursive: true }));

async function toOrt(bytes, level) {
  const file = path.join(folder, 'model.ort');
  await (
    await referenceSession(bytes, { graphOptimizationLevel: level, optimizedModelFilePath: file })
  ).release();
  const saved = readFileSync(file);
  expect(saved.toString('latin1', 4, 8)).toBe('ORTM');
  return saved;
}

const branch = (op) => ({ nodes: [node(op, ['dense', 'bias'], op)], outputs: { [op]: 'float32' } });
const mixed = model({
  metadata: { author: 'é' },
  inputs: { x: ['float32', ['batch', 3, 6, null]], flag: ['bool', []], pick: ['int64', [2]] },
  nodes: [
    node('Conv', ['x', 'filters'], 'conv', { pads: [1, 1, 1, 1] }),
    node('LeakyRelu', 'conv', 'leaky', { alpha: 0.2 }),
    node('Resize', ['leaky', '', 'scales'], 'large', { mode: 'linear' }),
    node('GlobalAveragePool', 'large', 'pooled'),
    node('Flatten', 'pooled', 'flat'),
    node('Gemm', ['flat', 'w', 'bias'], 'product'),
    node('Tanh', 'product', 'dense'),
    node('If', 'flag', 'y', { then_branch: branch('Add'), else_branch: branch('Mul') }),
    node('Shape', 'x', 'dims'),
    node('ConstantOfShape', 'dims', 'sevens', { value: i64([7]) }),
    node('Gather', ['labels', 'pick'], 'label'),
  ],
  initializers: {
    filters: rng.f32([4, 3, 3, 3]),
    scales: f32([1, 1, 2, 2]),
    w: rng.f32([4, 300]),
    bias: rng.f32([300]),
    labels: tensor('string', ['a', '', 'ç']),
  },
  outputs: { y: 'float32', sevens: 'int64', label: 'string' },
});
const digits = readFileSync(new URL('../../models/digits.onnx', import.meta.url));

test.each(['disabled', 'basic', 'extended'])('a file optimised at the level %s runs', async (level) => {
  const saved = await toOrt(mixed, level);
  for (const flag of [0, 1]) {
    const feeds = { x: rng.f32([2, 3, 6, 5]), flag: bool(flag), pick: i64([2, 1]) };
    await expectMatchesReference(saved, feeds, { expected: await runReference(mixed, feeds) });
  }
});

test('it has the inputs and metadata of its ONNX file', async () => {
  const [original, saved] = [await inspectModel(mixed), await inspectModel(await toOrt(mixed, 'basic'))];
  expect(saved.inputs).toEqual(original.inputs);
  expect(saved.metadata).toEqual({ author: 'é' });
  expect(saved.problems).toEqual([]);
});

test('the digit model runs, from a path', async () => {
  await toOrt(digits, 'extended');
  const [{ name }] = (await inspectModel(digits)).inputs;
  const feeds = { [name]: rng.f32([1, 1, 28, 28], { min: 0, max: 1 }) };
  const expected = await runReference(digits, feeds);
  await withSessions(path.join(folder, 'model.ort'), (session) =>
    expectOutputsClose(session.run(feeds), expected),
  );
});

test('a server with ranges sends it in few requests, however many weights it has', async () => {
  const names = Array.from({ length: 200 }, (_, index) => `w${index}`);
  const initializers = Object.fromEntries(names.map((name) => [name, rng.f32([5000])]));
  const bytes = model({
    inputs: { x: 'float32' },
    nodes: [node('Sum', ['x', ...names], 'y')],
    initializers,
    outputs: { y: 'float32' },
  });
  const site = await serveFiles({ '/model.ort': await toOrt(bytes, 'disabled') });
  try {
    expect((await inspectModel(`${new URL('/model.ort', site.url)}`)).problems).toEqual([]);
    expect(site.requests.length).toBeLessThan(10);
  } finally {
    await site.close();
  }
});

test('a file that is cut off or damaged gives an error or runs, and loses nothing', async () => {
  const saved = await toOrt(mixed, 'basic');
  await expect(withSessions(saved.subarray(0, saved.length / 2), () => {})).rejects.toMatchObject({
    code: 'INVALID_MODEL',
  });
  for (let trial = 0; trial < 300; trial++) {
    const damaged = Uint8Array.from(saved);
    for (let count = 0; count < 3; count++) damaged[rng.int(8, damaged.length - 1)] = rng.int(0, 255);
    await withSessions(damaged, () => {}).catch((error) => expect(error.name).toBe('PlateauError'));
  }
});
