import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { createRuntime, PlateauError } from 'plateau-onnx';
import { demux, fork, unzip } from 'plateau-onnx/pipes';

/** Counts from 0, for ever unless `length` is given, and records what happens to it. */
function counter({ length = Infinity, failAt } = {}) {
  const log = { pulled: 0, closed: false, dropped: [] };
  async function* source() {
    try {
      while (log.pulled < length) {
        if (log.pulled === failAt) throw new Error('the source broke');
        yield log.pulled++;
      }
    } finally {
      log.closed = true;
    }
  }
  return { source: source(), log, onDrop: (item) => log.dropped.push(item) };
}

async function take(branch, count = Infinity) {
  const values = [];
  while (values.length < count) {
    const { done, value } = await branch.next();
    if (done) break;
    values.push(value);
  }
  return values;
}

const takeAll = (branches) => Promise.all(branches.map((branch) => take(branch)));

test('fork, demux and unzip share out a source', async () => {
  expect(await takeAll(fork('ab', 2))).toEqual([
    ['a', 'b'],
    ['a', 'b'],
  ]);
  expect(
    await takeAll(
      unzip(
        [
          [1, 'a'],
          [2, 'b'],
        ],
        2,
      ),
    ),
  ).toEqual([
    [1, 2],
    ['a', 'b'],
  ]);
  const { source, log, onDrop } = counter({ length: 6 });
  expect(await takeAll(demux(source, 2, (item) => (item === 3 ? null : item % 2), { onDrop }))).toEqual([
    [0, 2, 4],
    [1, 5],
  ]);
  expect(log.dropped).toEqual([3]);
});

test('reads made at once are answered in order', async () => {
  const [branch] = fork(counter({ length: 2 }).source, 1);
  const results = await Promise.all([branch.next(), branch.next(), branch.next()]);
  expect(results.map(({ value }) => value)).toEqual([0, 1, undefined]);
});

test('a full buffer gives LIMIT and loses nothing', async () => {
  const [fast, slow] = fork(counter({ length: 5 }).source, 2, { bufferSize: 3 });
  await take(fast, 3);
  const error = await fast.next().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(PlateauError);
  expect([error.code, slow.buffered]).toEqual(['LIMIT', 3]);
  expect(await take(slow)).toEqual([0, 1, 2, 3, 4]);
  expect(await take(fast)).toEqual([3, 4]);
});

test('nothing is buffered for a branch that has ended', async () => {
  const [kept, left] = fork(counter().source, 2, { bufferSize: 1 });
  left.dispose();
  expect(await take(kept, 50)).toHaveLength(50);
  expect(left.buffered).toBe(0);
});

describe('buffered items do not wait for the garbage collector', () => {
  /** Reads four even numbers of an endless source, which leaves three odd ones in the buffer. */
  async function halfRead(options) {
    const { source, log, onDrop } = counter(options);
    const branches = demux(source, 2, (item) => item % 2, { onDrop });
    await take(branches[0], 4);
    expect(branches[1].buffered).toBe(3);
    return { branches, log };
  }

  test('when the loops are left early', async () => {
    const { branches, log } = await halfRead();
    await branches[0].return();
    expect(log.closed).toBe(false);
    for await (const item of branches[1]) if (item === 1) break;
    expect(log).toEqual({ pulled: 7, closed: true, dropped: [3, 5] });
  });

  test('when the source fails, which every branch then learns', async () => {
    const { branches, log } = await halfRead({ failAt: 7 });
    await expect(branches[0].next()).rejects.toThrow('the source broke');
    expect(log).toEqual({ pulled: 7, closed: true, dropped: [1, 3, 5] });
    await expect(branches[1].next()).rejects.toThrow('the source broke');
    expect(await takeAll(branches)).toEqual([[], []]);
  });

  test('when the branches are disposed', async () => {
    const { branches, log } = await halfRead();
    for (const branch of [...branches, ...branches]) branch[Symbol.dispose]();
    expect(log.dropped).toEqual([1, 3, 5]);
    await expect(branches[1].next()).rejects.toMatchObject({ code: 'DISPOSED' });
    await sleep(0);
    expect(log).toMatchObject({ pulled: 7, closed: true });
  });

  test('and dropping every branch also closes the source', async () => {
    const log = await halfRead().then((pipe) => pipe.log);
    for (let attempt = 0; attempt < 50 && !log.closed; attempt++) {
      globalThis.gc();
      await sleep(5);
    }
    expect(log).toEqual({ pulled: 7, closed: true, dropped: [1, 3, 5] });
  });

  test('so the heap gets its tensors back at once', async () => {
    const runtime = await createRuntime({ heapBytes: 8 << 20 });
    const baseline = runtime.memory().usedBytes;
    function* frames() {
      for (let index = 0; ; index++) yield { index, frame: runtime.tensor('float32', [1024]) };
    }
    const branches = demux(frames(), 2, ({ index }) => index % 2, { onDrop: ({ frame }) => frame.dispose() });
    for (const { frame } of await take(branches[0], 100)) frame.dispose();
    expect(runtime.memory().usedBytes).toBeGreaterThan(baseline + 99 * 4096);
    for (const branch of branches) branch.dispose();
    expect(runtime.memory().usedBytes).toBe(baseline);
    runtime.dispose();
  });
});

test('ending a pipe does not wait for a stalled source, and drops what comes late', async () => {
  let release;
  const dropped = [];
  async function* stalled() {
    yield await new Promise((resolve) => (release = resolve));
  }
  const [disposed, left] = fork(stalled(), 2, { onDrop: (item) => dropped.push(item) });
  const pending = Promise.allSettled([disposed.next(), left.next()]);
  disposed.dispose();
  await left.return();
  expect(await pending).toMatchObject([{ reason: { code: 'DISPOSED' } }, { value: { done: true } }]);
  release('late');
  await sleep(0);
  expect(dropped).toEqual(['late']);
});

test.each([
  ['a route out of range', (source, options) => demux(source, 2, () => 2, options), /0 to 1, not 2/],
  ['an item that is no list', (source, options) => unzip(source, 2, options), /lists of 2/],
])('%s fails the pipe and closes its source', async (_, makePipe, message) => {
  const { source, log, onDrop } = counter();
  await expect(makePipe(source, { onDrop })[0].next()).rejects.toThrow(message);
  await sleep(0);
  expect(log).toEqual({ pulled: 1, closed: true, dropped: [0] });
});

test('bad arguments are named', () => {
  expect(() => fork(null, 2)).toThrow(/iterable/);
  expect(() => fork([], 0)).toThrow(/branches/);
  expect(() => fork([], 2, { bufferSize: -1 })).toThrow(/bufferSize/);
  expect(() => demux([], 2)).toThrow(/route/);
});

test('whatever the calls, each pulled item is consumed or dropped once, and never both', async () => {
  const calls = fc.array(
    fc.tuple(fc.nat(2), fc.constantFrom('next', 'next', 'next', 'next', 'return', 'dispose'), fc.boolean()),
    { maxLength: 40, size: 'max' },
  );
  const property = fc.asyncProperty(
    calls,
    fc.boolean(),
    fc.nat(4),
    fc.nat(30),
    async (script, forks, bufferSize, failAt) => {
      const { source, log, onDrop } = counter({ length: 20, failAt });
      const options = { bufferSize, onDrop };
      const branches = forks
        ? fork(source, 3, options)
        : demux(source, 3, (item) => (item % 4 < 3 ? item % 4 : null), options);
      const consumed = new Set();
      const record = (result) => result?.done === false && consumed.add(result.value);
      for (const [index, method, waits] of script) {
        const call = Promise.resolve(branches[index][method]()).then(record, () => {});
        if (waits) await call;
        expect(branches[index].buffered).toBeLessThanOrEqual(bufferSize);
      }
      for (const branch of branches) branch.dispose();
      await sleep(0);
      expect([...consumed, ...log.dropped].sort((a, b) => a - b)).toEqual([...Array(log.pulled).keys()]);
      expect(await source.next()).toEqual({ done: true });
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
