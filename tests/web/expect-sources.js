import { callIn } from '../support/engines.js';
import { expectClose, f32 } from '../support/index.js';

/** Checks image-sources.js in a browser. */
export async function expectSourcesAgree(browser) {
  const results = await callIn(browser, 'tests/web/image-sources.js');
  expect(Object.keys(results)).toEqual(['imageData', 'canvas', 'element', 'bitmap', 'frame']);
  const expected = f32((at) => (at % 16 >= 4 && at % 16 < 12 ? [1, 0.4, 0][at >> 4] : 0), [48]);
  for (const values of Object.values(results)) expectClose(f32(values), expected, { atol: 0.005 });
}
