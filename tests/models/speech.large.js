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
import { piperFeeds, SENTENCES } from './speech.js';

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

// Kokoro takes the phase of a spectrum that is nearly zero in places, so rounding changes its waveform:
// onnxruntime's own native and wasm builds are 0.08 of the range apart, and 0.007 in loudness.
describe('Kokoro', () => {
  const SPECTRUM = '/decoder/decoder/generator/Concat_3_output_0';
  const FRAME = 600;
  let feeds;

  const loudness = ({ data }) =>
    f32((frame) => Math.hypot(...data.subarray(frame * FRAME, (frame + 1) * FRAME)), [data.length / FRAME]);

  async function edited(change) {
    const message = ModelProto.decode(readFileSync(await modelPath('kokoro.onnx')));
    change(message.graph, { name: SPECTRUM, type: { tensorType: { elemType: typeCode('float32') } } });
    return ModelProto.encode(message).finish();
  }

  beforeAll(async () => {
    const { vocab } = (await readJson('kokoro-tokenizer.json')).model;
    const ids = [...SENTENCES[1].phonemes].map((phoneme) => vocab[phoneme]);
    // A voice has one style for each length of text.
    const styles = new Float32Array(new Uint8Array(readFileSync(await modelPath('kokoro-voice.bin'))).buffer);
    const style = f32((index) => styles[256 * ids.length + index], [1, 256]);
    feeds = { input_ids: i64([0, ...ids, 0], [1, ids.length + 2]), style, speed: f32([1]) };
  }, DOWNLOAD_TIMEOUT);

  test(
    'speaks for as long as on onnxruntime, and as loudly in every 25 ms',
    async () => {
      const [{ waveform }] = await referenceOutputs('kokoro.onnx', [feeds]);
      await withEstimatedHeap('kokoro.onnx', { maxShapes: feeds, exact: false }, (session) =>
        expectClose(loudness(checkedRun(session, feeds).waveform), loudness(waveform), { ofRange: 0.03 }),
      );
    },
    DOWNLOAD_TIMEOUT,
  );

  test(
    'gives the same waveform when it is handed that spectrum',
    async () => {
      const [outputs] = await referenceOutputs(await edited((graph, value) => graph.output.push(value)), [
        feeds,
      ]);
      const cut = await edited((graph, value) => {
        graph.node = graph.node.filter(({ output }) => output[0] !== SPECTRUM);
        graph.input.push(value);
      });
      await expectModelMatches(cut, [{ ...feeds, [SPECTRUM]: outputs[SPECTRUM] }], { exact: false });
    },
    DOWNLOAD_TIMEOUT,
  );
});
