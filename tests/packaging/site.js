// Serves a folder, and starts tools that serve one.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:http';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { findBrowser } from '../support/engines.js';
import { requireTool } from '../support/require.js';
import { userEnv } from './project.js';

const MEDIA_TYPES = {
  '.html': 'text/html',
  '.css': 'text/css',
  '.js': 'text/javascript',
  '.mjs': 'text/javascript',
  '.wasm': 'application/wasm',
};

export const ISOLATED = {
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Embedder-Policy': 'require-corp',
};

/** With `fallback`, a route that is no file gets that page, as in a single-page app. */
export async function serveFolder(folder, { headers, fallback } = {}) {
  let onOutcome;
  const outcome = new Promise((resolve) => (onOutcome = resolve));
  const server = createServer(async (request, response) => {
    const { pathname } = new URL(request.url, 'http://localhost');
    if (pathname === '/outcome') onOutcome(await json(request));
    const file = [pathname, fallback]
      .map((name) => name && path.join(folder, name))
      .find((name) => name && fs.statSync(name, { throwIfNoEntry: false })?.isFile());
    if (!file) return response.writeHead(404, headers).end();
    const type = MEDIA_TYPES[path.extname(file)] ?? 'application/octet-stream';
    fs.createReadStream(file).pipe(response.writeHead(200, { ...headers, 'Content-Type': type }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    /** What a page posts to /outcome. */
    outcome,
    close: async () => server.close().closeAllConnections(),
  };
}

/** Starts a tool with the arguments that `argsFor` gives for a free port, and waits until it answers. */
export async function serveWithTool(project, name, argsFor) {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');

  const options = { cwd: project.path(), env: userEnv, detached: true };
  const child = spawn(project.toolPath(name), argsFor(String(port)), options);
  const closed = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  const url = `http://127.0.0.1:${port}`;
  while (!(await fetch(url, { method: 'HEAD' }).catch(() => false))) {
    if (child.exitCode !== null) throw new Error(`${name} ended: ${output}`);
    await sleep(100);
  }
  return {
    url,
    async close() {
      // The whole group: some tools are a wrapper around another process.
      process.kill(-child.pid, 'SIGKILL');
      await closed;
    },
  };
}

export async function withSite(starting, use) {
  const site = await starting;
  try {
    return await use(site);
  } finally {
    await site.close();
  }
}

export function launchChromium(...args) {
  const executablePath = findBrowser('chromium');
  return requireTool('playwright-core').chromium.launch({ executablePath, args });
}

/** Opens a page and returns what it leaves in `globalThis.outcome`. */
export async function outcomeOf(browser, url) {
  const page = await browser.newPage();
  const errors = [];
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  try {
    await page.goto(url);
    return await (
      await page.waitForFunction(() => globalThis.outcome, null, { timeout: 45_000 })
    ).jsonValue();
  } catch (error) {
    throw new Error([error.message, ...errors].join('\n'), { cause: error });
  } finally {
    await page.close();
  }
}
