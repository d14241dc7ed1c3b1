import { expectMatchesReference, f32, i64, node, random, tensor, typeCode } from '../../support/index.js';

const LENGTH = 20;

/** atan2 of `y` and `x`, as PyTorch's exporters write it. */
const atan2Nodes = [
  node('Div', ['y', 'x'], 'slope'),
  node('Atan', 'slope', 'atan'),
  node('Greater', ['y', 'zero'], 'isAbove'),
  node('Add', ['atan', 'pi'], 'above'),
  node('Sub', ['atan', 'pi'], 'below'),
  node('Where', ['isAbove', 'above', 'below'], 'left'),
  node('Less', ['x', 'zero'], 'isLeft'),
  node('Where', ['isLeft', 'left', 'atan'], 'angle'),
];

function phaseGraph(transform, type = 'float32', turn = Math.PI) {
  return {
    nodes: [
      transform,
      node('Cast', 'spectrum', 'parts', { to: typeCode(type) }),
      node('Gather', ['parts', 'real'], 'x', { axis: -1 }),
      node('Gather', ['parts', 'imaginary'], 'y', { axis: -1 }),
      ...atan2Nodes,
      node('Cast', 'angle', 'phase', { to: typeCode('float32') }),
    ],
    initializers: {
      length: i64(LENGTH),
      real: i64(0),
      imaginary: i64(1),
      zero: tensor(type, 0),
      pi: tensor(type, turn),
    },
    outputs: ['phase'],
  };
}

/** From the definition. The first and last bins of a real signal are real. */
function phasesOf(samples) {
  return Array.from({ length: LENGTH / 2 + 1 }, (_, bin) => {
    const sum = (wave) =>
      samples.reduce((total, sample, at) => total + sample * wave((-2 * Math.PI * bin * at) / LENGTH), 0);
    return Math.atan2(bin % (LENGTH / 2) === 0 ? 0 : sum(Math.sin), sum(Math.cos) + 0);
  });
}

const rng = random(21);
// Its first and last bins are both negative.
const samples = [...rng.f32([LENGTH]).data].map((noise, at) => Math.fround(noise - (at % 2 ? 0 : 4)));
const STFT = node('STFT', ['signal', 'length', '', 'length'], 'spectrum');
const DFT = node('DFT', 'signal', 'spectrum', { onesided: 1 });

describe.each([
  ['STFT', STFT, [1, 1, LENGTH / 2 + 1], 'float32', 1e-6],
  ['STFT', STFT, [1, 1, LENGTH / 2 + 1], 'float16', 1e-3],
  ['DFT', DFT, [1, LENGTH / 2 + 1], 'float64', 1e-6],
])("the phase of %s is PyTorch's", (_, transform, dims, type, ofRange) => {
  const expectPhases = (signal, phases) =>
    expectMatchesReference(
      phaseGraph(transform, type),
      { signal: f32(signal, [1, LENGTH, 1]) },
      { expected: { phase: f32(phases, dims) }, ofRange },
    );

  test(`pi on the negative real axis, in ${type}`, async () => {
    const phases = phasesOf(samples);
    expect([phases[0], phases.at(-1)]).toEqual([Math.PI, Math.PI]);
    await expectPhases(samples, phases);
  });

  test(`0 for silence, in ${type}`, () => expectPhases(Array(LENGTH).fill(0), Array(LENGTH / 2 + 1).fill(0)));
});

test('another constant than pi keeps its meaning', async () => {
  const turn = 3;
  const shifted = (phase, bin) => {
    if (bin % (LENGTH / 2) === 0) return -turn;
    return Math.abs(phase) > Math.PI / 2 ? phase + Math.sign(phase) * (turn - Math.PI) : phase;
  };
  await expectMatchesReference(
    phaseGraph(DFT, 'float32', turn),
    { signal: f32(samples, [1, LENGTH, 1]) },
    { expected: { phase: f32(phasesOf(samples).map(shifted), [1, LENGTH / 2 + 1]) }, ofRange: 1e-6 },
  );
});

test('the formula keeps its literal meaning on other values', async () => {
  const { angle } = await expectMatchesReference(
    { nodes: atan2Nodes, initializers: { zero: f32(0), pi: f32(Math.PI) }, outputs: ['angle'] },
    { y: f32([0, 0, 1, -1]), x: f32([-1, 0, -1, -1]) },
  );
  expect([...angle.data.subarray(0, 2)]).toEqual([Math.fround(-Math.PI), NaN]);
});
