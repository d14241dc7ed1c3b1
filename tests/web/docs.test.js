// Every example in docs/ runs as it is written, among made-up models with the names that it uses.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import jpeg from 'jpeg-js';
import * as plateau from 'plateau-onnx';
import * as ort from 'plateau-onnx/ort';
import { root } from '../../scripts/lib/system.mjs';
import { REPLY_TO_A, writeChatFolder } from '../generate/chat-folder.js';
import { DECODERS, tableDecoder, tinyDecoder } from '../generate/decoders.js';
import { DOWNLOAD_TIMEOUT, modelPath } from '../models/catalog.js';
import { upscaler } from '../models/networks.js';
import { f32, i64, model, node, typeCode } from '../support/index.js';
import { examplesAt, examplesOf, pages, runExample } from './doc-examples.js';

const { createRuntime, loadSession, Tensor } = plateau;
const folder = fs.mkdtempSync(path.join(tmpdir(), 'plateau-docs-'));
const chatFolder = writeChatFolder();
afterAll(() => [folder, chatFolder].forEach((each) => fs.rmSync(each, { recursive: true })));

const write = (name, bytes) => fs.writeFileSync(path.join(folder, name), bytes);
const valuesOf = ({ data }) => [...data];
const ones = (dims) => f32(1, dims);

const negating = (input, output, dims = ['n']) =>
  model({ inputs: { [input]: ['float32', dims] }, nodes: [node('Neg', input, output)], outputs: [output] });
const IMAGE = [1, 3, 'height', 'width'];

/** Its output is the sum of the frames so far. */
const summing = (output, stateDims) =>
  model({
    inputs: { input: ['float32', [1]], state: ['float32', stateDims], sr: ['int64', []] },
    nodes: [node('Add', ['state', 'input'], 'stateN'), node('ReduceMax', 'stateN', output)],
    outputs: [output, 'stateN'],
  });
const framesOf = (...values) => values.map((value) => ({ input: f32([value]) }));

/** Calls `use` with a runtime that is freed afterwards. */
async function withRuntime(use) {
  const runtime = await createRuntime({ heapBytes: 32 * 2 ** 20 });
  try {
    await use(runtime);
  } finally {
    runtime.dispose();
  }
}

const exampleUser = (code) => async (scope, result) => {
  const logged = [];
  const inFolder = code.replace(/'\/?([\w-]+\.(?:onnx|safetensors))'/g, (_, name) =>
    JSON.stringify(path.join(folder, name)),
  );
  const console = { log: (...values) => logged.push(values) };
  return (await runExample(inFolder, { ...plateau, console, ...scope }, result)) ?? logged;
};

/** By place. Each gets a function for every example there, which gives `result` or else what it logged. */
const CHECKS = {
  async 'api.md: API'(run) {
    write('model.onnx', negating('image', 'scores', IMAGE));
    const [[dims, data]] = await run({ pixels: ones([3, 480, 640]).data });
    expect([dims, data.at(-1)]).toEqual([[1, 3, 480, 640], -1]);
  },

  async 'api.md: Weights'(run) {
    const holding = (initializers) =>
      model({
        inputs: { x: ['float32', [2]] },
        nodes: [node('Sum', ['x', ...Object.keys(initializers)], 'y')],
        initializers,
        outputs: ['y'],
      });
    const trained = holding({ 'online.w': f32([5, 6]), 'optimizer.step': f32([9, 9]) });
    const trainer = await loadSession(trained, { updatable: true });
    write('step-4000.safetensors', trainer.saveWeights());
    write('policy.onnx', holding({ w: f32([1, 2]) }));
    const { session, bytes } = await run({}, '{ session, bytes }');
    expect(valuesOf(session.run({ x: f32([1, 1]) }).y)).toEqual([6, 7]);
    expect(Buffer.from(bytes.subarray(-8))).toEqual(Buffer.from(Float32Array.of(5, 6).buffer));
    for (const each of [trainer, session]) each.dispose();
  },

  'api.md: Stream': (run) =>
    withRuntime(async (runtime) => {
      const session = await runtime.load(summing('output', [2, 'batch', 128]));
      expect(await run({ session, frames: framesOf(1, 2, 3) })).toEqual([[1], [3], [6]]);
    }),

  async 'generate.md: Generating text'(run) {
    const shown = [];
    // It counts down, and the example stops at 2.
    const ids = [0, 1, 2, 3, 4, 5];
    const bytes = model(tableDecoder(ids.map((id) => ids.map((next) => Number(next === id - 1)))));
    await run({ model: bytes, promptIds: [5], signal: undefined, show: (id) => shown.push(id) });
    expect(shown).toEqual([4, 3]);
  },

  'images.md: Images': (run) =>
    withRuntime(async (runtime) => {
      const session = await runtime.load(
        model({
          inputs: { images: ['float32', [1, 3, 640, 640]] },
          nodes: [node('Identity', 'box', 'boxes')],
          initializers: { box: f32([320, 0, 480, 640]) },
          outputs: ['boxes'],
        }),
      );
      // The middle of the tensor is the middle of the picture.
      const video = { width: 20, height: 40, data: new Uint8Array(4 * 20 * 40) };
      expect(await run({ session, video }, 'left')).toBe(10);
    }),

  async 'memory.md: Sizing the heap'(run) {
    write('model.onnx', negating('image', 'y', IMAGE));
    const { runtime, session, bound } = await run({}, '{ runtime, session, bound }');
    expect([bound, session.run({ image: ones([1, 3, 640, 480]) }).y.data[0]]).toEqual(['exact', -1]);
    runtime.dispose();
  },

  async 'memory.md: The heap as a budget'(run) {
    write('model.onnx', upscaler());
    const { session, heapBytes } = await run({}, '{ session, heapBytes }');
    expect([heapBytes > 64 * 2 ** 20, session.runtime.memory().heapBytes]).toEqual([true, 64 * 2 ** 20]);
    expect(session.run({ x: ones([1, 3, 480, 640]) }).y.dims).toEqual([1, 3, 960, 1280]);
    session.dispose();
  },

  async 'memory.md: When it does not fit'(run) {
    write('model.onnx', negating('x', 'y'));
    const small = await loadSession(path.join(folder, 'model.onnx'), { heapBytes: 2 ** 20 });
    const feeds = { x: ones([2 ** 20]) };
    const session = await run({ session: small, feeds, outputs: undefined }, 'session');
    expect([small.disposed, session.run(feeds).y.data[0]]).toEqual([true, -1]);
    session.dispose();
  },

  'memory.md: Keeping tensors in the heap': (run) =>
    withRuntime(async (runtime) => {
      const encoder = await runtime.load(negating('image', 'features'));
      const decoder = await runtime.load(negating('features', 'boxes'));
      const boxes = await run({ runtime, encoder, decoder, image: f32([1, 2]) });
      expect(valuesOf(boxes)).toEqual([1, 2]);
      boxes.dispose();
      expect(runtime.liveResources().map(({ kind }) => kind)).toEqual(['session', 'session']);
    }),

  async 'migrating.md: The heap'(run) {
    write('model.onnx', negating('x', 'y'));
    const { session, heapBytes } = await run({ ort }, '{ session, heapBytes }');
    delete ort.env.wasm.heapBytes;
    await session.release();
    expect(heapBytes).toBe(900 * 2 ** 20);
  },

  'operators.md: Classical machine learning': (runClassifier, runVectorizer) =>
    withRuntime(async (runtime) => {
      const classifier = model({
        inputs: { features: ['float32', ['rows', 2]] },
        nodes: [
          node('ArgMax', 'features', 'output_label', { axis: 1 }),
          node('ai.onnx.ml.ZipMap', 'features', 'output_probability', { classlabels_int64s: [0, 1] }),
        ],
        outputs: { output_label: 'int64', output_probability: 'float32' },
      });
      const features = f32([0.25, 0.75, 1, 0], [2, 2]);
      const firstRow = await runClassifier({ session: await runtime.load(classifier), features }, 'firstRow');
      expect([...firstRow]).toEqual([0.25, 0.75]);

      const valueType = { tensorType: { elemType: typeCode('float32') } };
      const string_vocabulary = ['city=Bergen', 'city=Oslo', 'age'];
      const vectorizer = await runtime.load(
        model({
          inputs: { input: { mapType: { keyType: typeCode('string'), valueType } } },
          nodes: [node('ai.onnx.ml.DictVectorizer', 'input', 'y', { string_vocabulary })],
          outputs: ['y'],
        }),
      );
      let outputs;
      await runVectorizer({ session: { run: (feeds) => (outputs = vectorizer.run(feeds)) } });
      expect(valuesOf(outputs.y)).toEqual([0, 1, 31]);
    }),

  'pipes.md: Pipes': (run) =>
    withRuntime(async (runtime) => {
      const options = { state: { state: 'stateN' }, feeds: { sr: i64(16000) } };
      const streamOf = async (output) => (await runtime.load(summing(output, [1]))).stream(options);
      const [speechStream, keywordStream] = [await streamOf('output'), await streamOf('score')];
      const levels = [];
      const audioFrames = () => framesOf(0.5, 0.5, 1, 1);
      await run({ speechStream, keywordStream, audioFrames, showLevel: (level) => levels.push(level) });
      expect([levels, valuesOf(keywordStream.snapshot().state)]).toEqual([[0.5, 1, 2, 3], [1]]);
    }),

  async 'recipes.md: Threads'(run) {
    write('model.onnx', negating('x', 'y'));
    const session = await run({ crossOriginIsolated: true }, 'session');
    expect([session.runtime.threads, ...valuesOf(session.run({ x: f32([3]) }).y)]).toEqual([4, -3]);
    session.dispose();
  },

  async 'recipes.md: A worker'(run) {
    write('model.onnx', negating('x', 'y'));
    expect(valuesOf(await run({ x: new Tensor('float32', [3]) }, 'outputs.y'))).toEqual([-3]);
  },
};

/** These need a browser, another host or an install. */
const RUN_ELSEWHERE = {
  'generate.md: A chat': 'generate/recipe.js',
  'migrating.md: In Node': 'packaging/node-alias.slow.js',
  "recipes.md: Keeping a model in the browser's cache": 'api/browser-files.test.js',
  'recipes.md: An AudioWorklet': 'packaging/browser.test.js',
  'recipes.md: Cloudflare Workers (workerd)': 'packaging/tools.slow.js',
  'recipes.md: A React effect': 'packaging/tools.slow.js',
};

test('no example is left out', () => {
  const places = new Set(pages.flatMap((page) => examplesOf(page)).map(({ place }) => place));
  expect([...places].sort()).toEqual(Object.keys({ ...CHECKS, ...RUN_ELSEWHERE }).sort());
});

test.each(Object.keys(CHECKS))('%s', (place) => {
  const examples = examplesAt(place);
  expect(examples).toHaveLength(CHECKS[place].length);
  return CHECKS[place](...examples.map(exampleUser));
});

describe('command-line.md', () => {
  const commands = examplesOf('command-line.md', 'sh').flatMap(({ code }) => code.trim().split('\n'));
  const SAYS = {
    inspect: /Heap needed/,
    run: /results\.npz/,
    bench: /median/,
    soak: /as it was/,
    chat: new RegExp(REPLY_TO_A),
  };

  beforeAll(async () => {
    write(
      'detector.onnx',
      model({
        inputs: { x: ['float32', IMAGE] },
        nodes: [node('Slice', ['x', 'starts', 'ends'], 'boxes')],
        initializers: { starts: i64([0, 0, 0, 0]), ends: i64([1, 1, 1, 4]) },
        outputs: ['boxes'],
      }),
    );
    write('photo.jpg', jpeg.encode({ width: 8, height: 8, data: Buffer.alloc(256) }).data);
    fs.copyFileSync(await modelPath('silero-v5.onnx'), path.join(folder, 'silero.onnx'));
    write('decoder.onnx', tinyDecoder(...DECODERS.at(-1)).bytes);
    fs.symlinkSync(chatFolder, path.join(folder, 'SmolLM2-135M-Instruct'));
  }, DOWNLOAD_TIMEOUT);

  test.each(commands)('%s', (line) => {
    const args = line.split(' ').slice(1);
    // Without a count, bench takes two seconds.
    if (args[0] === 'bench') args.push('--runs', '3');
    const options = { cwd: folder, input: 'a\n', encoding: 'utf8', stdio: 'pipe' };
    const printed = execFileSync(process.execPath, [path.join(root, 'dist/cli.js'), ...args], options);
    expect(printed).toMatch(SAYS[args[0]]);
  });
});
