// Stands in for the Hugging Face hub, which redirects each file to a signed URL on another origin.
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:http';
import path from 'node:path';

const HEADERS = { 'Access-Control-Allow-Origin': '*', 'Cache-Control': 'no-store' };

const FAULTS = {
  drop: (response) => response.destroy(),
  cut: (response) =>
    response.writeHead(200, { ...HEADERS, 'Content-Length': 1000 }).write('{', () => response.destroy()),
  busy: (response) => response.writeHead(503, HEADERS).end(),
  page: (response) => response.writeHead(200, HEADERS).end('<!doctype html><title>Sign in</title>'),
  hang: () => {},
};

async function listen(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

/** `folders` maps a repository to its folder. The result's `faults` maps a file's path to a key of FAULTS. */
export async function serveHub(folders) {
  const signed = [];
  const storage = await listen((request, response) => {
    const { name, file } = signed[new URL(request.url, storage.url).searchParams.get('signature')];
    if (hub.faults[name]) return FAULTS[hub.faults[name]](response);
    const headers = { ...HEADERS, 'Content-Length': fs.statSync(file).size };
    return fs.createReadStream(file).pipe(response.writeHead(200, headers));
  });
  const front = await listen((request, response) => {
    const [repository, name] = request.url.slice(1).split('/resolve/main/');
    const file = folders[repository] && path.join(folders[repository], name);
    if (!file || !fs.existsSync(file)) return response.writeHead(404, HEADERS).end();
    const Location = `${storage.url}/blob?signature=${signed.push({ name, file }) - 1}`;
    return response.writeHead(302, { ...HEADERS, Location }).end();
  });
  const hub = {
    url: front.url,
    faults: {},
    close: () => [front, storage].forEach(({ server }) => server.close().closeAllConnections()),
  };
  return hub;
}
