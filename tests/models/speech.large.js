import { readFileSync } from 'node:fs';
import { Tokenizer } from '@huggingface/tokenizers';
import { estimateMemory, loadSession } from 'plateau-onnx';
import {
  checkedRun,
  expectClose,
  expectOutputsClose,
  f32,
  rangeOf,
  referenceSession,
} from '../support/index.js';
import { fromTensorProto, TensorProto } from '../support/proto.js';
import { kernelSets } from '../support/runtimes.js';
import { DOWNLOAD_TIMEOUT, modelPath } from './catalog.js';
import { expectModelMatches, lastToken, referenceOutputs, withEstimatedHeap } from './checks.js';
import { kokoroFeeds, WHISPER_CACHE, whisperDecoderFeeds } from './feeds.js';
import { ANGLES, cutKokoro, MAGNITUDES, PHASES } from './kokoro.js';
import { piperParagraph, piperSaying, SENTENCES } from './speech.js';

const readJson = async (name) => JSON.parse(readFileSync(await modelPath(name), 'utf8'));

const WHISPER_PROMPT = ['<|startoftranscript|>', '<|en|>', '<|transcribe|>', '<|notimestamps|>'];
const WHISPER_MOST_TOKENS = 40;

/** Greedy decoding with `run`. Gives the new tokens and the feeds of every step. */
async function transcribe(encoded, tokenizer, run) {
  const tokens = [];
  const steps = [
    whisperDecoderFeeds(
      encoded,
      WHISPER_PROMPT.map((token) => tokenizer.token_to_id(token)),
    ),
  ];
  const cache = {};
  for (;;) {
    const outputs = await run(steps.at(-1));
    const token = lastToken(outputs.logits);
    if (token === tokenizer.token_to_id('<|endoftext|>') || tokens.length === WHISPER_MOST_TOKENS)
      return { tokens, steps };
    for (const name of WHISPER_CACHE) {
      if (!cache[name] || name.includes('decoder')) cache[name] = outputs[`present.${name}`];
    }
    tokens.push(token);
    steps.push(whisperDecoderFeeds(encoded, [token], cache));
  }
}

test(
  'Whisper tiny transcribes speech with the merged decoder',
  async () => {
    const [encoder, decoder] = ['whisper-tiny/encoder_model.onnx', 'whisper-tiny/decoder_model_merged.onnx'];
    const tokenizer = new Tokenizer(await readJson('whisper-tiny/tokenizer.json'), {});
    const features = {
      input_features: fromTensorProto(
        TensorProto.decode(readFileSync(await modelPath('whisper-tiny/features.pb'))),
      ),
    };

    const [expectedEncoding] = await referenceOutputs(encoder, [features]);
    const reference = await referenceSession(await modelPath(decoder));
    const expected = await transcribe(expectedEncoding.last_hidden_state, tokenizer, reference.run);
    await reference.release();
    expect(tokenizer.decode(expected.tokens).trim()).toBe(SENTENCES.map(({ text }) => text).join(' '));

    let encoding;
    await withEstimatedHeap(encoder, { maxShapes: features }, (session) => {
      encoding = checkedRun(session, features);
      expectOutputsClose(encoding, expectedEncoding, { ofRange: 1e-3 });
    });
    await withEstimatedHeap(
      decoder,
      { maxShapes: [expected.steps[0], expected.steps.at(-1)] },
      async (session) => {
        const { tokens } = await transcribe(encoding.last_hidden_state, tokenizer, (feeds) =>
          checkedRun(session, feeds),
        );
        expect(tokens).toEqual(expected.tokens);
      },
    );
  },
  DOWNLOAD_TIMEOUT,
);

test(
  'Piper speaks',
  async () => {
    const voice = await readJson('piper.json');
    await expectModelMatches(
      'piper.onnx',
      SENTENCES.map(({ phonemes }) => piperSaying(voice, phonemes)),
      { bound: 'upper', maxShapes: { input: [1, 100], input_lengths: [1], output: [1, 1, 1, 66_150] } },
    );
  },
  DOWNLOAD_TIMEOUT,
);

test(
  'Piper says a paragraph the same in every heap',
  async () => {
    const { feeds, maxShapes } = piperParagraph(await readJson('piper.json'));
    const file = await modelPath('piper.onnx');
    const { heapBytes, minHeapBytes } = await estimateMemory(file, { maxShapes });
    const results = [];
    for (const budget of [heapBytes, 100 * 2 ** 20, minHeapBytes]) {
      const session = await loadSession(file, { heapBytes: budget });
      results.push(checkedRun(session, feeds));
      session.dispose();
    }
    for (const result of results.slice(1)) expectOutputsClose(result, results[0], { ofRange: 1e-5 });
  },
  DOWNLOAD_TIMEOUT,
);

/** Compares the phases, of the dims [1, bins, frames], wherever the magnitude is large enough to have one. */
function expectPhasesClose(actual, expected, magnitudes) {
  const [, bins, frames] = expected.dims;
  const least = 1e-3 * rangeOf(magnitudes.data);
  const places = [...magnitudes.data.keys()].filter((at) => magnitudes.data[at] > least);
  const isReal = (at) => at < frames || at >= (bins - 1) * frames;
  // The first and last bins are real, so their phase is 0 or pi, which the model was trained on. Rounding
  // makes a few of onnxruntime's -pi. In the other bins, a whole turn is no difference.
  const wanted = places.map((at) => {
    const phase = expected.data[at];
    const turns = Math.round((actual.data[at] - phase) / (2 * Math.PI));
    return isReal(at) ? Math.abs(phase) : phase + 2 * Math.PI * turns;
  });
  // Read literally, the exported formula for the phase gives -pi for all of these.
  expect(places.filter((at) => isReal(at) && expected.data[at] > 3).length).toBeGreaterThan(frames / 2);
  expectClose(f32(places.map((at) => actual.data[at])), f32(wanted), { ofRange: 1e-3 });
}

test(
  'Kokoro speaks',
  async () => {
    const feeds = kokoroFeeds(readFileSync(await modelPath('kokoro-voice.bin')));

    const bytes = readFileSync(await modelPath('kokoro.onnx'));
    const inner = [ANGLES, MAGNITUDES, PHASES];
    const [expected] = await referenceOutputs(cutKokoro(bytes, inner), [feeds]);

    await withEstimatedHeap(
      'kokoro.onnx',
      { maxShapes: { ...feeds, waveform: expected.waveform.dims }, bound: 'upper' },
      (session) => {
        const { waveform } = checkedRun(session, feeds);
        expect(waveform.dims).toEqual(expected.waveform.dims);
        expect(waveform.data.every((sample) => Math.abs(sample) <= 1)).toBe(true);
      },
    );

    const cut = cutKokoro(bytes, inner, { [ANGLES]: expected[ANGLES], [PHASES]: expected[PHASES] });
    // Its given phases fix the length of the cut model's waveform, so no named output can bound its sizes.
    for (const kernels of await kernelSets()) {
      const session = await loadSession(cut, { maxShapes: feeds, kernels });
      const outputs = checkedRun(session, feeds);
      session.dispose();
      expectClose(outputs[ANGLES], expected[ANGLES], { ofRange: 1e-5 });
      expectClose(outputs[MAGNITUDES], expected[MAGNITUDES], { ofRange: 1e-3 });
      expectPhasesClose(outputs[PHASES], expected[PHASES], expected[MAGNITUDES]);
      expectClose(outputs.waveform, expected.waveform, { ofRange: 1e-3 });
    }
  },
  DOWNLOAD_TIMEOUT,
);
