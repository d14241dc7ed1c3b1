import { f32, i64, model, node } from '../support/index.js';
import { failure, inRuntime, nextTurn, values } from './helpers.js';
import { echo, history, HISTORY_STREAM, runningSum, SUM_STREAM, sumStep, word } from './models.js';

const sumOf = (stream) => values(stream.snapshot().sum);

test(
  'streams of one session keep their own state, and return the other outputs',
  inRuntime(async ({ runtime, load }) => {
    const session = await load(runningSum);
    const [first, second] = [
      session.stream(SUM_STREAM),
      session.stream({ ...SUM_STREAM, initial: { sum: f32([10, 20]) }, feeds: { index: i64(1) } }),
    ];
    const { allocations } = runtime.memory();
    expect(Object.keys(first.step(sumStep([1, 2])))).toEqual(['picked']);
    expect(values(second.step({ x: f32([1, 2]) }).picked)).toEqual([22]);
    expect(values((await first.stepAsync(sumStep([1, 2]))).picked)).toEqual([2]);
    expect(values(first.step(sumStep([1, 2]), { outputs: ['next'] }).next)).toEqual([3, 6]);
    expect(first.step(sumStep([1, 2]), { outputs: [] })).toEqual({});
    expect([sumOf(first), sumOf(second)]).toEqual([
      [4, 8],
      [11, 22],
    ]);
    expect(runtime.memory().allocations).toBe(allocations);

    second.reset();
    expect(sumOf(second)).toEqual([10, 20]);
    second.reset(first.snapshot());
    expect(sumOf(second)).toEqual([4, 8]);
    second.reset({ sum: [2] });
    expect(sumOf(second)).toEqual([0, 0]);
    session.dispose();
    expect([first.disposed, second.disposed]).toEqual([true, true]);
  }),
);

test(
  'a step or a reset that fails leaves the state as it was',
  inRuntime(async ({ load }) => {
    const stream = (await load(runningSum)).stream(SUM_STREAM);
    stream.step(sumStep([1, 2]));
    const controller = new AbortController();
    await failure(() => stream.step(sumStep([5, 5], 2)), 'INVALID_INPUT');
    await failure(
      () => stream.step(sumStep([5, 5]), { into: { picked: f32([0]) } }),
      'INVALID_INPUT',
      /dims/,
    );
    await failure(() => stream.step({ ...sumStep([5, 5]), sum: f32([0, 0]) }), 'INVALID_INPUT', /'sum'/);
    await failure(
      stream.stepAsync(sumStep([5, 5]), { signal: controller.signal, onProgress: () => controller.abort() }),
      'ABORTED',
    );
    await failure(() => stream.reset({ sum: i64([1, 2]) }), 'INVALID_INPUT', /'sum'/);
    await failure(() => stream.reset({ x: [2] }), 'INVALID_INPUT', /'x'.*not part of/);
    expect(sumOf(stream)).toEqual([1, 2]);
  }),
);

test(
  'wrong options are named',
  inRuntime(async ({ load }) => {
    const session = await load(runningSum);
    for (const [options, message] of [
      [undefined, /options/],
      [{}, /state/],
      [{ state: { total: 'next' } }, /no input 'total'/],
      [{ state: { sum: 'sum' } }, /no output 'sum'/],
      [{ state: { index: 'next' } }, /int64/],
      [{ ...SUM_STREAM, initial: { x: [2] } }, /'x'.*initial/],
      [{ ...SUM_STREAM, feeds: { sum: f32([1, 2]) } }, /'sum'.*initial/],
      [{ ...SUM_STREAM, feeds: { x: [2] } }, /'x' must be a tensor/],
    ])
      await failure(() => session.stream(options), 'INVALID_INPUT', message);
  }),
);

test(
  'state that grows has a fixed capacity, and a snapshot of it starts another stream',
  inRuntime(async ({ load }) => {
    const session = await load(history);
    const stream = session.stream(HISTORY_STREAM);
    const step = (target, first) => target.step({ x: f32((at) => first + at, [2, 1, 2]) }).total.data[0];
    expect(stream.snapshot().past.dims).toEqual([2, 0, 2]);
    expect([step(stream, 1), step(stream, 5)]).toEqual([10, 36]);
    const initial = stream.snapshot();
    expect([initial.past.dims, values(initial.past)]).toEqual([
      [2, 2, 2],
      [1, 2, 5, 6, 3, 4, 7, 8],
    ]);
    for (const each of [stream, session.stream({ ...HISTORY_STREAM, initial })]) {
      expect(step(each, 9)).toBe(78);
      await failure(() => step(each, 0), 'LIMIT', /past/);
      expect(each.snapshot().past.dims).toEqual([2, 3, 2]);
    }
  }),
);

test(
  'state that is asked for comes out dense, and states may swap',
  inRuntime(async ({ scope, load }) => {
    const stream = (await load(history)).stream(HISTORY_STREAM);
    for (const options of [{}, { scope }, { into: { present: f32(0, [2, 1, 2]) } }]) {
      stream.reset();
      const { present } = stream.step(
        { x: f32([1, 2, 3, 4], [2, 1, 2]) },
        { outputs: ['present'], ...options },
      );
      expect(values(present)).toEqual([1, 2, 3, 4]);
    }
    const swap = model({
      nodes: [node('Identity', 'a', 'c'), node('Identity', 'b', 'd')],
      inputs: { a: 'float32', b: 'float32' },
      outputs: { c: 'float32', d: 'float32' },
    });
    const pair = (await load(swap)).stream({
      state: { a: 'd', b: 'c' },
      initial: { a: f32([1]), b: f32([2]) },
    });
    pair.step({});
    expect(Object.values(pair.snapshot()).map(values)).toEqual([[2], [1]]);
  }),
);

test(
  'state can be strings',
  inRuntime(async ({ load }) => {
    const stream = (await load(echo)).stream({
      state: { last: 'remembered' },
      initial: { last: word('start').word },
    });
    const say = (text) => stream.step(word(text)).previous.data[0];
    expect(['a', 'b', 'b', 'start', 'c'].map(say)).toEqual(['start', 'a', 'b', 'b', 'start']);
    expect(stream.snapshot().last.data).toEqual(['c']);
    stream.reset({ last: word('given').word });
    expect(say('d')).toBe('given');
    stream.reset();
    expect(say('e')).toBe('start');
  }),
);

test(
  'a reset under a paused step comes before that step',
  inRuntime(async ({ load }) => {
    const stream = (await load(runningSum)).stream({ ...SUM_STREAM, initial: { sum: f32([5, 5]) } });
    let pauses = 0;
    const onProgress = () => pauses++ === 0 && stream.reset({ sum: f32([100, 200]) });
    expect(values((await stream.stepAsync(sumStep([1, 2]), { onProgress })).picked)).toEqual([101]);
    expect(sumOf(stream)).toEqual([101, 202]);
  }),
);

describe('pipe', () => {
  /** An endless source that counts what is pulled. `next` may stand in for its items. */
  function source(next = () => sumStep([1, 1])) {
    const state = { pulled: 0, closed: 0 };
    state[Symbol.asyncIterator] = () => ({
      next: async () => ({ value: await next(++state.pulled), done: false }),
      return: async () => ({ done: true, value: state.closed++ }),
    });
    return state;
  }

  async function take(pipe, count = Infinity) {
    const sums = [];
    for await (const { picked } of pipe) if (sums.push(picked.data[0]) === count) break;
    return sums;
  }

  test(
    'steps once for each item, and closes the source when it is left early',
    inRuntime(async ({ load }) => {
      const stream = (await load(runningSum)).stream(SUM_STREAM);
      expect(await take(stream.pipe([sumStep([1, 0]), sumStep([2, 0])]))).toEqual([1, 3]);
      const items = source();
      expect(await take(stream.pipe(items), 2)).toEqual([4, 5]);
      expect(items).toMatchObject({ pulled: 2, closed: 1 });
      await failure(() => stream.pipe(7), 'INVALID_INPUT', /iterable/);
    }),
  );

  test(
    'passes on an error of the source or of a step',
    inRuntime(async ({ load }) => {
      const stream = (await load(runningSum)).stream(SUM_STREAM);
      await expect(take(stream.pipe(source(() => JSON.parse('{'))))).rejects.toThrow(/JSON/);
      const items = source((pulled) => sumStep([1, 1], pulled));
      await failure(take(stream.pipe(items)), 'INVALID_INPUT');
      expect(items).toMatchObject({ pulled: 2, closed: 1 });
    }),
  );

  test(
    'a dispose ends it, even while the source is silent',
    inRuntime(async ({ load }) => {
      const stream = (await load(runningSum)).stream(SUM_STREAM);
      const items = source(() => new Promise(() => {}));
      const taking = take(stream.pipe(items));
      await nextTurn();
      stream.dispose();
      await failure(taking, 'DISPOSED');
      expect(items).toMatchObject({ pulled: 1, closed: 1 });
    }),
  );
});
