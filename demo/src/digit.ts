import { loadSession, Tensor } from 'plateau-onnx';
import { barItem, byId, coalesced, Status } from './dom.js';
import { Pad, SIDE, type Stroke } from './pad.js';
import { randomInteger, Workload } from './workload.js';

const LARGEST_BATCH = 16;
// Small, so that kept outputs fill it within one soak.
const HEADROOM_BYTES = 384 << 10;

const curve = (count: number, at: (turn: number) => [number, number]): Stroke =>
  Array.from({ length: count + 1 }, (_, index) => at((2 * Math.PI * index) / count));

/** For those who cannot draw: an 8, a 4, a 0 and a 7. */
const EXAMPLES: Stroke[][] = [
  [curve(48, (turn) => [140 - 48 * Math.sin(2 * turn), 140 - 95 * Math.cos(turn)])],
  [
    [
      [105, 50],
      [80, 155],
      [205, 150],
    ],
    [
      [180, 55],
      [165, 235],
    ],
  ],
  [curve(32, (turn) => [140 - 58 * Math.sin(turn), 140 - 92 * Math.cos(turn)])],
  [
    [
      [75, 62],
      [200, 55],
      [125, 232],
    ],
  ],
];

function randomImages(): { image: Tensor } {
  const batch = randomInteger(1, LARGEST_BATCH);
  const pixels = new Float32Array(batch * SIDE * SIDE).map(Math.random);
  return { image: new Tensor('float32', pixels, [batch, 1, SIDE, SIDE]) };
}

function showProbabilities(probabilities: number[]): void {
  const items = probabilities.map((share, digit) =>
    barItem(String(digit), share, `${Math.round(100 * share)}%`),
  );
  byId('probabilities').replaceChildren(...items);
}

export async function startDigit(offer: (workload: Workload) => void): Promise<void> {
  const status = new Status('digit-status');
  let workload: Workload | undefined;

  async function classify(): Promise<void> {
    if (!workload) return;
    if (pad.isEmpty) {
      showProbabilities(Array(10).fill(0));
      return status.say('A 173 KB network reads it as you draw.');
    }
    const outputs = await workload.run({ image: pad.toTensor() });
    const probabilities = [...(outputs.probabilities.data as Float32Array)];
    showProbabilities(probabilities);
    status.say(`That looks like the digit ${probabilities.indexOf(Math.max(...probabilities))}.`);
  }

  const update = coalesced(classify, (error) => status.fail(error));
  const pad = new Pad(byId('pad'), update);
  let shown = 0;
  byId('clear').onclick = () => pad.show([]);
  byId('example').onclick = () => pad.show(EXAMPLES[shown++ % EXAMPLES.length]);

  showProbabilities(Array(10).fill(0));
  status.say('Loading the model...');
  try {
    const maxShapes = { image: [LARGEST_BATCH, 1, SIDE, SIDE] };
    const session = await loadSession(new URL('digits.onnx', import.meta.url), {
      maxShapes,
      headroomBytes: HEADROOM_BYTES,
    });
    offer((workload = new Workload('the digit model', session, randomImages)));
    update();
  } catch (error) {
    status.fail(error);
  }
}
