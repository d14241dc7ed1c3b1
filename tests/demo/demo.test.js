// The demo's static site, served under a sub-path and used in Chromium as a visitor would.
import fs from 'node:fs';
import { PNG } from 'pngjs';
import { REPLY_TO_A, writeChatFolder } from '../generate/chat-folder.js';
import { DOWNLOAD_TIMEOUT, modelPath } from '../models/catalog.js';
import { upscaler } from '../models/networks.js';
import { launchChromium } from '../packaging/site.js';
import { f32, i64, model, modelWithExternalData, node, random } from '../support/index.js';
import { serveDemo } from './site.js';

let demo, hub, browser, page, problems;

beforeAll(async () => {
  demo = await serveDemo();
  hub = demo.hub;
  browser = await launchChromium();
}, DOWNLOAD_TIMEOUT);

afterAll(async () => {
  await browser?.close();
  await demo?.close();
});

beforeEach(async () => {
  page = await browser.newPage();
  problems = [];
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
  hub.faults = {};
  await page.goto(`${demo.url}/index.html`);
  await textOf('#digit-status', /reads it as you draw/);
});

afterEach(async () => {
  await page.close();
  expect(problems).toEqual([]);
});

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

const centreOf = ({ x, y, width, height }) => [x + width / 2, y + height / 2];

/** Whether all of the element is in the window, with nothing over it. */
const isInSight = (selector) =>
  page.locator(selector).evaluate((element) => {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    return [top + 2, bottom - 2].every((y) =>
      element.contains(element.ownerDocument.elementFromPoint((left + right) / 2, y)),
    );
  });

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

const EUROPEAN_DRAWINGS = [
  [1, ['2.5,5 6,1 6,9']],
  [1, ['1.5,7 6,1 6.2,9']],
  [1, ['3,4.5 6.5,1.2 5.5,9']],
  [1, ['3,4 5.5,1 5.5,9', '3.5,9 7.5,9']],
  [7, ['2.5,1.5 7.5,1.5 4.5,9', '4,5.2 8,5.2']],
  [7, ['2.5,2 7,1.5 6,9']],
];

test.each([
  ['digits', Object.entries(DRAWINGS)],
  ['a 1 with a long upstroke, and a 7 with or without a bar,', EUROPEAN_DRAWINGS],
])('it reads %s drawn with a pointer', async (_, drawings) => {
  await page.locator('#pad').scrollIntoViewIfNeeded();
  const box = await page.locator('#pad').boundingBox();
  for (const [digit, strokes] of drawings) {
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

test('a second click where the soak button was stops the soak', async () => {
  const box = await page.locator('#soak').boundingBox();
  const nearTheEnd = [box.x + box.width - 8, box.y + box.height / 2];
  await page.mouse.click(...nearTheEnd);
  expect(await page.getByRole('button', { name: 'Stop' }).boundingBox()).toEqual(box);
  await page.mouse.click(...nearTheEnd);
  await textOf('#memory-status', /After [\d,]+ runs/);
  expect(await page.getByRole('switch').isChecked()).toBe(false);
});

describe('on a phone', () => {
  test('the pad, Clear, the answer and a failed download are on the first screen', async () => {
    await page.setViewportSize({ width: 390, height: 720 });
    await click('Show an example');
    await textOf('#digit-status', /the digit 8/);
    for (const part of ['#pad', '#clear', '#digit-status']) expect(await isInSight(part)).toBe(true);
    hub.faults = { 'tokenizer.json': 'page' };
    await click('Search by meaning', 'tab');
    await click('Download');
    await textOf('#search-status', /Try again/);
    expect(await isInSight('#search-status')).toBe(true);
    expect(await page.evaluate('[scrollY, document.documentElement.scrollWidth]')).toEqual([0, 390]);
  });

  test('held sideways, the pad, Clear and the answer fit on one screen', async () => {
    await page.setViewportSize({ width: 720, height: 390 });
    await page.locator('#pad').evaluate((pad) => pad.scrollIntoView());
    for (const part of ['#pad', '#clear', '#digit-status']) expect(await isInSight(part)).toBe(true);
  });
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
    // The screen names sizes in one place, and the first of them is the one that it then takes.
    const sizesIn = async (selector) =>
      (await page.locator(selector).innerText()).match(/[\d.]+ MiB|\d{7,}/g);
    const sizes = await sizesIn('#need');
    expect(await sizesIn('#own')).toEqual(sizes);
    await click('Run in a heap that fits');
    await textOf('#results', /y \[20000, 64\].*Softmax/);
    await textOf('#heap-bytes', new RegExp(`^${sizes[0]}$`));
    await click('Run 5,000 times');
    await textOf('#runs', /\d\d at/);
    await click('Stop');
    await textOf('#memory-status', /changed by 0\./);
    expect(await page.locator('img').count()).toBe(0);
  });

  test('runs at either end of the slider, and lists the time in each heap', async () => {
    await drop({ 'upscaler.onnx': upscaler() });
    await page.getByLabel('height').fill('300');
    await page.getByLabel('width').fill('200');
    await page.getByLabel('Heap, MiB').fill('500');
    const [full, least] = (await textOf('#need', /of [1-4]\d\.\d+ MiB for full speed/)).match(/[\d.]+ MiB/g);
    expect(parseFloat(least)).toBeLessThan(parseFloat(full) / 2);

    await page.getByRole('slider').press('Home');
    await textOf('#heap-bytes', new RegExp(`^${least}$`));
    await textOf('#results', /y \[1, 3, 600, 400\]/);
    await page.getByRole('slider').press('End');
    await textOf('#times', new RegExp(`^${least}[\\d.]+ ms${full}[\\d.]+ ms$`));
    await textOf('#heap-bytes', new RegExp(`^${full}$`));

    // The times were those of another size.
    await page.getByLabel('height').fill('400');
    await page.getByLabel('height').blur();
    await page.locator('#times li').first().waitFor({ state: 'detached' });
  });

  const negate = (type) => model({ inputs: { x: type }, nodes: [node('Neg', 'x', 'y')], outputs: ['y'] });

  test('runs at the first click after a dimension is typed, in the heap that was typed', async () => {
    await drop({ 'negate.onnx': negate(['int32', ['rows']]) });
    await page.getByLabel('Heap, MiB').fill('7');
    await page.getByLabel('x: value').fill('41');
    await page.getByLabel('rows').fill('3');
    await page.locator('#run').scrollIntoViewIfNeeded();
    const box = await page.locator('#run').boundingBox();
    await page.mouse.click(...centreOf(box), { delay: 100 });
    await textOf('#own-status', /The run took [\d.]+ ms/);
    await textOf('#results', /y \[3\]-41, -41, -41/);
    await textOf('#heap-bytes', /^7\.00 MiB$/);
    expect(await page.getByLabel('Heap, MiB').inputValue()).toBe('7');
  });

  test('says which field is wrong', async () => {
    await drop({ 'negate.onnx': negate(['float32', ['rows']]) });
    for (const text of ['-5', '1.5', '']) {
      await page.getByLabel('rows').fill(text);
      await click('Run on random input');
      await textOf('#own-status', /^"rows" must be a whole number from 0 up\.$/);
    }
    await page.getByLabel('rows').fill('5');
    await page.getByLabel('Heap, MiB').fill('-1');
    await click('Run on random input');
    await textOf('#own-status', /^The heap must be from 1 to 4096 MiB/);
  });

  test('such as Silero opens with sizes that suit it', async () => {
    await page.locator('#files').setInputFiles(await modelPath('silero-v5.onnx'));
    await click('Bring your model', 'tab');
    await textOf('#need', /needs a heap/);
    await textOf('#own-status', /^$/);
    await click('Run on random input');
    await textOf('#results', /stateN \[2, 1, 128\]/);
  });

  test('that no guess suits asks for sizes, and shows no error', async () => {
    const initializers = { w: random().f32([37, 2]) };
    const nodes = [node('MatMul', ['x', 'w'], 'y')];
    await drop({
      'odd.onnx': model({ inputs: { x: ['float32', [1, 'n']] }, initializers, nodes, outputs: ['y'] }),
    });
    await textOf('#own-status', /^Enter the sizes/);
    expect(await page.locator('.error').count()).toBe(0);
  });

  test('takes a picture as its input', async () => {
    const buffer = PNG.sync.write({ width: 2, height: 1, data: Buffer.of(255, 0, 0, 255, 0, 51, 102, 255) });
    await drop({ 'negate.onnx': negate(['float32', [1, 3, 1, 2]]) });
    const picker = page.getByLabel('Use a picture for "x"');
    await picker.setInputFiles({ name: 'cut.png', mimeType: 'image/png', buffer: buffer.subarray(0, 20) });
    await textOf('#own-status', /cut\.png is not a picture/);
    await picker.setInputFiles({ name: 'two.png', mimeType: 'image/png', buffer });
    await page.getByLabel('Pixel values').selectOption('-1 to 1');
    await click('Run on the picture');
    await textOf('#results', /-1, 1, 1, 0\.6, 1, 0\.2/);
  });

  test('has its peak measured, and its live bytes read between runs', async () => {
    // No estimate can know the size of this Expand, whose dims come out of a reduction of the input.
    const nodes = [
      node('ReduceMax', 'x', 'count'),
      node('Expand', ['one', 'count'], 'ones'),
      ...Array.from({ length: 12 }, (_, at) =>
        node('CumSum', [at ? `sum${at - 1}` : 'ones', 'axis'], `sum${at}`),
      ),
      node('ReduceMax', 'sum11', 'y'),
    ];
    const initializers = { one: f32(1), axis: i64(0) };
    await drop({
      'slow.onnx': model({ inputs: { x: ['int64', [5000]] }, initializers, nodes, outputs: ['y'] }),
    });
    await page.getByLabel('x: value').fill(String(2 ** 21));
    await click('Run on random input');
    await textOf('#own-status', /The run took/);
    const before = await liveBytes();
    expect(parseFloat(await textOf('#peak-bytes', /MiB/))).toBeGreaterThan(8);

    const seen = await page.locator('#live-bytes').evaluateHandle((figure) => {
      const texts = new Set();
      const observer = new globalThis.MutationObserver(() => texts.add(figure.textContent));
      observer.observe(figure, { childList: true });
      return texts;
    });
    await click('Run 5,000 times');
    await textOf('#runs', /([6-9]|\d\d) at/);
    await click('Stop');
    expect(await seen.evaluate((texts) => [...texts])).toEqual([before.toLocaleString('en')]);
  });

  test('has every reason listed that it does not load', async () => {
    const nodes = [
      node('my.Fold', 'x', 'a'),
      node('my.Spindle', 'a', 'y'),
      node('Relu', 'x', 'z', { tilt: 1 }),
    ];
    await drop({ 'odd.onnx': model({ nodes, inputs: { x: 'float32' }, outputs: ['y', 'z'] }) });
    await textOf('#declared', /Why it does not load(?=.*Fold)(?=.*Spindle)(?=.*tilt)/);
  });

  test('that is no model is named for what it is', async () => {
    await drop({ 'page.onnx': Buffer.from('<!doctype html><title>Not found</title>') });
    await textOf('#own-status', /INVALID_MODEL.*HTML/);
  });
});

describe('search by meaning', () => {
  beforeEach(() => click('Search by meaning', 'tab'));

  test('works from a folder', async () => {
    await page.locator('#search-folder').setInputFiles(demo.searchFolder);
    await textOf('#search-status', /Closest: Fresh bread/);
    await page.getByLabel('Sentences, one a line').fill('Tax law is dull.\nThe <b>kitten</b> purrs.');
    await page.getByLabel('Search for').fill('a happy cat');
    await textOf('#search-status', /Closest: The <b>kitten<\/b> purrs/);
  });

  test('says why a download failed, and succeeds at another try through a redirect', async () => {
    const reasons = {
      drop: 'connection failed',
      cut: 'connection failed',
      busy: 'answered 503',
      page: 'sign-in page',
    };
    for (const [fault, reason] of Object.entries(reasons)) {
      for (const [file, name] of [
        ['tokenizer.json', 'tokenizer.json'],
        ['onnx/model_quantized.onnx', 'the model'],
      ]) {
        hub.faults = { [file]: fault };
        await click('Download');
        await textOf('#search-status', new RegExp(`^Could not download ${name} from .*${reason}.*Try again`));
      }
    }
    // Chromium itself logs failed requests.
    problems = problems.filter((text) => !text.startsWith('Failed to load resource'));
    hub.faults = { 'onnx/model_quantized.onnx': 'hang' };
    await click('Download');
    await click('Cancel');
    await textOf('#search-status', /Cancelled/);
    hub.faults = {};
    await click('Download');
    await textOf('#search-status', /Closest: Fresh bread/);
  });
});

describe('chat', () => {
  beforeEach(() => click('Chat', 'tab'));

  async function say(text) {
    await page.getByLabel('Message').fill(text);
    await page.getByLabel('Message').press('Enter');
  }

  async function useFolder(changes) {
    const changed = writeChatFolder(changes);
    await page.locator('#chat-folder').setInputFiles(changed);
    return () => fs.rmSync(changed, { recursive: true });
  }

  test('downloads its model, and answers in a flat heap with its speed beside it', async () => {
    hub.faults = { 'onnx/model_q4.onnx': 'page' };
    await click('Download');
    await textOf('#chat-status', /Could not download the model.*Try again/);
    hub.faults = {};
    await click('Download');
    await textOf('#chat-status', /Ready/);
    const before = await liveBytes();
    await say('<b>a');
    await textOf('#chat-status', /^4 tokens at [\d.]+ a second/);
    await say('a');
    await textOf('aside dl', /Tokens\s*8 at [\d,.]+\/s/);
    expect(await page.locator('#chat-log li').allTextContents()).toEqual([
      '<b>a',
      REPLY_TO_A,
      'a',
      REPLY_TO_A,
    ]);
    expect(await liveBytes()).toBe(before);
    await click('Start again');
    await textOf('#chat-log', /^$/);
  });

  test('takes a folder, keeps a message that is too long, and forgets old turns', async () => {
    const removeFirst = await useFolder({ 'onnx/model_q4.onnx': undefined });
    await textOf('#chat-status', /no \.onnx file/);
    const remove = await useFolder({});
    await textOf('#chat-status', /Ready/);
    await say('a'.repeat(3000));
    await textOf('#chat-status', /3,00\d tokens.*Shorten it/);
    expect(await page.getByLabel('Message').inputValue()).toHaveLength(3000);
    await say('a'.repeat(1000));
    await textOf('#chat-status', /^4 tokens/);
    await say('a'.repeat(1000));
    await textOf('#chat-status', /oldest turns were forgotten/);
    await textOf('#chat-log li:last-child', new RegExp(`^${REPLY_TO_A}$`));
    removeFirst();
    remove();
  });

  test('a reply can be stopped, and the next one is whole', async () => {
    await click('Download');
    await textOf('#chat-status', /Ready/);
    // Clicks Stop as soon as the reply's first word shows.
    await page.locator('#chat-log').evaluate((log) => {
      const observer = new globalThis.MutationObserver(() => {
        if (!log.lastChild.textContent) return;
        observer.disconnect();
        log.ownerDocument.getElementById('chat-stop').click();
      });
      observer.observe(log, { childList: true, subtree: true });
    });
    await say('a');
    await textOf('#chat-status', /^1 token\..*Stopped/);
    await say('a');
    await textOf('#chat-status', /^4 tokens/);
    expect(await page.locator('#chat-log .assistant').allTextContents()).toEqual(['Caf', REPLY_TO_A]);
  });
});
