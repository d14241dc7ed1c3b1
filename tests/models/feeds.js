// Seeded inputs for the real models. This file also runs in browsers.
import { random } from '../support/random.js';
import { bool, f32, i64 } from '../support/tensors.js';

export const imageFeeds = (name, dims) => ({ [name]: random(1).f32(dims) });

/** Lines of dark strokes on white for the OCR models. On noise, the detector's output is all but zero. */
export function textFeeds(batch, height, width) {
  const rng = random(6);
  const glyphs = Array.from({ length: 64 }, () => rng.int(1, 127));
  const isInk = (x, y) => {
    const [column, row] = [x % 14, (y % 48) - 12];
    if (column > 9 || row < 0 || row > 19) return false;
    const strokes = [
      row < 2,
      row >> 1 === 4,
      row > 17,
      column < 2 && row < 10,
      column < 2 && row >= 10,
      column > 7 && row < 10,
      column > 7 && row >= 10,
    ];
    const glyph = glyphs[(Math.floor(x / 14) + 7 * Math.floor(y / 48)) % glyphs.length];
    return strokes.some((isOn, bit) => isOn && (glyph >> bit) & 1);
  };
  const pixel = (index) =>
    (isInk(index % width, Math.floor(index / width) % height) ? -0.9 : 0.9) + rng.float(-0.1, 0.1);
  return { x: f32(pixel, [batch, 3, height, width]) };
}

export function sileroFeeds(batch = 1, samples = 576, rate = 16000) {
  const rng = random(2);
  return {
    input: rng.f32([batch, samples], { min: -0.3, max: 0.3 }),
    state: rng.f32([2, batch, 128]),
    sr: i64(rate),
  };
}

/** Each sentence after the first ends in more padding than the one before. */
export function bertFeeds(batch, length) {
  const dims = [batch, length];
  return {
    input_ids: random(3).tensor('int64', dims, { min: 1000, max: 30000 }),
    attention_mask: i64((index) => Number(index % length < length - 2 * Math.floor(index / length)), dims),
    token_type_ids: i64(0, dims),
  };
}

/** Tokens for DistilGPT2 that follow `cached` earlier ones. */
export function gpt2Feeds(tokens, cached) {
  const dims = [1, tokens.length];
  return {
    input_ids: i64(tokens, dims),
    attention_mask: i64(1, [1, cached + tokens.length]),
    position_ids: i64((index) => cached + index, dims),
  };
}

const GPT2_CACHE = [0, 1, 2, 3, 4, 5].flatMap((layer) => [`${layer}.key`, `${layer}.value`]);
const eachCache = (value) =>
  Object.fromEntries(GPT2_CACHE.map((name) => [`past_key_values.${name}`, value(name)]));

/** The options of a stream over DistilGPT2's key-value cache, which starts with `cached` made-up tokens. */
export function gpt2Stream(cached, capacity) {
  const rng = random(4);
  return {
    state: eachCache((name) => `present.${name}`),
    initial: eachCache(() => f32(() => rng.float(-1, 1), [1, 12, cached, 64])),
    maxShapes: eachCache(() => [1, 12, capacity, 64]),
  };
}

/** Piper's inputs for these phonemes' numbers. Its two sources of noise are scaled to zero, so that runs can be compared. */
export function piperFeeds(phonemes) {
  const [GAP, START, END] = [0, 1, 2];
  const ids = [START, ...phonemes].flatMap((phoneme) => [phoneme, GAP]).concat(END);
  return { input: i64(ids, [1, ids.length]), input_lengths: i64([ids.length]), scales: f32([0, 1, 0]) };
}

/** Kokoro's inputs for 'Hello.' A voice's file has one style for each length of text. */
export function kokoroFeeds(voice) {
  const phonemes = [50, 83, 54, 156, 57, 135, 4];
  const styles = new Float32Array(new Uint8Array(voice).buffer);
  return {
    input_ids: i64([0, ...phonemes, 0], [1, phonemes.length + 2]),
    style: f32((index) => styles[256 * phonemes.length + index], [1, 256]),
    speed: f32([1]),
  };
}

export const WHISPER_CACHE = [0, 1, 2, 3].flatMap((layer) =>
  ['decoder.key', 'decoder.value', 'encoder.key', 'encoder.value'].map((part) => `${layer}.${part}`),
);

/** For Whisper tiny's decoder. The first step has no cache; it also makes the encoder's part, which later steps leave as it is. */
export function whisperDecoderFeeds(encoded, tokens, cache) {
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

/** One token after `cached` made-up ones, and 30 seconds of made-up sound. */
export function whisperStepFeeds(cached) {
  const rng = random(7);
  const cache = WHISPER_CACHE.map((name) => [
    name,
    rng.f32([1, 6, name.includes('decoder') ? cached : 1500, 64]),
  ]);
  return whisperDecoderFeeds(rng.f32([1, 1500, 384]), [440], Object.fromEntries(cache));
}
