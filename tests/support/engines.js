// Calls a module's default export in a fresh Node process or browser, and returns its result.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { findOnPath, root } from '../../scripts/lib/system.mjs';

const MEDIA_TYPES = { '.js': 'text/javascript', '.mjs': 'text/javascript', '.wasm': 'application/wasm' };

// Isolation gives the page threads and a fine clock.
const HEADERS = {
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Embedder-Policy': 'require-corp',
  'Cache-Control': 'no-store',
};

const PAGE = `<!doctype html><script type="module">
  const { module, argument } = await (await fetch('/call')).json();
  const read = async (name) => new Uint8Array(await (await fetch('/file/' + name)).arrayBuffer());
  const outcome = await import('/' + module).then((loaded) => loaded.default(argument, read)).then(
    (value) => ({ value }), (error) => ({ error: error + '\\n' + error?.stack }));
  await fetch('/outcome', { method: 'POST', body: JSON.stringify(outcome) });
</script>`;

const BROWSERS = {
  chromium: {
    programs: ['chromium', 'chromium-browser', 'google-chrome'],
    flags: (profile) => [
      ...['--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-sync'],
      ...['--disable-background-networking', '--disable-component-update', `--user-data-dir=${profile}`],
      ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
    ],
  },
  firefox: {
    programs: ['firefox-esr', 'firefox'],
    flags(profile, { hostname, port }) {
      // No flag stops Firefox's background requests, so they go to the page's own server and end there.
      const proxy = { type: 1, http: hostname, http_port: +port, ssl: hostname, ssl_port: +port };
      const settings = Object.entries({ ...proxy, failover_direct: false, allow_bypass: false }).map(
        ([name, value]) => `user_pref("network.proxy.${name}", ${JSON.stringify(value)});`,
      );
      fs.writeFileSync(path.join(profile, 'user.js'), settings.join('\n'));
      return ['--headless', '--no-remote', '--profile', profile];
    },
  },
  // Debian's webkit2gtk-driver brings this browser. It has no headless mode and, unlike Safari,
  // SharedArrayBuffer only on request.
  webkit: {
    programs: [
      'MiniBrowser',
      ...['x86_64', 'aarch64'].flatMap((cpu) =>
        ['4.1', '4.0'].map((api) => `/usr/lib/${cpu}-linux-gnu/webkit2gtk-${api}/MiniBrowser`),
      ),
    ],
    // In the locale C.UTF-8 it gives pages the language "C", which Intl refuses.
    launcher: ['xvfb-run', '-a', 'env', 'JSC_useSharedArrayBuffer=1', 'LC_ALL=C'],
    flags: () => [],
  },
};

export const engineNames = ['node', ...Object.keys(BROWSERS)];

/** A browser's program: from PLATEAU_CHROMIUM, PLATEAU_FIREFOX or PLATEAU_WEBKIT, else from PATH. */
export function findBrowser(engine) {
  const setting = `PLATEAU_${engine.toUpperCase()}`;
  const program = process.env[setting] ?? BROWSERS[engine].programs.map(findOnPath).find(Boolean);
  if (!program)
    throw new Error(`Install ${engine} with your package manager, or give its path in ${setting}.`);
  return program;
}

function serve({ module, argument, files }, onOutcome) {
  return createServer(async (request, response) => {
    // Parsing the URL removes every '..'.
    const { pathname } = new URL(request.url, 'http://localhost');
    const begin = (status, type) => response.writeHead(status, { ...HEADERS, 'Content-Type': type });
    if (pathname === '/') return begin(200, 'text/html').end(PAGE);
    if (pathname === '/call') return begin(200, 'application/json').end(JSON.stringify({ module, argument }));
    if (pathname === '/outcome') onOutcome(await json(request));
    const file = pathname.startsWith('/file/') ? files[pathname.slice(6)] : path.join(root, pathname);
    if (!file || !fs.statSync(file, { throwIfNoEntry: false })?.isFile())
      return begin(404, 'text/plain').end();
    fs.createReadStream(file).pipe(begin(200, MEDIA_TYPES[path.extname(file)] ?? 'application/octet-stream'));
  }).listen(0, '127.0.0.1');
}

const endedEarly = async (child) => ({
  error: `it ended early (${(await once(child, 'close')).find(Boolean)})`,
});

/** Shows `url` in a fresh browser until `outcome` resolves, and returns that, or `{ error }` if it ends first. */
export async function browse(engine, url, outcome, timeout) {
  const profile = fs.mkdtempSync(path.join(tmpdir(), 'plateau-browser-'));
  const { launcher = [], flags } = BROWSERS[engine];
  const [program, ...args] = [...launcher, findBrowser(engine), ...flags(profile, new URL(url)), url];
  const browser = spawn(program, args, { stdio: 'ignore', detached: true });
  const ended = endedEarly(browser);
  // The whole group, as a launcher does not pass signals on.
  const stop = () => browser.exitCode === null && !browser.signalCode && process.kill(-browser.pid);
  const timer = setTimeout(stop, timeout);
  try {
    return await Promise.race([outcome, ended]);
  } finally {
    clearTimeout(timer);
    stop();
    await ended;
    await fs.promises.rm(profile, { recursive: true, force: true, maxRetries: 10 });
  }
}

async function inBrowser(engine, call, timeout) {
  let server;
  const outcome = new Promise((resolve) => (server = serve(call, resolve)));
  await once(server, 'listening');
  try {
    return await browse(engine, `http://127.0.0.1:${server.address().port}/`, outcome, timeout);
  } finally {
    server.close().closeAllConnections();
  }
}

function inNode(command, call, timeout) {
  const [program, ...args] = [command].flat();
  const script = path.join(import.meta.dirname, 'engine-child.js');
  const child = spawn(program, [...args, script, JSON.stringify(call)], { stdio: [0, 2, 2, 'ipc'], timeout });
  const outcome = Promise.race([once(child, 'message').then(([message]) => message), endedEarly(child)]);
  // Thread pools would keep it alive, and Node can hang in process.exit while it is still optimising code.
  return outcome.finally(() => child.kill('SIGKILL'));
}

/**
 * `module` is a path from the repository's root. Its function gets `argument` and `read`, which
 * gives the bytes of an entry of `files`. The argument and the result travel as JSON. `node` is a program,
 * or a list of one and its first arguments.
 */
export async function callIn(
  engine,
  module,
  argument,
  { files = {}, node = process.execPath, timeout = 600_000 } = {},
) {
  const call = { module, argument, files };
  const { value, error } = await (engine === 'node'
    ? inNode(node, call, timeout)
    : inBrowser(engine, call, timeout));
  if (error) throw new Error(`${module} failed in ${engine}: ${error}`);
  return value;
}
