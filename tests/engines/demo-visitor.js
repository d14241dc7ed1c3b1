// Runs in the demo's page, for browsers that the tests have no driver for. It uses each panel, and posts what it saw.
const PATIENCE_MILLISECONDS = 120_000;

const problems = [];
addEventListener('error', ({ message }) => problems.push(message));
addEventListener('unhandledrejection', ({ reason }) => problems.push(String(reason)));

const byId = (id) => document.getElementById(id);
const click = (id) => byId(id).click();
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Waits until the element's text matches, and returns the first group. */
async function waitFor(id, pattern) {
  for (const start = Date.now(); Date.now() - start < PATIENCE_MILLISECONDS; await pause(20)) {
    const match = pattern.exec(byId(id).textContent);
    if (match) return match[1];
    if (problems.length > 0) break;
  }
  throw new Error(`#${id} says "${byId(id).textContent}", not ${pattern}`);
}

const steps = {
  async digits() {
    const digits = [];
    while (digits.length < 4) {
      await waitFor('digit-status', /reads it as you draw/);
      click('example');
      digits.push(await waitFor('digit-status', /the digit (\d)/));
      click('clear');
    }
    return digits.join();
  },

  async soakGrowth() {
    click('soak');
    await waitFor('runs', /^(\d\d\d|\d,\d\d\d)/);
    if (byId('soak').textContent === 'Stop') click('soak');
    return waitFor('memory-status', /the live bytes have changed by (.*)\./);
  },

  async keptOutputs() {
    click('keep');
    click('soak');
    const ending = await waitFor('memory-status', /^(OUT_OF_MEMORY|After)/);
    click('release');
    return ending;
  },

  closestSentence() {
    click('search-tab');
    click('search-download');
    return waitFor('search-status', /Closest: (\w+ \w+)/);
  },

  async reply() {
    click('chat-tab');
    click('chat-download');
    await waitFor('chat-status', /Ready/);
    byId('message').value = 'a';
    click('send');
    await waitFor('chat-status', /^\d+ tokens/);
    return byId('chat-log').lastChild.textContent;
  },

  async ownModel() {
    const transfer = new DataTransfer();
    transfer.items.add(new File([await (await fetch('digits.onnx')).blob()], 'mine.onnx'));
    click('own-tab');
    byId('files').files = transfer.files;
    byId('files').dispatchEvent(new Event('change'));
    await waitFor('need', /needs a heap/);
    click('run');
    return waitFor('results', /(probabilities \[.*?\])/);
  },
};

const seen = {};
try {
  for (const [name, step] of Object.entries(steps)) seen[name] = await step();
} catch (error) {
  problems.push(error.message);
}
await fetch('/outcome', { method: 'POST', body: JSON.stringify({ ...seen, problems }) });
