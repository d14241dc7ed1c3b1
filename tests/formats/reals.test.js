import {
  expectFails,
  expectMatchesReference,
  i32,
  i64,
  model,
  node,
  random,
  sharedRuntimes,
} from '../support/index.js';

const rng = random(48);

describe.each(['float32', 'float16'])('an embedding of %s that is also the last product', (type) => {
  const tied = (words, width, axis = 0) => ({
    nodes: [
      node('Gather', ['table', 'x'], 'rows', { axis }),
      node('Transpose', 'table', 'transposed'),
      node('MatMul', ['rows', 'transposed'], 'y'),
    ],
    initializers: { table: rng.tensor(type, [words, width]) },
    outputs: ['rows', 'y'],
  });

  test('gives its rows', async () => {
    for (const x of [i64([300, 0, -2, 77], [2, 2]), i32(9), i64([], [0])])
      await expectMatchesReference(tied(301, 67), { x });
    await expectMatchesReference(tied(99, 99, 1), { x: rng.tensor('int64', [99], { min: 0, max: 98 }) });
  });

  test('refuses an index outside the table', () =>
    expectFails(
      model({ ...tied(301, 67), inputs: { x: 'int64' }, outputs: { y: type } }),
      { x: i64([301]) },
      'INVALID_INPUT',
      /index 301/,
    ));

  test('is in the heap once', async () => {
    const bytes = model({ ...tied(2000, 500), inputs: { x: ['int64', [1]] }, outputs: { y: type } });
    const [runtime] = await sharedRuntimes();
    const before = runtime.memory().usedBytes;
    const session = await runtime.load(bytes);
    const used = runtime.memory().usedBytes - before;
    session.dispose();
    expect(used).toBeLessThan(1.1 * bytes.length);
  });
});
