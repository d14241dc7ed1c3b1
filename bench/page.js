// Keeps the latest figures in results.json, and writes the docs' tables and charts from them.
import { readFileSync, writeFileSync } from 'node:fs';
import { budgetChart } from './budget-chart.js';
import { budgetTable } from './budgets.js';
import { chart } from './chart.js';
import { formatRatio, formatTime, table } from './format.js';
import { HEAP_COLUMNS, heapCells } from './heaps.js';
import { cacheTable } from './language/caches.js';
import { languageSpeedTable } from './language/speed.js';
import { peakTable } from './peak.js';
import { geometricMean, ROWS } from './rows.js';

const RESULTS = new URL('results.json', import.meta.url);
const PAGE = new URL('../docs/performance.md', import.meta.url);
const CHART = new URL('../docs/performance.svg', import.meta.url);
const MEMORY_PAGE = new URL('../docs/memory.md', import.meta.url);
const BUDGET_CHART = new URL('../docs/budgets.svg', import.meta.url);

const ratioAndTime = (figures) =>
  figures && `${formatRatio(figures.onnxruntime)} (${formatTime(figures.milliseconds)})`;

function ratioTable(speed) {
  const line = (title, cell) => [title, ...Object.values(speed).map((column) => cell(column) ?? '')];
  const rowLine = ({ id, title }) => line(title, ({ rows }) => ratioAndTime(rows[id]));
  const optional = (ratio) => ratio && formatRatio(ratio);
  const realTimeLine = ({ id, title }) =>
    line(`${title}, against real time`, ({ rows }) => optional(rows[id]?.realTime));
  const measured = ROWS.filter(({ id }) => Object.values(speed).some(({ rows }) => rows[id]));
  return table(
    ['work', ...Object.keys(speed)],
    [
      ...measured.filter((row) => !row.outsideMean).map(rowLine),
      line('**Geometric mean of the rows above**', ({ rows }) => `**${formatRatio(geometricMean(rows))}**`),
      ...measured.filter((row) => row.outsideMean).map(rowLine),
      line("From import to Silero's first result", ({ firstResult }) => ratioAndTime(firstResult)),
      ...measured.filter((row) => row.speechSeconds).map(realTimeLine),
      line('MobileNetV2, against LiteRT.js', ({ rows }) => optional(rows.mobilenet.litert)),
      line('The mean, against Plateau on one thread', ({ rows }) =>
        optional(geometricMean(rows, 'oneThread')),
      ),
    ],
  );
}

const sources = (speed) =>
  Object.entries(speed)
    .map(
      ([heading, { options, machine, peer }]) =>
        `- **${heading}**: \`npm run bench -- ${options}\`; ${machine}; onnxruntime-web ${peer}.`,
    )
    .join('\n');

function heapTable(heaps) {
  const measured = ROWS.filter(({ id }) => heaps[id]);
  return table(
    HEAP_COLUMNS,
    measured.map((row) => heapCells(row, heaps[row.id])),
  );
}

/** Replaces what lies between `<!-- name -->` and `<!-- end -->`. */
const fill = (page, name, text) =>
  page.replace(new RegExp(`(?<=<!-- ${name} -->\n).*?(?=<!-- end -->)`, 's'), () => `${text}\n`);

const rounded = (_, value) =>
  typeof value === 'number' && !Number.isInteger(value) ? +value.toPrecision(6) : value;

/** Takes one `column` of the ratios, the `heaps`, the `budgets`, the `language` model's speed or its `caches`. The other figures stay as they are. */
export function save({ column, ...parts }) {
  const results = { ...JSON.parse(readFileSync(RESULTS, 'utf8')), ...parts };
  if (column) {
    const { heading, ...figures } = column;
    results.speed[heading] = figures;
  }
  writeFileSync(RESULTS, `${JSON.stringify(results, rounded, 2)}\n`);

  let page = readFileSync(PAGE, 'utf8');
  page = fill(page, 'ratios', `${ratioTable(results.speed)}\n\n${sources(results.speed)}`);
  page = fill(page, 'peak', peakTable(results.speed));
  page = fill(page, 'heaps', heapTable(results.heaps));
  if (results.language) page = fill(page, 'language', languageSpeedTable(results.language));
  if (results.caches) page = fill(page, 'caches', cacheTable(results.caches));
  writeFileSync(PAGE, page);
  writeFileSync(CHART, chart(results.speed.Chromium));
  writeFileSync(
    MEMORY_PAGE,
    fill(readFileSync(MEMORY_PAGE, 'utf8'), 'budgets', budgetTable(results.budgets)),
  );
  writeFileSync(BUDGET_CHART, budgetChart(results.budgets));
}
