// Turns measurements into Markdown and a chart, and keeps docs/performance.md up to date.
import { readFileSync, writeFileSync } from 'node:fs';

const PAGE = new URL('../docs/performance.md', import.meta.url);
const CHART = new URL('../docs/performance.svg', import.meta.url);

const figure = (value) => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));
const mebibytes = (bytes) => (bytes / 2 ** 20).toFixed(1);
const speedUp = ({ times }) => times.onnxruntime.ratio;
const tableLine = (cells) => `| ${cells.join(' | ')} |`;

export const formatTime = (milliseconds) =>
  milliseconds < 1 ? `${figure(1000 * milliseconds)} µs` : `${figure(milliseconds)} ms`;

const COLUMNS = [
  'work',
  'Plateau',
  'onnxruntime-web',
  'ratio',
  'GFLOP/s',
  'heap, MiB',
  'its heap, MiB',
  'file, MiB',
];
export const TABLE_HEAD = `${tableLine(COLUMNS)}\n${tableLine(COLUMNS.map((_, index) => (index ? '--:' : '---')))}`;

export function tableRow(result) {
  const { row, times, heapBytes, peerHeapBytes, fileBytes } = result;
  return tableLine([
    row.title,
    formatTime(times.plateau.median),
    formatTime(times.onnxruntime.median),
    `${speedUp(result).toFixed(2)}x`,
    row.gflop ? figure((1000 * row.gflop) / times.plateau.median) : '',
    ...[heapBytes, peerHeapBytes, fileBytes].map(mebibytes),
  ]);
}

/** The sentences that follow a table. */
export function summary(results, firstResult) {
  const counted = results.filter(({ row }) => !row.outsideMean).map(speedUp);
  const mean = counted.reduce((product, ratio) => product * ratio, 1) ** (1 / counted.length);
  const against = (ours, theirs, ratio = theirs / ours) =>
    `Plateau ${formatTime(ours)} against ${formatTime(theirs)} (${ratio.toFixed(2)}x).`;
  return [
    counted.length > 1 && `Geometric mean of the first ${counted.length} ratios: **${mean.toFixed(2)}x**.`,
    firstResult &&
      `From import to Silero's first result: ${against(firstResult.plateau, firstResult.onnxruntime)}`,
    results[0]?.times.oneThread &&
      `Against Plateau on one thread, in the same run: ${results
        .filter(({ row }) => !row.outsideMean)
        .map(({ row, times }) => `${row.id} ${times.oneThread.ratio.toFixed(2)}x`)
        .join(', ')}.`,
    ...results.map(
      ({ row, times }) =>
        times.litert &&
        `LiteRT.js on ${row.title}: ${against(times.plateau.median, times.litert.median, times.litert.ratio)}`,
    ),
  ]
    .filter(Boolean)
    .map((sentence) => `- ${sentence}`)
    .join('\n');
}

/** One bar per row: how many times faster than onnxruntime-web. */
export function chart(results, caption) {
  const [left, span, top, pitch] = [240, 420, 56, 28];
  const shown = results.filter(({ row }) => !row.outsideMean);
  const x = (ratio) => Math.round((span * ratio) / Math.max(1, ...shown.map(speedUp)));
  const bottom = top + pitch * shown.length;
  const bars = shown.map((result, index) => {
    const y = top + pitch * index;
    const ratio = speedUp(result);
    return `<text x="${left - 10}" y="${y + 14}" text-anchor="end">${result.row.title}</text>
<rect x="${left}" y="${y}" width="${x(ratio)}" height="18" rx="2" fill="#2f6fb5"/>
<text x="${left + Math.max(x(ratio), x(1)) + 6}" y="${y + 14}">${ratio.toFixed(1)}x</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 ${bottom + 28}" font-family="sans-serif" font-size="13" fill="#1f2328" role="img">
<title>Plateau's speed as a multiple of onnxruntime-web's</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="24" font-size="15" font-weight="bold">Plateau's speed as a multiple of onnxruntime-web's</text>
<text x="16" y="42" fill="#59636e">${caption}</text>
${bars.join('\n')}
<path d="M${left + x(1)} ${top - 4}V${bottom}" stroke="#1f2328" stroke-dasharray="3 3"/>
<text x="${left + x(1)}" y="${bottom + 16}" text-anchor="middle" fill="#59636e">onnxruntime-web</text>
</svg>
`;
}

/** Replaces the page's section with this heading, or adds it at the end. */
export function saveSection(heading, body) {
  const sections = readFileSync(PAGE, 'utf8')
    .trimEnd()
    .split(/\n\n(?=## )/);
  const index = sections.findIndex((section) => section.startsWith(`## ${heading}\n`));
  sections[index < 0 ? sections.length : index] = `## ${heading}\n\n${body}`;
  writeFileSync(PAGE, `${sections.join('\n\n')}\n`);
}

export const saveChart = (results, caption) => writeFileSync(CHART, chart(results, caption));
