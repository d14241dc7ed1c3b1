import { estimateGenerator, loadGenerator } from 'plateau-onnx/generate';
import { loadGenerator as loadInWorker } from 'plateau-onnx/worker';
import { f32, i64, model, node } from '../support/index.js';
import { collect, DECODERS, randomIds, tableDecoder, tinyDecoder } from './decoders.js';

const failure = (code, message = /./) =>
  expect.objectContaining({ code, message: expect.stringMatching(message) });
const { bytes: llama, greedy } = tinyDecoder('llama', 'genai');

const loaded = [];
afterEach(() => Promise.all(loaded.splice(0).map((generator) => generator.dispose())));

async function load(source, options, loader = loadGenerator) {
  loaded.push(await loader(source, options));
  return loaded.at(-1);
}

test.each(DECODERS)(
  "%s in the style of %s gives onnxruntime's tokens, in the estimated heap",
  async (...kind) => {
    const decoder = tinyDecoder(...kind);
    const options = { maxTokens: 300 };
    const estimate = await estimateGenerator(decoder.bytes, options);
    expect(estimate.unbounded).toEqual([]);
    const generator = await load(decoder.bytes, options);
    const { heapBytes, usedBytes, allocations } = generator.runtime.memory();
    expect(heapBytes).toBe(estimate.heapBytes);

    // One token; several chunks; a turn that shares a start with the last and fills the context with a whole chunk.
    const long = randomIds(290);
    for (const [prompt, count] of [
      [[5], 12],
      [long, 11],
      [[...long.slice(0, 172), ...randomIds(128)], 1],
    ]) {
      const expected = await decoder.greedy(prompt, count);
      expect(await collect(generator.generate(prompt, { maxNewTokens: count }))).toEqual(expected);
      expect(generator.length).toBe(prompt.length + count - 1);
    }
    expect(generator.runtime.memory()).toMatchObject({ usedBytes, allocations, runBytes: 0 });
  },
);

describe.each([
  ['on this thread', loadGenerator, {}],
  ['in a worker, with threads', loadInWorker, { threads: 2 }],
])('%s', (_, loader, options) => {
  let generator;
  beforeAll(async () => (generator = await loader(llama, { maxTokens: 300, ...options })));
  beforeEach(() => generator.reset());
  afterAll(() => generator.dispose());

  async function progressOf(ids) {
    const reports = [];
    const onProgress = ({ done, total }) => reports.push(`${done}/${total}`);
    expect(await collect(generator.generate(ids, { maxNewTokens: 0, onProgress }))).toEqual([]);
    return reports;
  }

  test('a prompt is read in chunks, and only where the cache differs from it', async () => {
    const ids = randomIds(280);
    expect(await progressOf(ids.slice(0, 270))).toEqual(['0/270', '128/270', '256/270', '270/270']);
    expect(await progressOf(BigInt64Array.from(ids, BigInt))).toEqual(['270/280', '280/280']);
    expect(await progressOf(ids)).toEqual(['279/280', '280/280']);
    expect(await progressOf(ids.with(200, (ids[200] + 1) % 97))).toEqual(['200/280', '280/280']);
    await generator.rewind(7);
    expect(generator.length).toBe(7);
    expect(await progressOf(ids.slice(0, 9))).toEqual(['7/9', '9/9']);
  });

  test('a stop id ends the reply, and is not yielded', async () => {
    const expected = await greedy([1, 2, 3], 10);
    const stop = expected.at(-1);
    expect(await collect(generator.generate([1, 2, 3], { stopIds: [stop] }))).toEqual(
      expected.slice(0, expected.indexOf(stop)),
    );
  });

  test('a full context is a LIMIT that loses nothing', async () => {
    const prompt = randomIds(297);
    const given = [];
    await expect(collect(generator.generate(prompt), given)).rejects.toEqual(failure('LIMIT', /full at 300/));
    expect(given).toEqual(await greedy(prompt, 4));
    await expect(collect(generator.generate(randomIds(301)))).rejects.toEqual(failure('LIMIT'));
    expect(generator.length).toBe(300);
    expect(await progressOf(prompt)).toEqual(['296/297', '297/297']);
  });

  test('an abort, a break or an error in onProgress leaves a cache that is right', async () => {
    const prompt = randomIds(280);
    const controller = new AbortController();
    const { signal } = controller;
    const abortMidway = ({ done }) => done > 0 && controller.abort();
    await expect(collect(generator.generate(prompt, { signal, onProgress: abortMidway }))).rejects.toEqual(
      failure('ABORTED'),
    );
    expect(generator.length).toBeGreaterThanOrEqual(128);
    const onProgress = () => {
      throw new RangeError('mine');
    };
    await expect(collect(generator.generate(prompt, { onProgress }))).rejects.toThrow('mine');
    const expected = await greedy(prompt, 5);
    for await (const id of generator.generate(prompt)) {
      expect(id).toBe(expected[0]);
      break;
    }
    expect(generator.length).toBe(280);
    expect(await collect(generator.generate(prompt, { maxNewTokens: 5 }))).toEqual(expected);
  });

  test('two conversations may take turns', async () => {
    const prompts = [randomIds(9), randomIds(14)];
    const replies = prompts.map((prompt) => generator.generate(prompt));
    const given = [[], []];
    for (let turn = 0; turn < 8; turn++) given[turn % 2].push((await replies[turn % 2].next()).value);
    expect(given).toEqual([await greedy(prompts[0], 4), await greedy(prompts[1], 4)]);
  });

  test.each([
    [[], {}, /at least one/],
    ['hello', {}, /array of token ids/],
    [[1, 2.5], {}, /element 1 is 2.5/],
    [[1, 97], {}, /id 97.*end at 96/],
    [[1], { stopIds: 2 }, /stopIds/],
    [[1], { maxNewTokens: -1 }, /maxNewTokens/],
    [[1], { temperature: NaN }, /temperature/],
    [[1], { topK: 0 }, /topK/],
    [[1], { topP: 1.5 }, /topP/],
    [[1], { repetitionPenalty: 0 }, /repetitionPenalty/],
    [[1], { seed: 'a' }, /seed/],
    [[1], { signal: true }, /AbortSignal/],
  ])('generate(%j, %j) is refused, and the cache is kept', async (ids, settings, message) => {
    await progressOf([4, 5]);
    await expect((async () => collect(generator.generate(ids, settings)))()).rejects.toEqual(
      failure('INVALID_INPUT', message),
    );
    expect(generator.length).toBe(2);
  });

  test.each([[1], [-1], [undefined]])('rewind(%j) of an empty cache is refused', (length) =>
    expect((async () => generator.rewind(length))()).rejects.toEqual(failure('INVALID_INPUT')),
  );

  test('a dispose fails the reply', async () => {
    const own = await load(llama, { maxTokens: 20 }, loader);
    const reply = own.generate([1]);
    await reply.next();
    const pending = reply.next();
    own.dispose();
    await expect(pending).rejects.toEqual(failure('DISPOSED'));
    expect(own.disposed).toBe(true);
  });
});

test('while a token is computed the generator is BUSY, and an abort frees it at once', async () => {
  const generator = await load(llama, { maxTokens: 300 });
  const controller = new AbortController();
  const first = generator.generate(randomIds(280), { signal: controller.signal }).next();
  expect(() => generator.reset()).toThrow(failure('BUSY'));
  controller.abort();
  const second = collect(generator.generate([1, 2], { maxNewTokens: 3 }));
  await expect(first).rejects.toEqual(failure('ABORTED'));
  expect(await second).toEqual(await greedy([1, 2], 3));
});

test('a smaller type of cache takes less heap', async () => {
  const bytesOf = async (cache) => (await estimateGenerator(llama, { maxTokens: 512, cache })).streamBytes;
  const whole = await bytesOf('float32');
  expect(whole).toBeGreaterThanOrEqual(4 * 2 * 512 * 16 * 4);
  expect(await bytesOf('float16')).toBeLessThan(0.55 * whole);
  expect(await bytesOf('int8')).toBeLessThan(0.4 * whole);
});

test('1,000 turns leave the heap as it was', async () => {
  const generator = await load(llama, { maxTokens: 16, cache: 'float16' });
  const { usedBytes, allocations } = generator.runtime.memory();
  for (let turn = 0; turn < 1000; turn++)
    await collect(generator.generate(randomIds(1 + (turn % 14), turn % 3), { maxNewTokens: 2, topK: 5 }));
  expect(generator.runtime.memory()).toMatchObject({ usedBytes, allocations, runBytes: 0 });
});

test('state of a fixed size is carried, and starts again where the conversation changes', async () => {
  // The logits count each id so far, so the likeliest token is the commonest.
  const counter = tableDecoder([
    [1, 0, 0],
    [0, 1, 0],
    [0, 0, 1],
  ]);
  const bytes = model({
    inputs: { ...counter.inputs, 'past_conv.0': ['float32', ['batch_size', 1, 3]] },
    nodes: [
      node('Gather', ['table', 'input_ids'], 'rows'),
      node('Concat', ['past_key_values.0.key', 'rows'], 'present.0.key', { axis: 1 }),
      node('ReduceSum', ['rows', 'axes'], 'added'),
      node('Add', ['past_conv.0', 'added'], 'present_conv.0'),
      node('Mul', ['present_conv.0', 'two'], 'logits'),
    ],
    initializers: { ...counter.initializers, axes: i64([1]), two: f32(2) },
    outputs: { ...counter.outputs, 'present_conv.0': 'float32' },
  });
  const generator = await load(bytes, { maxTokens: 20 });
  expect(await collect(generator.generate([0, 2, 2, 2, 1], { maxNewTokens: 3 }))).toEqual([2, 2, 2]);
  expect(await collect(generator.generate([0, 1, 1], { maxNewTokens: 2 }))).toEqual([1, 1]);
});

describe('a model that is not a decoder is UNSUPPORTED, with the reason', () => {
  const good = tableDecoder([
    [0, 1],
    [1, 0],
  ]);
  const [gather] = good.nodes;
  test.each([
    [
      /no input 'input_ids', only 'x'/,
      { inputs: { x: 'float32' }, nodes: [node('Relu', 'x', 'y')], outputs: ['y'] },
    ],
    [/no output 'logits'/, { ...good, outputs: ['present.0.key'] }],
    [
      /nothing to feed to 'encoder_hidden_states/,
      { ...good, inputs: { ...good.inputs, encoder_hidden_states: 'float32' } },
    ],
    [
      /no cache that grows/,
      { ...good, inputs: { input_ids: 'int32' }, nodes: [gather], outputs: ['logits'] },
    ],
    [/has no output 'present.0.key'/, { ...good, outputs: ['logits'] }],
    [/'present.0.key' does not hold/, { ...good, nodes: [gather, node('Neg', 'logits', 'present.0.key')] }],
  ])('%s', (message, description) =>
    expect(loadGenerator(model(description))).rejects.toEqual(failure('UNSUPPORTED', message)),
  );
});

test.each([
  [{ maxTokens: 0 }, 'INVALID_INPUT'],
  [{ cache: 'int4' }, 'INVALID_INPUT'],
])('a load with %j fails', (options, code) =>
  expect(loadGenerator(llama, options)).rejects.toEqual(failure(code)),
);

test('a heap that is too small names one in which the whole context fits', async () => {
  const error = await loadGenerator(llama, { maxTokens: 512, heapBytes: 1 << 20 }).catch((thrown) => thrown);
  expect(error).toEqual(failure('OUT_OF_MEMORY', /512 tokens/));
  const generator = await load(llama, { maxTokens: 512, heapBytes: error.neededBytes });
  await collect(generator.generate(randomIds(512), { maxNewTokens: 1 }));
  expect(generator.length).toBe(512);
});
