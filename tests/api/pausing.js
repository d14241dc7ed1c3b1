import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { callIn } from '../support/engines.js';
import { counter } from './models.js';

/** Checks in-browser.js in a browser. */
export async function expectRunsPause(browser) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'plateau-api-'));
  try {
    const files = { counter: path.join(folder, 'counter.onnx') };
    fs.writeFileSync(files.counter, counter);
    const outcome = await callIn(browser, 'tests/api/in-browser.js', null, { files });
    expect(outcome).toEqual({ code: 'ABORTED', timers: 0, y: 7 });
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}
