// The work that is measured.
// Rows that mostly measure the cost of a call are `outsideMean`.
import {
  bertFeeds,
  imageFeeds,
  kokoroFeeds,
  piperFeeds,
  sileroFeeds,
  textFeeds,
  WHISPER_CACHE,
  whisperStepFeeds,
} from '../tests/models/feeds.js';
import { random } from '../tests/support/random.js';

export const ATTENTION_DIMS = { q: [1, 12, 4096, 32], k: [1, 12, 32, 4096], v: [1, 12, 4096, 32] };

function attentionFeeds() {
  const rng = random(5);
  return Object.fromEntries(Object.entries(ATTENTION_DIMS).map(([name, dims]) => [name, rng.f32(dims)]));
}

// 'The weather is very nice today.', in Piper's numbers for its phonemes.
const PIPER_SENTENCE = [
  41, 59, 3, 35, 120, 61, 41, 60, 88, 3, 74, 38, 3, 34, 120, 61, 88, 21, 3, 26, 120, 14, 74, 31, 3, 32, 59,
  17, 120, 18, 74, 10,
];

const WHISPER_STEP = {
  model: 'whisper-tiny/decoder_model_merged.onnx',
  feeds: () => whisperStepFeeds(32),
  // Speech has about three tokens a second.
  speechSeconds: () => 1 / 3,
};

// A group of their own, outside the mean. `speechSeconds` is how much speech a run makes or takes in, given its
// outputs. A row whose rounds take seconds has fewer of them.
const SPEECH_AND_DETECTION = [
  {
    id: 'piper',
    title: 'Piper, one sentence',
    model: 'piper.onnx',
    feeds: () => piperFeeds(PIPER_SENTENCE),
    speechSeconds: ({ output }) => output.data.length / 22_050,
  },
  {
    id: 'kokoro',
    title: 'Kokoro, one word',
    model: 'kokoro.onnx',
    feedsFile: 'kokoro-voice.bin',
    feeds: kokoroFeeds,
    speechSeconds: ({ waveform }) => waveform.data.length / 24_000,
    // It magnifies rounding, so the runtimes must agree on a copy that is cut where it does.
    checkedOn: 'kokoro-steady.onnx',
    leastRounds: 3,
  },
  {
    id: 'whisper-encoder',
    title: 'Whisper tiny, encoding 30 s',
    model: 'whisper-tiny/encoder_model.onnx',
    feeds: () => imageFeeds('input_features', [1, 80, 3000]),
    speechSeconds: () => 30,
    leastRounds: 3,
  },
  { ...WHISPER_STEP, id: 'whisper-decoder', title: 'Whisper tiny, decoding a token' },
  {
    ...WHISPER_STEP,
    id: 'whisper-kept',
    title: "Whisper tiny, a token with the encoder's cache kept",
    kept: [
      'encoder_hidden_states',
      ...WHISPER_CACHE.filter((name) => name.includes('encoder')).map((name) => `past_key_values.${name}`),
    ],
  },
  {
    id: 'detr',
    title: 'DETR ResNet-50, 384x512',
    model: 'detr.onnx',
    feeds: () => imageFeeds('image', [1, 3, 384, 512]),
    leastRounds: 3,
  },
].map((row) => ({ ...row, outsideMean: true }));

export const ROWS = [
  {
    id: 'silero',
    title: 'Silero VAD v5, 576 samples',
    model: 'silero-v5.onnx',
    feeds: () => sileroFeeds(),
  },
  {
    id: 'detection',
    title: 'PP-OCRv4 detection, 640x640',
    model: 'ocr-detection.onnx',
    feeds: () => textFeeds(1, 640, 640),
  },
  {
    id: 'recognition',
    title: 'PP-OCRv4 recognition, 48x320',
    model: 'ocr-recognition.onnx',
    feeds: () => textFeeds(1, 48, 320),
  },
  {
    id: 'resnet',
    title: 'ResNet-50, 224x224',
    model: 'resnet50.onnx',
    feeds: () => imageFeeds('image', [1, 3, 224, 224]),
  },
  {
    id: 'mobilenet',
    title: 'MobileNetV2, 224x224',
    model: 'mobilenetv2.onnx',
    tflite: 'mobilenetv2.tflite',
    feeds: () => imageFeeds('image', [1, 3, 224, 224]),
  },
  {
    id: 'resnet-int8',
    title: 'ResNet-18 int8, 224x224',
    model: 'resnet18-qdq.onnx',
    feeds: () => imageFeeds('image', [1, 3, 224, 224]),
    // As in its test: a last-bit difference before a quantisation becomes a whole step after it.
    ofRange: 0.03,
  },
  {
    id: 'minilm-f32',
    title: 'MiniLM f32, 128 tokens',
    model: 'minilm.onnx',
    feeds: () => bertFeeds(1, 128),
  },
  {
    id: 'minilm-int8',
    title: 'MiniLM int8, 128 tokens',
    model: 'minilm-int8.onnx',
    feeds: () => bertFeeds(1, 128),
    // A last-bit difference before a quantisation becomes a whole step after it, in any two runtimes.
    ofRange: 0.05,
  },
  {
    id: 'attention',
    title: 'Attention, 12 heads, 4,096 tokens',
    model: 'attention',
    feeds: attentionFeeds,
  },
  ...SPEECH_AND_DETECTION,
  {
    id: 'digits',
    title: 'The embedded digit model',
    model: 'digits.onnx',
    feeds: () => imageFeeds('image', [1, 1, 28, 28]),
    outsideMean: true,
  },
  {
    id: 'call',
    title: 'One Relu of 4 values (call cost)',
    model: 'relu',
    feeds: () => imageFeeds('x', [4]),
    outsideMean: true,
  },
];

/** `read` gives the bytes of one of the row's files, by its key in `rowFiles`. */
export const feedsOf = async (row, read) => row.feeds(row.feedsFile && (await read('feeds')));

export const rowById = (id) => ROWS.find((row) => row.id === id);

/** Of one contender's ratios, over the measured rows that count. `figures` is by row id. Undefined if there are none. */
export function geometricMean(figures, contender = 'onnxruntime') {
  const ratios = ROWS.flatMap(({ id, outsideMean }) => (!outsideMean && figures[id]?.[contender]) || []);
  if (ratios.length === 0) return undefined;
  return ratios.reduce((product, ratio) => product * ratio) ** (1 / ratios.length);
}
