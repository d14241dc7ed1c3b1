// A local server of files in memory or on disk, with ranges, that records what it sends.
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:http';

/**
 * `files` maps a path to bytes, or to a file's path. `intercept(request, response)` may set headers, or
 * answer by itself and return true.
 */
export async function serveFiles(files, { ranges = true, longestRange = Infinity, intercept } = {}) {
  const site = { requests: [], sentBytes: 0, open: new Set() };
  const server = createServer((request, response) => {
    site.requests.push({ url: request.url, range: request.headers.range });
    site.open.add(response.on('close', () => site.open.delete(response)));
    if (intercept?.(request, response, site)) return;
    const file = files[new URL(request.url, site.url).pathname];
    if (file === undefined) return void response.writeHead(404).end();
    const size = typeof file === 'string' ? fs.statSync(file).size : file.length;
    const range = ranges && /^bytes=(\d+)-(\d+)$/.exec(request.headers.range ?? '');
    const start = range ? Number(range[1]) : 0;
    const end = range ? Math.min(Number(range[2]) + 1, size, start + longestRange) : size;
    if (range && start >= size) return void response.writeHead(416).end();
    if (range) response.setHeader('Content-Range', `bytes ${start}-${end - 1}/${size}`);
    response.writeHead(range ? 206 : 200, { 'Content-Length': end - start });
    site.sentBytes += end - start;
    if (typeof file !== 'string') response.end(file.subarray(start, end));
    else fs.createReadStream(file, { start, end: end - 1 }).pipe(response);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  site.url = `http://127.0.0.1:${server.address().port}`;
  site.close = async () => server.close().closeAllConnections();
  return site;
}

export async function withFiles(files, options, use) {
  const site = await serveFiles(files, options);
  try {
    return await use(site);
  } finally {
    await site.close();
  }
}
