import { setTimeout as sleep } from 'node:timers/promises';
import { createRuntime, estimateMemory, loadSession } from 'plateau-onnx';
import { root } from '../../scripts/lib/system.mjs';
import { expectOutputsClose, model, node, random, runReference } from '../support/index.js';
import { exec } from './project.js';

const rng = random(3);
const x = rng.f32([1, 16, 40, 40]);
const network = model({
  inputs: { x: ['float32', x.dims] },
  nodes: [
    node('Conv', ['x', 'dense'], 'a', { pads: [1, 1, 1, 1] }),
    node('Conv', ['a', 'depthwise'], 'b', { group: 32, pads: [1, 1, 1, 1] }),
    node('Tanh', 'b', 'c'),
    node('MatMul', ['c', 'w'], 'd'),
    node('Softmax', 'd', 'y'),
  ],
  initializers: { dense: rng.f32([32, 16, 3, 3]), depthwise: rng.f32([32, 1, 3, 3]), w: rng.f32([40, 72]) },
  outputs: ['y'],
});

const bitsOf = ({ data }) => Buffer.from(data.buffer, data.byteOffset, data.byteLength);

test('any number of threads gives the same bits, run after run', async () => {
  const single = await loadSession(network);
  const expected = single.run({ x });
  single.dispose();
  expectOutputsClose(expected, await runReference(network, { x }), { ofRange: 1e-3 });

  for (const threads of [2, 3]) {
    const session = await loadSession(network, { threads });
    const before = session.runtime.memory();
    for (let run = 0; run < 30; run++) {
      // A pause lets the workers fall asleep.
      if (run % 10 === 0) await sleep(20);
      expect(bitsOf(session.run({ x }).y).equals(bitsOf(expected.y))).toBe(true);
    }
    expect(session.runtime.threads).toBe(threads);
    expect(session.runtime.memory()).toMatchObject({
      usedBytes: before.usedBytes,
      allocations: before.allocations,
    });
    session.dispose();
  }
});

test("an estimate counts the threads' stacks and scratch", async () => {
  const one = await estimateMemory(network);
  const { heapBytes } = await estimateMemory(network, { threads: 6 });
  expect(heapBytes - one.heapBytes).toBeGreaterThanOrEqual(5 * 128 * 1024);
  const runtime = await createRuntime({ heapBytes, threads: 6 });
  expect((await runtime.load(network)).run({ x }).y.dims).toEqual([1, 32, 40, 72]);
  runtime.dispose();
});

test('a heap too small for the stacks says what would do', async () => {
  const error = await createRuntime({ heapBytes: 1 << 20, threads: 9 }).catch((thrown) => thrown);
  expect(error.code).toBe('OUT_OF_MEMORY');
  (await createRuntime({ heapBytes: error.neededBytes, threads: 9 })).dispose();
});

test('workers end on dispose or collection, and never keep Node alive', async () => {
  const script = `
    import { setTimeout as sleep } from 'node:timers/promises';
    import { createRuntime } from 'plateau-onnx';
    let live = 0;
    process.on('worker', (worker) => (live++, worker.on('exit', () => live--)));
    const start = () => createRuntime({ heapBytes: 4 << 20, threads: 3 });
    async function settled() {
      for (let tries = 0; live > 0 && tries < 400; tries++) await sleep(50).then(() => gc());
      return live;
    }
    const runtime = await start();
    const started = live;
    runtime.dispose();
    const disposed = await settled();
    await start().then(() => {});
    const forgotten = await settled();
    globalThis.kept = await start();
    console.log(JSON.stringify({ started, disposed, forgotten, atExit: live }));`;
  const { stdout } = await exec(root, process.execPath, ['--expose-gc', '--input-type=module', '-e', script]);
  expect(JSON.parse(stdout)).toEqual({ started: 2, disposed: 0, forgotten: 0, atExit: 2 });
});
