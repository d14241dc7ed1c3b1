// `npm run bench`. docs/performance.md gives the method.
import { readFileSync, statSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { buildSync } from 'esbuild';
import { outputOf, root } from '../scripts/lib/system.mjs';
import { callIn, engineNames, findBrowser } from '../tests/support/engines.js';
import { leastHeap } from '../tests/support/least-heap.js';
import { importPlateau } from '../tests/support/runtimes.js';
import { loadOptions, stepFeeds } from './contenders.js';
import { modelFile } from './files.js';
import { saveChart, saveSection, summary, TABLE_HEAD, tableRow } from './report.js';
import { ROWS } from './rows.js';
import { median } from './timing.js';
import { tune } from './tune.js';

const USAGE = `Usage: npm run bench -- [row...] [options]
  rows             ${ROWS.map(({ id }) => id).join(', ')} (default: all; a prefix will do)
  --engine <name>  ${engineNames.join(', ')} (default: node)
  --kernels <set>  auto, simd or relaxed (default: auto)
  --threads <n>    for every runtime (default: 1)
  --seconds <n>    how long each row is timed (default: 4, or 1 with --tune)
  --save           write the table of all rows to docs/performance.md, and the chart if it is Chromium's default
  --tune           print best times and Plateau's profile instead, in this process
  --alone          with --tune: without onnxruntime-web
  --top <n>        with --tune: how many of the slowest steps to list (default: 12)`;

const FIRST_RESULT_STARTS = 5;

function parseCommandLine() {
  const flag = { type: 'boolean' };
  const text = (fallback) => ({ type: 'string', default: fallback });
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      ...{
        engine: text('node'),
        kernels: text('auto'),
        threads: text('1'),
        seconds: text(),
        top: text('12'),
      },
      ...{ save: flag, tune: flag, alone: flag, help: flag },
    },
  });
  const matching = (prefix) => ROWS.filter(({ id }) => id.startsWith(prefix));
  const numbers = {
    threads: +values.threads,
    seconds: +(values.seconds ?? (values.tune ? 1 : 4)),
    top: +values.top,
  };
  const isValid =
    positionals.every((prefix) => matching(prefix).length) &&
    engineNames.includes(values.engine) &&
    Object.values(numbers).every((number) => number >= 0) &&
    !(values.save && positionals.length);
  if (values.help || !isValid) {
    console.log(USAGE);
    process.exit(values.help ? 0 : 2);
  }
  return { ...values, ...numbers, rows: positionals.length ? positionals.flatMap(matching) : ROWS };
}

/** The least heap that loads the row's model and runs it. */
async function rowHeap(row, file, settings) {
  const { estimateMemory } = await importPlateau();
  const bytes = readFileSync(file);
  const options = loadOptions(row);
  const feeds = stepFeeds(row);
  const { heapBytes } = await estimateMemory(bytes, { ...options, ...settings });
  const loadAndRun = async (runtime) => {
    const session = await runtime.load(bytes, options);
    if (!options.stream) return session.run(feeds[0]);
    const stream = session.stream(options.stream);
    for (const inputs of feeds) stream.step(inputs);
  };
  return leastHeap(heapBytes, loadAndRun, settings);
}

/** LiteRT.js imports a package by name, which a page cannot. */
function bundleLiteRt() {
  const entry = path.join(root, 'tests/node_modules/@litertjs/core/dist/index.js');
  buildSync({
    entryPoints: [entry],
    bundle: true,
    format: 'esm',
    outfile: path.join(root, 'build/bench/litert.js'),
  });
}

async function measureRow(row, { engine, kernels, threads, seconds }) {
  const withLiteRt = Boolean(row.tflite) && engine !== 'node' && kernels !== 'simd';
  const files = { model: await modelFile(row.model) };
  if (withLiteRt) {
    files.tflite = await modelFile(row.tflite);
    bundleLiteRt();
  }
  const job = { id: row.id, kernels, threads, seconds, withLiteRt };
  const measured = await callIn(engine, 'bench/measure.js', job, { files });
  const heapBytes = await rowHeap(row, files.model, { kernels, threads });
  return { row, ...measured, heapBytes, fileBytes: statSync(files.model).size };
}

async function measureFirstResult(row, { engine, kernels, threads }) {
  const files = { model: await modelFile(row.model) };
  const times = { plateau: [], onnxruntime: [] };
  for (let start = 0; start < FIRST_RESULT_STARTS; start++) {
    for (const name of Object.keys(times)) {
      times[name].push(
        await callIn(engine, 'bench/first-result.js', { id: row.id, name, kernels, threads }, { files }),
      );
    }
  }
  return { plateau: median(times.plateau), onnxruntime: median(times.onnxruntime) };
}

function engineVersion(engine) {
  const version = engine === 'node' ? process.version : outputOf(findBrowser(engine), ['--version']);
  return [engine[0].toUpperCase() + engine.slice(1), version.match(/\d+\.\d+/)[0]];
}

function save(results, sentences, { engine, kernels, threads, seconds }) {
  const [name, version] = engineVersion(engine);
  const setting = `${results[0].kernels === 'simd' ? 'SIMD128' : 'relaxed SIMD'}, ${threads} thread${threads > 1 ? 's' : ''}`;
  const machine = `${name} ${version} on ${cpus()[0].model.trim()} (${process.arch}, ${availableParallelism()} cores)`;
  const command = `\`npm run bench -- --engine ${engine} --kernels ${kernels} --threads ${threads} --seconds ${seconds}\``;
  const table = [TABLE_HEAD, ...results.map(tableRow)].join('\n');
  saveSection(`${name}, ${setting}`, [`${command}: ${machine}.`, table, sentences].join('\n\n'));
  if (engine === 'chromium' && kernels === 'auto' && threads === 1)
    saveChart(results, `${machine}, ${setting}`);
}

async function compare(options) {
  const results = [];
  console.log(
    `${engineVersion(options.engine).join(' ')}, kernels ${options.kernels}, threads ${options.threads}`,
  );
  console.log(TABLE_HEAD);
  for (const row of options.rows) {
    try {
      results.push(await measureRow(row, options));
      console.log(tableRow(results.at(-1)));
    } catch (error) {
      console.error(`${row.title}: ${error.message}`);
      process.exitCode = 1;
    }
  }
  const silero = results.find(({ row }) => row.id === 'silero');
  const sentences = summary(results, silero && (await measureFirstResult(silero.row, options)));
  console.log(sentences);
  if (options.save && !process.exitCode) save(results, sentences, options);
}

const options = parseCommandLine();
if (options.tune) for (const row of options.rows) await tune(row, options);
else await compare(options);
// The runtimes' thread pools would keep the process alive.
process.exit();
