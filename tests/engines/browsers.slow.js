// Firefox and WebKit. packaging/engines.slow.js has the workers, the service worker and the AudioWorklet.
import fs from 'node:fs';
import path from 'node:path';
import { expectRunsPause } from '../api/pausing.js';
import { serveDemo } from '../demo/site.js';
import { REPLY_TO_A } from '../generate/chat-folder.js';
import { withSite } from '../packaging/site.js';
import { browse } from '../support/engines.js';
import { expectSourcesAgree } from '../web/expect-sources.js';
import { ENGINE_TIMEOUT, expectReplayPasses } from './expect-replay.js';

function visitDemo(browser) {
  return withSite(serveDemo(), ({ url, folder, outcome }) => {
    fs.copyFileSync(path.join(import.meta.dirname, 'demo-visitor.js'), path.join(folder, 'visitor.js'));
    // Before the page's own script, so as to hear of its errors.
    const page = path.join(folder, 'index.html');
    const visitor = '<script type="module" src="visitor.js"></script>';
    fs.writeFileSync(page, fs.readFileSync(page, 'utf8').replace('<script', `${visitor}<script`));
    return browse(browser, `${url}/index.html`, outcome, ENGINE_TIMEOUT - 10_000);
  });
}

// Debian's WebKit has no relaxed SIMD yet, and 'auto' will take it when it has.
describe.each([
  ['firefox', 'relaxed'],
  ['webkit', 'auto'],
])('%s', (browser, kernels) => {
  const slowTest = (name, check) => test(name, check, ENGINE_TIMEOUT);

  slowTest('the cases, on two threads', () =>
    expectReplayPasses(browser, { lists: ['conformance', 'models', 'operators'], kernels, threads: 2 }),
  );

  slowTest('the demo', async () => {
    expect(await visitDemo(browser)).toEqual({
      digits: '8,4,0,7',
      soakGrowth: '0',
      keptOutputs: 'OUT_OF_MEMORY',
      closestSentence: 'Fresh bread',
      reply: REPLY_TO_A,
      ownModel: 'probabilities [1, 10]',
      problems: [],
    });
  });

  slowTest("runAsync yields without timers, and takes an iframe's arrays", () => expectRunsPause(browser));

  slowTest('every kind of image gives the same tensor', () => expectSourcesAgree(browser));
});
