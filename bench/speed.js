// Times rows against onnxruntime-web in one engine. The result is one column of the page's table of ratios.
import { cpSync, rmSync } from 'node:fs';
import path from 'node:path';
import { buildSync } from 'esbuild';
import { root } from '../scripts/lib/system.mjs';
import { callIn } from '../tests/support/engines.js';
import { modelFile, rowFiles } from './files.js';
import { figure, formatRatio, formatShare, formatTime, table, tableLine } from './format.js';
import { describeEngine, describeMachine, versionOf } from './machine.js';
import { multiplyAddsOf } from './multiply-adds.js';
import { gflops, shareOfPeak } from './peak.js';
import { geometricMean } from './rows.js';
import { median } from './timing.js';

const FIRST_RESULT_STARTS = 3;

/** LiteRT.js imports a package by name, which a page cannot. */
function bundleLiteRt() {
  buildSync({
    entryPoints: [path.join(root, 'tests/node_modules/@litertjs/core/dist/index.js')],
    bundle: true,
    format: 'esm',
    outfile: path.join(root, 'build/bench/litert.js'),
  });
}

/** A browser can only reach files inside the project. */
function copyOtherBuild(folder) {
  const copy = path.join(root, 'build/bench/other');
  rmSync(copy, { recursive: true, force: true });
  cpSync(folder, copy, { recursive: true });
}

async function measureRow(row, { engine, kernels, threads, seconds, against }) {
  const withLiteRt = Boolean(row.tflite) && engine !== 'node' && kernels !== 'simd';
  const files = { ...(await rowFiles(row)), peak: await modelFile('peak') };
  if (withLiteRt) {
    files.tflite = await modelFile(row.tflite);
    bundleLiteRt();
  }
  const job = { id: row.id, kernels, threads, seconds, withLiteRt, withOtherBuild: Boolean(against) };
  if (row.checkedOn) {
    const model = await modelFile(row.checkedOn);
    await callIn(engine, 'bench/measure.js', { ...job, onlyChecks: true }, { files: { ...files, model } });
  }
  const multiplyAdds = await multiplyAddsOf(row);
  const measured = await callIn(engine, 'bench/measure.js', job, { files });
  return { ...measured, figures: { ...measured.figures, multiplyAdds } };
}

async function measureFirstResult(row, { engine, kernels, threads }) {
  const files = { model: await modelFile(row.model) };
  const times = { plateau: [], onnxruntime: [] };
  for (let start = 0; start < FIRST_RESULT_STARTS; start++) {
    for (const name of Object.keys(times)) {
      const job = { id: row.id, name, kernels, threads };
      times[name].push(await callIn(engine, 'bench/first-result.js', job, { files }));
    }
  }
  const milliseconds = median(times.plateau);
  return { milliseconds, onnxruntime: median(times.onnxruntime) / milliseconds };
}

const OTHER_CONTENDERS = {
  litert: 'LiteRT.js',
  oneThread: 'one thread',
  otherBuild: 'the other build',
  realTime: 'real time',
};

const printedLine = (title, { milliseconds, multiplyAdds, ...ratios }) =>
  tableLine([
    title,
    formatTime(milliseconds),
    multiplyAdds ? figure(gflops(multiplyAdds, milliseconds)) : '',
    multiplyAdds && ratios.peak ? formatShare(shareOfPeak(multiplyAdds, ratios.peak)) : '',
    formatRatio(ratios.onnxruntime),
    Object.entries(OTHER_CONTENDERS)
      .flatMap(([name, label]) => (ratios[name] ? `${formatRatio(ratios[name])} ${label}` : []))
      .join(', '),
  ]);

/** Prints each row as it is measured. A row's figures are Plateau's time, and its speed over each contender's. */
export async function measureSpeed(options) {
  const { engine, kernels, threads, seconds, against } = options;
  if (against) copyOtherBuild(against);
  console.log(`${describeEngine(engine)}, kernels ${kernels}, threads ${threads}`);
  console.log(
    table(['work', 'Plateau', 'GFLOP/s', "of the tile's peak", 'against onnxruntime-web', 'against others']),
  );
  const rows = {};
  let kernelSet;
  for (const row of options.rows) {
    try {
      ({ kernels: kernelSet, figures: rows[row.id] } = await measureRow(row, options));
      console.log(printedLine(row.title, rows[row.id]));
    } catch (error) {
      console.error(`${row.title}: ${error.message}`);
      process.exitCode = 1;
    }
  }
  const silero = options.rows.find(({ id }) => id === 'silero');
  const firstResult = rows.silero && (await measureFirstResult(silero, options));
  if (firstResult) console.log(printedLine("From import to Silero's first result", firstResult));
  const mean = geometricMean(rows);
  if (mean) console.log(`Geometric mean: ${formatRatio(mean)}`);

  const engineName = describeEngine(engine).split(' ')[0];
  return {
    heading: [engineName, kernelSet === 'simd' && 'SIMD128', threads > 1 && `${threads} threads`]
      .filter(Boolean)
      .join(', '),
    options: `--engine ${engine} --kernels ${kernels} --threads ${threads} --seconds ${seconds}`,
    machine: describeMachine(engine),
    peer: versionOf('onnxruntime-web'),
    rows,
    firstResult,
  };
}
