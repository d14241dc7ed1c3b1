// Real models against native onnxruntime, within 1e-3 of each output's range, in each engine.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { outputOf } from '../../scripts/lib/system.mjs';
import { ensureToolchain } from '../../scripts/lib/toolchain.mjs';
import { callIn } from '../support/engines.js';
import { referenceSession } from '../support/reference.js';
import { mapValues } from '../support/tensors.js';
import { CASES } from './cases.js';
import { DOWNLOAD_TIMEOUT, modelPath } from './catalog.js';

const toolchainNode = outputOf('node', ['-p', 'process.execPath'], ensureToolchain().env).trim();
const folder = mkdtempSync(path.join(tmpdir(), 'plateau-expected-'));
afterAll(() => rmSync(folder, { recursive: true }));

describe.each(Object.keys(CASES))('%s', (name) => {
  const files = {};
  const expectedDims = [];
  const differencesIn = (engine, node) =>
    callIn(engine, 'tests/models/compare-cases.js', { name, expectedDims }, { files, node });

  beforeAll(async () => {
    files.model = await modelPath(name);
    const reference = await referenceSession(files.model);
    for (const [index, feeds] of CASES[name]().entries()) {
      const outputs = await reference.run(feeds);
      expectedDims.push(mapValues(outputs, ({ dims }) => dims));
      Object.values(outputs).forEach(({ data }, position) => {
        const key = `${index}.${position}`;
        writeFileSync((files[key] = path.join(folder, key)), data);
      });
    }
    await reference.release();
  }, DOWNLOAD_TIMEOUT);

  test(`matches in Node ${process.versions.node}`, async () => {
    expect({ relaxed: [], ...(await differencesIn('node')) }).toEqual({ simd: [], relaxed: [] });
  });

  test("matches in the toolchain's Node, on both kernel sets", async () => {
    expect(await differencesIn('node', toolchainNode)).toEqual({ simd: [], relaxed: [] });
  });

  if (name === 'ocr-recognition.onnx') {
    test('matches in Chromium, on both kernel sets', async () => {
      expect(await differencesIn('chromium')).toEqual({ simd: [], relaxed: [] });
    });
  }
});
