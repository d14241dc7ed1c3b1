import { readFileSync } from 'node:fs';
import { expectClose, f32, i64, mapValues, referenceSession, withSessions } from '../support/index.js';
import { DOWNLOAD_TIMEOUT, modelPath } from './catalog.js';
import { SAMPLE_RATE, SENTENCES, wavSamples } from './speech.js';

const VERSIONS = [
  // Version 5 sees each 512 samples with the 64 before them.
  { name: 'silero-v5.onnx', hop: 512, window: 576, state: { state: 'stateN' }, stateDims: [2, 1, 128] },
  { name: 'silero-legacy.onnx', hop: 1536, window: 1536, state: { h: 'hn', c: 'cn' }, stateDims: [2, 1, 64] },
];

function countUtterances(probabilities) {
  let speaking = false;
  return probabilities.filter((probability) => {
    const starts = !speaking && probability > 0.8;
    speaking = starts || (speaking && probability > 0.1);
    return starts;
  }).length;
}

test.each(VERSIONS)(
  '$name streamed over speech matches onnxruntime frame by frame',
  async ({ name, hop, window, state, stateDims }) => {
    const file = await modelPath(name);
    const samples = wavSamples(readFileSync(await modelPath('speech.wav')));
    const frames = Array.from({ length: Math.floor((samples.length - window) / hop) }, (_, index) =>
      f32(samples.subarray(index * hop, index * hop + window), [1, window]),
    );
    const feeds = { sr: i64(SAMPLE_RATE) };
    const initial = mapValues(state, () => f32(0, stateDims));

    const reference = await referenceSession(file);
    const expected = [];
    let carried = initial;
    for (const input of frames) {
      const outputs = await reference.run({ input, ...feeds, ...carried });
      expected.push(outputs.output.data[0]);
      carried = mapValues(state, (output) => outputs[output]);
    }
    await reference.release();
    expect(countUtterances(expected)).toBe(SENTENCES.length);

    await withSessions(file, (session) => {
      const stream = session.stream({ state, initial, feeds });
      const { usedBytes, allocations } = session.runtime.memory();
      const probabilities = frames.map((input) => stream.step({ input }).output.data[0]);
      expect(session.runtime.memory()).toMatchObject({ usedBytes, allocations, runBytes: 0 });
      expectClose(f32(probabilities), f32(expected), { ofRange: 1e-3 });
      for (const [key, value] of Object.entries(stream.snapshot()))
        expectClose(value, carried[key], { ofRange: 1e-3 });
      stream.dispose();
    });
  },
  DOWNLOAD_TIMEOUT,
);
