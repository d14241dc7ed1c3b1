import { readFileSync } from 'node:fs';
import { Tokenizer } from '@huggingface/tokenizers';
import {
  bool,
  checkedRun,
  expectClose,
  expectOutputsClose,
  f32,
  i64,
  referenceSession,
} from '../support/index.js';
import { fromTensorProto, ModelProto, TensorProto, typeCode } from '../support/proto.js';
import { DOWNLOAD_TIMEOUT, modelPath } from './catalog.js';
import { expectModelMatches, lastToken, referenceOutputs, withEstimatedHeap } from './checks.js';
import { compareSounds, piperFeeds, SENTENCES } from './speech.js';

const readJson = async (name) => JSON.parse(readFileSync(await modelPath(name), 'utf8'));

const WHISPER_PROMPT = ['<|startoftranscript|>', '<|en|>', '<|transcribe|>', '<|notimestamps|>'];
const WHISPER_MOST_TOKENS = 40;
const WHISPER_CACHE = [0, 1, 2, 3].flatMap((layer) =>
  ['decoder.key', 'decoder.value', 'encoder.key', 'encoder.value'].map((part) => `${layer}.${part}`),
);

/** The first step has an empty cache; it also makes the encoder's part, which later steps leave as it is. */
function decoderFeeds(encoded, tokens, cache) {
  const past = WHISPER_CACHE.map((name) => [
    `past_key_values.${name}`,
    cache?.[name] ?? f32([], [1, 6, 0, 64]),
  ]);
  return {
    ...Object.fromEntries(past),
    input_ids: i64(tokens, [1, tokens.length]),
    encoder_hidden_states: encoded,
    use_cache_branch: bool([Boolean(cache)]),
  };
}

/** Greedy decoding with `run`. Gives the new tokens and the feeds of every step. */
async function transcribe(encoded, tokenizer, run) {
  const tokens = [];
  const steps = [
    decoderFeeds(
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
    steps.push(decoderFeeds(encoded, [token], cache));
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
      SENTENCES.map(({ phonemes }) => piperFeeds(voice, phonemes)),
      { exact: false },
    );
  },
  DOWNLOAD_TIMEOUT,
);

// Kokoro magnifies rounding twice: it takes the sine of angles above 10,000, and then the phase of a
// spectrum with many values that are zero but for rounding. onnxruntime's own native and wasm builds
// end 0.05 of the range apart. So the whole is compared as a listener would, by loudness and by
// spectrogram. Then, sample by sample, Plateau's tensor is checked at those two places, and the rest
// of the graph goes on from onnxruntime's.
test(
  'Kokoro speaks',
  async () => {
    const ANGLES = '/decoder/decoder/generator/m_source/l_sin_gen/Transpose_3_output_0';
    const SPECTRUM = '/decoder/decoder/generator/STFT_output_0';
    const declare = (name) => ({ name, type: { tensorType: { elemType: typeCode('float32') } } });
    const { vocab } = (await readJson('kokoro-tokenizer.json')).model;
    const ids = [...SENTENCES[1].phonemes].map((phoneme) => vocab[phoneme]);
    // A voice has one style for each length of text.
    const styles = new Float32Array(new Uint8Array(readFileSync(await modelPath('kokoro-voice.bin'))).buffer);
    const style = f32((index) => styles[256 * ids.length + index], [1, 256]);
    const feeds = { input_ids: i64([0, ...ids, 0], [1, ids.length + 2]), style, speed: f32([1]) };

    const message = ModelProto.decode(readFileSync(await modelPath('kokoro.onnx')));
    message.graph.output.push(declare(ANGLES), declare(SPECTRUM));
    const [expected] = await referenceOutputs(ModelProto.encode(message).finish(), [feeds]);

    await withEstimatedHeap('kokoro.onnx', { maxShapes: feeds, exact: false }, async (session) => {
      const { waveform } = checkedRun(session, feeds);
      expect(waveform.dims).toEqual(expected.waveform.dims);
      expect(waveform.data.every((sample) => Math.abs(sample) <= 1)).toBe(true);
      const { loudness, distance } = await compareSounds(waveform.data, expected.waveform.data);
      expect(Math.abs(loudness - 1)).toBeLessThan(0.05);
      expect(distance).toBeLessThan(0.15);
    });

    for (const name of [ANGLES, SPECTRUM]) {
      for (const node of message.graph.node)
        node.input = node.input.map((input) => (input === name ? `given ${name}` : input));
      message.graph.input.push(declare(`given ${name}`));
      feeds[`given ${name}`] = expected[name];
    }
    await withEstimatedHeap(
      ModelProto.encode(message).finish(),
      { maxShapes: feeds, exact: false },
      (session) => {
        const outputs = checkedRun(session, feeds);
        expectClose(outputs[ANGLES], expected[ANGLES], { ofRange: 1e-5 });
        expectOutputsClose(outputs, expected, { ofRange: 1e-3 });
      },
    );
  },
  DOWNLOAD_TIMEOUT,
);
