// Spoken sentences for the speech models. Piper speaks them, on native onnxruntime.
import { readFileSync } from 'node:fs';
import { runReference } from '../support/reference.js';
import { piperFeeds } from './feeds.js';

export const SAMPLE_RATE = 16000;
export const SENTENCES = [
  { text: 'The weather is very nice today.', phonemes: 'ðə wˈɛðɚɹ ɪz vˈɛɹi nˈaɪs tədˈeɪ.' },
  { text: 'Please open the window.', phonemes: 'plˈiːz ˈoʊpən ðə wˈɪndoʊ.' },
];
const WAV_HEADER_BYTES = 44;

export const piperSaying = (voice, phonemes) =>
  piperFeeds([...phonemes].map((phoneme) => voice.phoneme_id_map[phoneme][0]));

/** 399 phoneme ids, said slowly: 14 seconds. */
export function piperParagraph(voice) {
  const text = SENTENCES.map(({ phonemes }) => `${phonemes} `).join('');
  const feeds = piperSaying(voice, [...text.repeat(4)].slice(0, 198));
  feeds.scales.data[1] = 1.3;
  return { feeds, maxShapes: { input: [1, 400], input_lengths: [1], output: [1, 1, 1, 330_750] } };
}

function resample(samples, rate) {
  const step = rate / SAMPLE_RATE;
  return Array.from({ length: Math.floor((samples.length - 1) / step) }, (_, index) => {
    const before = Math.floor(index * step);
    return samples[before] + (samples[before + 1] - samples[before]) * (index * step - before);
  });
}

function toWav(samples) {
  const data = Buffer.from(Int16Array.from(samples, (sample) => sample * 32767).buffer);
  const words = (...values) => Buffer.from(Uint32Array.from(values).buffer);
  const monoPcm = words(16, 1 | (1 << 16), SAMPLE_RATE, 2 * SAMPLE_RATE, 2 | (16 << 16));
  const body = [Buffer.from('WAVEfmt '), monoPcm, Buffer.from('data'), words(data.length), data];
  return Buffer.concat([Buffer.from('RIFF'), words(WAV_HEADER_BYTES - 8 + data.length), ...body]);
}

/** A mono 16-bit WAV file of the sentences, with a second of silence around each. */
export async function speechWav(modelFile, voiceFile) {
  const voice = JSON.parse(readFileSync(voiceFile, 'utf8'));
  const silence = Array(SAMPLE_RATE).fill(0);
  const parts = [silence];
  for (const { phonemes } of SENTENCES) {
    const { output } = await runReference(modelFile, piperSaying(voice, phonemes));
    parts.push(resample(output.data, voice.audio.sample_rate), silence);
  }
  return toWav(parts.flat());
}

/** The samples, in -1..1, of a file that `speechWav` made. */
export function wavSamples(wav) {
  const length = (wav.length - WAV_HEADER_BYTES) >> 1;
  return Float32Array.from({ length }, (_, index) => wav.readInt16LE(WAV_HEADER_BYTES + 2 * index) / 32768);
}
