// Large inputs, which an app gives the alias without a word about memory.
import { readFileSync } from 'node:fs';
import { jest } from '@jest/globals';
import { InferenceSession, Tensor } from 'plateau-onnx/ort';
import { DOWNLOAD_TIMEOUT, modelPath } from '../models/catalog.js';
import { upscaler } from '../models/networks.js';
import { piperSaying, SENTENCES } from '../models/speech.js';
import { expectOutputsClose, mapValues, random, runReference } from '../support/index.js';

/** The alias must give onnxruntime's result without a move to a larger heap, which would warn. */
async function expectRunsInPlace(source, feeds) {
  const warn = jest.spyOn(console, 'warn').mockImplementation(() => {});
  const session = await InferenceSession.create(source);
  try {
    const outputs = await session.run(
      mapValues(feeds, ({ type, data, dims }) => new Tensor(type, data, dims)),
    );
    expectOutputsClose(outputs, await runReference(source, feeds), { ofRange: 1e-3 });
    expect(warn).not.toHaveBeenCalled();
  } finally {
    warn.mockRestore();
    await session.release();
  }
}

test(
  'an upscaler at 1080p runs in parts, in the heap that it has',
  async () => {
    const feeds = { x: random(1).f32([1, 3, 1080, 1920]) };
    await expectRunsInPlace(new Uint8Array(upscaler()), feeds);
  },
  DOWNLOAD_TIMEOUT,
);

test(
  'Piper speaks a paragraph of 40 seconds in the heap that it has',
  async () => {
    const voice = JSON.parse(readFileSync(await modelPath('piper.json'), 'utf8'));
    const paragraph = SENTENCES.map(({ phonemes }) => `${phonemes} `)
      .join('')
      .repeat(12);
    await expectRunsInPlace(await modelPath('piper.onnx'), piperSaying(voice, paragraph));
  },
  DOWNLOAD_TIMEOUT,
);
