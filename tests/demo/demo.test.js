// The demo's static site, served under a sub-path and used in Chromium as a visitor would.
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { ensurePackages } from '../../scripts/lib/packages.mjs';
import { run } from '../../scripts/lib/system.mjs';
import { DOWNLOAD_TIMEOUT, modelPath } from '../models/catalog.js';
import { launchChromium, serveFolder } from '../packaging/site.js';
import { model, modelWithExternalData, node, random } from '../support/index.js';

const folder = fs.mkdtempSync(path.join(tmpdir(), 'plateau-demo-'));
const hubFolder = path.join(folder, 'minilm');
let site, browser, page, problems;

beforeAll(async () => {
  ensurePackages('demo');
  const build = `import('./scripts/lib/demo.mjs').then(({ buildDemo }) => buildDemo(process.argv[1]))`;
  run(process.execPath, ['-e', build, path.join(folder, 'some/path')]);
  fs.cpSync(await modelPath('minilm-int8.onnx'), path.join(hubFolder, 'onnx/model_quantized.onnx'));
  fs.cpSync(await modelPath('minilm-tokenizer.json'), path.join(hubFolder, 'tokenizer.json'));
  site = await serveFolder(folder);
  browser = await launchChromium();
}, DOWNLOAD_TIMEOUT);

afterAll(async () => {
  await browser?.close();
  await site?.close();
  fs.rmSync(folder, { recursive: true });
});

beforeEach(async () => {
  page = await browser.newPage();
  problems = [];
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
  await answerHub((route) => route.abort('internetdisconnected'));
  await page.goto(`${site.url}/some/path/index.html`);
  await textOf('#digit-status', /reads it as you draw/);
});

afterEach(async () => {
  await page.close();
  expect(problems).toEqual([]);
});

/** Stands in for every host but the site's own. */
const answerHub = (handler) => page.route((url) => url.origin !== site.url, handler);
const click = (name, role = 'button') => page.getByRole(role, { name }).click();

/** Waits until the element's text matches, and returns it. */
async function textOf(selector, pattern) {
  const element = page.locator(selector);
  await element
    .filter({ hasText: pattern })
    .waitFor({ timeout: 45_000 })
    .catch(() => {});
  const text = await element.textContent();
  expect(text).toMatch(pattern);
  return text;
}

async function liveBytes() {
  // The figures are drawn ten times a second.
  await page.evaluate(() => new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve), 150)));
  return Number((await textOf('#live-bytes', /\d/)).replaceAll(',', ''));
}

async function drop(files) {
  const entries = Object.entries(files).map(([name, bytes]) => [name, [...bytes]]);
  const dataTransfer = await page.evaluateHandle((list) => {
    const transfer = new DataTransfer();
    for (const [name, bytes] of list) transfer.items.add(new File([Uint8Array.from(bytes)], name));
    return transfer;
  }, entries);
  await page.dispatchEvent('body', 'drop', { dataTransfer });
}

// Strokes as 'x,y x,y ...', in tenths of the pad. Some are small or off centre.
const DRAWINGS = {
  0: ['5,1 3,2 2.5,5 3,8 5,9 7,8 7.5,5 7,2 5,1'],
  1: ['8.2,1 8,5'],
  2: ['3,3 4,1.5 6,1.5 7,3 6,5 3,8.5 7.5,8.5'],
  3: ['1,1 3,0.7 3.5,1.7 2,2.6 3.6,3.4 3.2,4.6 1,4.6'],
  4: ['3.5,1.5 2.5,5.5 8,5.5', '6.5,1.5 6.3,9'],
  5: ['7,1.5 3.5,1.5 3.2,4.5 6,4.5 7.2,6.3 6,8.5 3,8.3'],
  6: ['6.5,1 4,3 3,6.5 4,8.8 6.3,8.5 7,6.5 5.5,5.2 3.3,6.3'],
  7: ['5,5 9,5 7,9.5'],
  8: ['6.5,2 5,1 3.3,2.3 5,4.7 7,7 5,9 3,7 5,4.7 6.5,2'],
  9: ['6.8,2.2 5,1.2 3,2.8 4.2,4.8 6.6,3.8 6.8,2.2 6.3,9'],
};

test('it reads digits drawn with a pointer', async () => {
  await page.locator('#pad').scrollIntoViewIfNeeded();
  const box = await page.locator('#pad').boundingBox();
  for (const [digit, strokes] of Object.entries(DRAWINGS)) {
    for (const stroke of strokes) {
      for (const [index, point] of stroke.split(' ').entries()) {
        const [x, y] = point.split(',');
        await page.mouse.move(box.x + (box.width * x) / 10, box.y + (box.height * y) / 10);
        if (index === 0) await page.mouse.down();
      }
      await page.mouse.up();
    }
    await textOf(`#probabilities li:nth-child(${Number(digit) + 1})`, /^\d([6-9]\d|100)%$/);
    await textOf('#digit-status', new RegExp(`the digit ${digit}`));
    await click('Clear');
  }
});

test('it can be used from the keyboard', async () => {
  await page.getByRole('button', { name: 'Show an example' }).press('Enter');
  await textOf('#digit-status', /the digit 8/);
  await page.getByRole('tab', { name: 'Draw a digit' }).press('ArrowLeft');
  expect(await page.getByRole('tabpanel').getAttribute('id')).toBe('own');
});

test('a soak leaves the live bytes as they were, and can be stopped', async () => {
  const before = await liveBytes();
  await click('Run 5,000 times');
  await textOf('#runs', /^\d\d\d+ at [\d,.]+\/s|,\d+ at/);
  await click('Stop');
  await textOf('#memory-status', /After [\d,]+ runs, the live bytes have changed by 0\./);
  expect(await liveBytes()).toBe(before);
});

test('kept outputs climb to OUT_OF_MEMORY, and one dispose brings the line back', async () => {
  const before = await liveBytes();
  await click('Keep outputs', 'switch');
  await click('Run 5,000 times');
  await textOf('#memory-status', /OUT_OF_MEMORY/);
  expect(await liveBytes()).toBeGreaterThan(before + 300_000);
  await click('Dispose them');
  expect(await liveBytes()).toBe(before);
  await click('Show an example');
  await textOf('#digit-status', /the digit 8/);
});

describe('a dropped file', () => {
  const MARKUP = '<img src=x onerror=alert(1)>';

  test('is described as text, estimated, refused a small heap, run and profiled', async () => {
    const { bytes, externalData } = modelWithExternalData({
      inputs: { [MARKUP]: ['float32', ['rows', 64]] },
      initializers: { w: random().f32([64, 64]) },
      nodes: [node('MatMul', [MARKUP, 'w'], 'product'), node('Softmax', 'product', 'y')],
      outputs: { y: 'float32' },
      metadata: { author: MARKUP },
    });
    await drop({ 'model.onnx': bytes });
    await textOf('#own-status', /weights\.bin: drop both/);
    await drop({ ...externalData, 'model.onnx': bytes });
    await textOf('#need', /needs a heap of [0-2][. ]/);
    expect(await page.locator('#declared').getByText(MARKUP).count()).toBe(2);

    await page.getByLabel('rows').fill('20000');
    await page.getByLabel('rows').blur();
    await textOf('#need', /needs a heap of 1\d[. ]/);
    await page.getByLabel('Heap, MiB').fill('4');
    await click('Run on random input');
    await textOf('#own-status', /OUT_OF_MEMORY/);
    await click(/Run with [\d.]+ MiB/);
    await textOf('#own-status', /y \[20000, 64\]/);
    await textOf('#profile', /Softmax/);
    await click('Run 5,000 times');
    await textOf('#runs', /\d\d at/);
    await click('Stop');
    await textOf('#memory-status', /changed by 0\./);
    expect(await page.locator('img').count()).toBe(0);
  });

  test('has its unsupported operators listed', async () => {
    const nodes = [node('my.Fold', 'x', 'a'), node('my.Spindle', 'a', 'y')];
    await drop({ 'odd.onnx': model({ nodes, inputs: { x: 'float32' }, outputs: { y: 'float32' } }) });
    await textOf('#declared', /Unsupported operators.*Fold.*Spindle/);
  });

  test('that is no model is named for what it is', async () => {
    await drop({ 'page.onnx': Buffer.from('<!doctype html><title>Not found</title>') });
    await textOf('#own-status', /INVALID_MODEL.*HTML/);
  });
});

describe('search by meaning', () => {
  beforeEach(() => click('Search by meaning', 'tab'));

  test('says when it is offline, and then works from a folder', async () => {
    await click('Download');
    await textOf('#search-status', /huggingface\.co: you may be offline/);
    // Chromium itself logs the failed request.
    expect(problems.splice(0)).toEqual([expect.stringContaining('ERR_INTERNET_DISCONNECTED')]);
    await page.getByLabel('Use a folder').setInputFiles(hubFolder);
    await textOf('#search-status', /Closest: Fresh bread/);
    await page.getByLabel('Sentences, one a line').fill('Tax law is dull.\nThe <b>kitten</b> purrs.');
    await page.getByLabel('Search for').fill('a happy cat');
    await textOf('#search-status', /Closest: The <b>kitten<\/b> purrs/);
  });

  test('downloads the model, after a first download is cancelled', async () => {
    await answerHub(() => {});
    await click('Download');
    await click('Cancel');
    await textOf('#search-status', /Cancelled/);
    await answerHub((route) =>
      route.fulfill({
        path: path.join(hubFolder, route.request().url().split('/resolve/main/')[1]),
        headers: { 'Access-Control-Allow-Origin': '*' },
      }),
    );
    await click('Download');
    await textOf('#search-status', /Closest: Fresh bread/);
  });
});
