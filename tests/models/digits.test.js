import { readFileSync, statSync } from 'node:fs';
import { f32, withSessions } from '../support/index.js';
import { modelPath } from './catalog.js';
import { argMax } from './checks.js';

const file = await modelPath('digits.onnx');
const samples = JSON.parse(readFileSync(new URL('../../models/digit-samples.json', import.meta.url), 'utf8'));

test('the embedded model is under 200 KB', () => {
  expect(statSync(file).size).toBeLessThan(200_000);
});

test('it reads the ten held-out samples', () =>
  withSessions(file, (session) => {
    const bytes = Buffer.from(samples.flatMap(({ pixels }) => pixels).join(''), 'hex');
    const { probabilities } = session.run({ image: f32((index) => bytes[index] / 255, [10, 1, 28, 28]) });
    const answers = samples.map((_, index) =>
      argMax(probabilities.data.subarray(10 * index, 10 * index + 10)),
    );
    expect(answers).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
  }));
