import { readFileSync } from 'node:fs';
import { checkedRun, expectClose, i32, random } from '../support/index.js';
import { DOWNLOAD_TIMEOUT } from './catalog.js';
import { expectModelMatches, referenceOutputs, withEstimatedHeap } from './checks.js';

/** Magika reads a file's first and last 1,024 bytes. */
function magikaFeeds(...files) {
  const ends = files
    .map((file) => readFileSync(new URL(file, import.meta.url)))
    .flatMap((bytes) => [...bytes.subarray(0, 1024), ...bytes.subarray(-1024)]);
  return { bytes: i32(ends, [files.length, 2048]) };
}

test(
  'Magika tells file types',
  () =>
    expectModelMatches('magika.onnx', [
      magikaFeeds('catalog.js'),
      magikaFeeds('export/vision.py', '../README.md'),
    ]),
  DOWNLOAD_TIMEOUT,
);

/** Seven numbers, some missing, and a category, which is sometimes one that training never saw. */
function tableFeeds(rows) {
  const rng = random(rows);
  const features = rng.f32([rows, 8], { min: -3, max: 3 });
  features.data.forEach((_, index) => {
    if (index % 8 === 7) features.data[index] = rng.int(0, 4);
    else if (rng.bool(0.05)) features.data[index] = NaN;
  });
  return { features };
}

test.each(['sklearn-pipeline', 'lightgbm-forest'])(
  '%s gives the same labels and probabilities, the latter as a tensor where the file has a ZipMap',
  async (folder) => {
    const cases = [tableFeeds(1), tableFeeds(200)];
    const expected = await referenceOutputs(`${folder}/without-zipmap.onnx`, cases);
    await withEstimatedHeap(`${folder}/model.onnx`, { maxShapes: cases }, (session) => {
      const [label, probabilities] = session.outputs.map(({ name }) => name);
      cases.forEach((feeds, index) => {
        const outputs = checkedRun(session, feeds);
        expectClose(outputs[label], expected[index].label);
        expectClose(outputs[probabilities], expected[index].probabilities);
      });
    });
  },
  DOWNLOAD_TIMEOUT,
);
