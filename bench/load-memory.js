// What a load costs the process beyond its heap. After a build: node bench/load-memory.js [pattern]
// Each row is a fresh process, whose peak resident memory is compared with what it has after one tiny load.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const MIB = 2 ** 20;

/** On Linux, maxRSS starts at the parent's. */
function peakResidentBytes() {
  if (process.platform !== 'linux') return 1024 * process.resourceUsage().maxRSS;
  return 1024 * Number(/VmHWM:\s*(\d+)/.exec(fs.readFileSync('/proc/self/status', 'utf8'))[1]);
}

async function measure({ source, tiny, as }) {
  const { loadSession } = await import(as === 'worker' ? '../dist/worker.js' : '../dist/index.js');
  // Node's HTTP client and the compiled binary are paid for once, by any program.
  const warm = await loadSession(tiny);
  const before = process.memoryUsage.rss();
  const start = performance.now();
  const session = await loadSession(as === 'blob' ? await fs.openAsBlob(source) : source, {
    headroomBytes: 0,
  });
  const seconds = (performance.now() - start) / 1000;
  await sleep(100);
  // Pages of the heap that a load does not touch are not resident, so they are not taken off.
  const { peakBytes } = await (session.runtime ?? session).memory();
  const beyond = (bytes) => (bytes - before - peakBytes) / MIB;
  const [peak, after] = [beyond(peakResidentBytes()), beyond(process.memoryUsage.rss())];
  console.log(JSON.stringify({ heap: peakBytes / MIB, peak, after, seconds }));
  await Promise.all([session.dispose(), warm.dispose()]);
}

/** Eight matrices of 256 MiB, in a sparse file of zeros. */
function writeLarge({ model, node }, folder) {
  const [size, count] = [8192, 8];
  const length = 4 * size * size;
  const external = (index) => ({
    type: 'float32',
    dims: [size, size],
    data: new Float32Array(),
    proto: {
      rawData: undefined,
      dataLocation: 'EXTERNAL',
      externalData: Object.entries({ location: 'large.data', offset: index * length, length }).map(
        ([key, value]) => ({ key, value: `${value}` }),
      ),
    },
  });
  const layers = [...Array(count).keys()];
  const bytes = model({
    nodes: layers.map((at) =>
      node(at === 0 ? 'Gather' : 'MatMul', at === 0 ? ['w0', 'v0'] : [`v${at}`, `w${at}`], `v${at + 1}`),
    ),
    inputs: { v0: ['int64', [1]] },
    outputs: { [`v${count}`]: 'float32' },
    initializers: Object.fromEntries(layers.map((at) => [`w${at}`, external(at)])),
  });
  fs.writeFileSync(path.join(folder, 'large.onnx'), bytes);
  fs.writeFileSync(path.join(folder, 'large.data'), '');
  fs.truncateSync(path.join(folder, 'large.data'), count * length);
}

/** Full trees of 255 nodes. */
function forest({ floats, model, node }, trees) {
  const each = (count, make) =>
    Array.from({ length: trees * count }, (_, at) => make(at % count, Math.floor(at / count)));
  const nodes = (ofBranch, ofLeaf) => each(255, (id, tree) => (id < 127 ? ofBranch(id, tree) : ofLeaf));
  const attributes = {
    n_targets: 1,
    nodes_treeids: each(255, (_, tree) => tree),
    nodes_nodeids: each(255, (id) => id),
    nodes_modes: nodes(() => 'BRANCH_LEQ', 'LEAF'),
    nodes_featureids: nodes((id, tree) => (id + tree) % 20, 0),
    nodes_values: floats(nodes((id) => id / 127, 0)),
    nodes_truenodeids: nodes((id) => 2 * id + 1, 0),
    nodes_falsenodeids: nodes((id) => 2 * id + 2, 0),
    target_treeids: each(128, (_, tree) => tree),
    target_nodeids: each(128, (leaf) => 127 + leaf),
    target_ids: each(128, () => 0),
    target_weights: floats(each(128, (leaf) => leaf)),
  };
  return model({
    nodes: [node('ai.onnx.ml.TreeEnsembleRegressor', 'x', 'y', attributes)],
    inputs: { x: ['float32', [1, 20]] },
    outputs: { y: 'float32' },
  });
}

async function compare(pattern) {
  const builder = await import('../tests/support/builder.js');
  const { serveFiles } = await import('../tests/support/file-server.js');
  const { modelPath } = await import('../tests/models/catalog.js');
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'plateau-'));
  const paths = {
    '/tiny.onnx': fileURLToPath(new URL('../models/digits.onnx', import.meta.url)),
    '/resnet50.onnx': await modelPath('resnet50.onnx'),
    ...Object.fromEntries(
      ['/large.onnx', '/large.data', '/1000.onnx', '/4000.onnx'].map((name) => [name, folder + name]),
    ),
  };
  const [ranged, plain] = [await serveFiles(paths), await serveFiles(paths, { ranges: false })];
  const from = {
    'a path': (name) => ({ source: paths[name], tiny: paths['/tiny.onnx'] }),
    'a path, in a worker': (name) => ({ ...from['a path'](name), as: 'worker' }),
    'a Blob': (name) => ({ ...from['a path'](name), as: 'blob' }),
    'a server with ranges': (name) => ({ source: ranged.url + name, tiny: `${ranged.url}/tiny.onnx` }),
    'a server without ranges': (name) => ({ source: plain.url + name, tiny: `${plain.url}/tiny.onnx` }),
  };
  const rows = [
    ...Object.keys(from).map((way) => ['ResNet-50', '/resnet50.onnx', way]),
    ...['a path', 'a server with ranges'].map((way) => [
      '2 GiB of external data',
      '/large.onnx',
      way,
      () => writeLarge(builder, folder),
    ]),
    ...[1000, 4000].map((trees) => [
      `${trees} trees`,
      `/${trees}.onnx`,
      'a path',
      () => fs.writeFileSync(paths[`/${trees}.onnx`], forest(builder, trees)),
    ]),
  ];
  console.log('| model | from | heap, MiB | peak beyond it | afterwards | seconds |');
  console.log('|---|---|--:|--:|--:|--:|');
  try {
    for (const [title, name, way, write] of rows.filter(([title, , way]) =>
      pattern.test(`${title} ${way}`),
    )) {
      write?.();
      const task = [fileURLToPath(import.meta.url), '--measure', JSON.stringify(from[way](name))];
      const { heap, peak, after, seconds } = JSON.parse(
        (await promisify(execFile)(process.execPath, task)).stdout,
      );
      const sizes = [heap, peak, after].map((size) => size.toFixed(0));
      console.log(`| ${[title, way, ...sizes, seconds.toFixed(2)].join(' | ')} |`);
    }
  } finally {
    await Promise.all([ranged.close(), plain.close()]);
    fs.rmSync(folder, { recursive: true });
  }
}

const [first = '', task] = process.argv.slice(2);
await (first === '--measure' ? measure(JSON.parse(task)) : compare(new RegExp(first, 'i')));
