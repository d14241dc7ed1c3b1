// Time against heap: large inputs in heaps from the least up to the full one, timed in turn in this process.
import { readFileSync } from 'node:fs';
import { modelPath } from '../tests/models/catalog.js';
import { bertFeeds, imageFeeds } from '../tests/models/feeds.js';
import { unet, upscaler } from '../tests/models/networks.js';
import { piperParagraph } from '../tests/models/speech.js';
import { expectOutputsClose } from '../tests/support/compare.js';
import { importPlateau } from '../tests/support/runtimes.js';
import { mapValues } from '../tests/support/tensors.js';
import { formatRatio, formatTime, mebibytes, table, tableLine } from './format.js';
import { describeMachine } from './machine.js';
import { timeInTurn } from './timing.js';

const MIB = 2 ** 20;
const file = async (name) => readFileSync(await modelPath(name));

/** `budget` is the heap that a row is meant to fit. The chart shows the rows that have a `label`. */
const WORK = [
  {
    title: 'A residual upscaler, 8 convolutions of 32 channels, 2x, on 768x768',
    make: () => ({ model: upscaler(), feeds: imageFeeds('x', [1, 3, 768, 768]) }),
    budget: () => 48 * MIB,
  },
  {
    title: 'A U-Net of 5 scales and 32 to 512 channels, on 512x512',
    make: () => ({ model: unet(32, 4), feeds: imageFeeds('x', [1, 3, 512, 512]) }),
    budget: ({ heapBytes, runBytes }) => heapBytes - 0.75 * runBytes,
  },
  {
    title: 'MiniLM float32, 32 texts of 256 tokens',
    label: 'MiniLM, 32 texts',
    make: async () => ({ model: await file('minilm.onnx'), feeds: bertFeeds(32, 256) }),
    budget: () => 112 * MIB,
  },
  {
    title: 'Piper medium, 399 phoneme ids, 14 s of speech',
    label: 'Piper, 14 s',
    make: async () => ({
      model: await file('piper.onnx'),
      ...piperParagraph(JSON.parse(await file('piper.json'))),
    }),
    budget: () => 100 * MIB,
  },
];

const COLUMNS = ['work', 'weights', 'full heap', 'a budget', 'least heap'];

function cells({ title, weightBytes, budgetBytes, points }) {
  const cell = ({ heapBytes, ratio }) => `${mebibytes(heapBytes)} (${formatRatio(ratio)})`;
  const [full] = points;
  return [
    title,
    mebibytes(weightBytes),
    `${mebibytes(full.heapBytes)} (${formatTime(full.milliseconds)})`,
    cell(points.find(({ heapBytes }) => heapBytes === budgetBytes)),
    cell(points.at(-1)),
  ];
}

export const budgetTable = ({ rows, machine }) => `${table(COLUMNS, rows.map(cells))}\n\n${machine}.`;

async function measureWork({ title, label, make, budget }, { seconds, kernels }) {
  const { estimateMemory, loadSession } = await importPlateau();
  const { model, feeds, maxShapes = mapValues(feeds, ({ dims }) => dims) } = await make();
  const estimate = await estimateMemory(model, { maxShapes, kernels });
  const { heapBytes: full, minHeapBytes: least, weightBytes } = estimate;
  const budgetBytes = Math.floor(budget(estimate));
  const between = label ? [Math.floor((least + full) / 2)] : [];
  const heaps = [full, budgetBytes, ...between, least].sort((a, b) => b - a);
  const sessions = [];
  for (const heapBytes of heaps) sessions.push(await loadSession(model, { heapBytes, kernels }));
  const expected = sessions[0].run(feeds);
  for (const session of sessions.slice(1))
    expectOutputsClose(session.run(feeds), expected, { ofRange: 1e-5 });
  const contenders = sessions.map((session) => ({ isSynchronous: true, run: () => session.run(feeds) }));
  const times = await timeInTurn({ ...contenders }, { seconds });
  for (const session of sessions) session.dispose();
  const points = heaps.map((heapBytes, at) => ({
    heapBytes,
    milliseconds: times[at].median,
    ratio: times[at].ratio,
  }));
  return { title, label, weightBytes, budgetBytes, points };
}

/** Prints each row as it is measured. */
export async function measureBudgets(options) {
  console.log(table(COLUMNS));
  const rows = [];
  for (const work of WORK) {
    rows.push(await measureWork(work, options));
    console.log(tableLine(cells(rows.at(-1))));
  }
  return { rows, machine: describeMachine('node') };
}
