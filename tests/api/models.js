// Small models for the tests of the API, and the measures that they share.
import { bool, f32, i64, model, node, random, tensor } from '../support/index.js';

export const MIB = 2 ** 20;

export const addOne = model({
  nodes: [node('Add', ['x', 'one'], 'y')],
  inputs: { x: ['float32', ['n']] },
  outputs: { y: ['float32', ['n']] },
  initializers: { one: f32(1) },
});

export const identity = (type) =>
  model({ nodes: [node('Identity', 'x', 'y')], inputs: { x: type }, outputs: { y: type } });

/** Two inputs that must agree, and two outputs. */
export const sumAndProduct = model({
  nodes: [node('Add', ['a', 'b'], 'sum'), node('Mul', ['a', 'b'], 'product')],
  inputs: { a: ['float32', ['n', 2]], b: ['float32', ['n', 2]] },
  outputs: { sum: ['float32', ['n', 2]], product: ['float32', ['n', 2]] },
  metadata: { author: 'Plateau ✓' },
});

/** Fails in its second step for an index past 2. */
export const lookup = model({
  nodes: [node('Abs', 'index', 'positive'), node('Gather', ['table', 'positive'], 'y', {}, { name: 'pick' })],
  inputs: { index: ['int64', ['n']] },
  outputs: { y: 'float32' },
  initializers: { table: f32([10, 20, 30]) },
});

/** Its weights reach a run folded (batch norm), transposed and packed. */
export function convNet(seed, { channels = 8, prefix = '' } = {}) {
  const rng = random(seed);
  const positive = () => rng.tensor('float32', [channels], { min: 0.5, max: 2 });
  const weights = {
    kernel: rng.f32([channels, 3, 3, 3]),
    scale: positive(),
    shift: rng.f32([channels]),
    mean: rng.f32([channels]),
    variance: positive(),
    dense: rng.f32([5, channels]),
    bias: rng.f32([5]),
  };
  const named = (...names) => names.map((name) => prefix + name);
  const description = {
    nodes: [
      node('Conv', ['image', ...named('kernel')], 'convolved', { pads: [1, 1, 1, 1] }),
      node('BatchNormalization', ['convolved', ...named('scale', 'shift', 'mean', 'variance')], 'normal'),
      node('Relu', 'normal', 'active'),
      node('GlobalAveragePool', 'active', 'pooled'),
      node('Flatten', 'pooled', 'features'),
      node('Transpose', named('dense'), 'columns'),
      node('MatMul', ['features', 'columns'], 'product'),
      node('Add', ['product', ...named('bias')], 'scores'),
    ],
    inputs: { image: ['float32', ['batch', 3, 'height', 'width']] },
    outputs: { scores: ['float32', ['batch', 5]] },
    initializers: Object.fromEntries(Object.entries(weights).map(([name, value]) => [prefix + name, value])),
  };
  return { weights, description, bytes: model(description) };
}

export const image = (height, width, batch = 1) => ({
  image: f32((at) => ((at * 7) % 11) / 5 - 1, [batch, 3, height, width]),
});

/** y = x + trips, one trip at a time. */
export const counter = model({
  nodes: [
    node('Loop', ['trips', '', 'x'], 'y', {
      body: {
        nodes: [node('Add', ['value', 'one'], 'next'), node('Identity', 'going', 'more')],
        inputs: { trip: ['int64', []], going: ['bool', []], value: 'float32' },
        outputs: { more: ['bool', []], next: 'float32' },
      },
    }),
  ],
  inputs: { trips: ['int64', []], x: ['float32', ['n']] },
  outputs: { y: 'float32' },
  initializers: { one: f32(1) },
});

/** Feeds on which `counter` takes minutes, for a run that is sure to be in progress. */
export const endless = () => ({ trips: i64(1e12), x: f32(0, [1000]) });
export const ENDLESS_OPTIONS = { maxLoopTrips: Infinity };

/** State of a fixed size. A step fails, after the new state has been computed, for an index past 1. */
export const runningSum = model({
  nodes: [node('Add', ['sum', 'x'], 'next'), node('Gather', ['next', 'index'], 'picked')],
  inputs: { sum: ['float32', [2]], x: ['float32', [2]], index: ['int64', []] },
  outputs: { next: ['float32', [2]], picked: ['float32', []] },
});
export const SUM_STREAM = { state: { sum: 'next' } };
export const sumStep = (x, index = 0) => ({ x: f32(x), index: i64(index) });

/** State that grows along its middle axis, as a key-value cache does. */
export const history = model({
  nodes: [
    node('Concat', ['past', 'x'], 'present', { axis: 1 }),
    node('ReduceSum', 'present', 'total', { keepdims: 0 }),
  ],
  inputs: { past: ['float32', [2, 'past', 2]], x: ['float32', [2, 'new', 2]] },
  outputs: { present: ['float32', [2, 'all', 2]], total: ['float32', []] },
});
export const HISTORY_STREAM = { state: { past: 'present' }, maxShapes: { past: [2, 3, 2] } };

/** A Loop whose carried value grows, holding an If that holds a Scan. Each uses values of the graphs above it. */
export const nested = model({
  nodes: [
    node('Neg', 'x', 'negated'),
    node('Loop', ['trips', '', 'x'], ['grown', 'sums'], {
      body: {
        nodes: [
          node('Less', ['trip', 'turn'], 'isEarly'),
          node('If', 'isEarly', 'piece', {
            then_branch: {
              nodes: [node('Gather', ['negated', 'index'], 'picked')],
              outputs: { picked: 'float32' },
            },
            else_branch: {
              nodes: [
                node('Scan', ['zero', 'x'], ['total', 'partial'], {
                  num_scan_inputs: 1,
                  body: {
                    nodes: [node('Add', ['sum', 'item'], 'added'), node('Mul', ['added', 'half'], 'halved')],
                    inputs: { sum: ['float32', []], item: ['float32', []] },
                    outputs: { added: ['float32', []], halved: ['float32', []] },
                  },
                }),
              ],
              outputs: { partial: 'float32' },
            },
          }),
          node('Concat', ['carried', 'piece'], 'longer', { axis: 0 }),
          node('ReduceSum', 'longer', 'all', { keepdims: 0 }),
          node('Identity', 'going', 'more'),
        ],
        inputs: { trip: ['int64', []], going: ['bool', []], carried: ['float32', [null]] },
        outputs: { more: ['bool', []], longer: ['float32', [null]], all: ['float32', []] },
      },
    }),
  ],
  inputs: { trips: ['int64', []], x: ['float32', ['n']], index: ['int64', ['k']] },
  outputs: { grown: 'float32', sums: 'float32' },
  initializers: { turn: i64(2), zero: f32(0), half: f32(0.5) },
});
export const nestedFeeds = (trips, index = [0, 2]) => ({
  trips: i64(trips),
  x: f32([1, 2, 3]),
  index: i64(index),
});

/** Its second output is the word of the step before. */
export const echo = model({
  nodes: [node('Identity', 'word', 'remembered'), node('Identity', 'last', 'previous')],
  inputs: { word: ['string', [1]], last: ['string', [1]] },
  outputs: { remembered: ['string', [1]], previous: ['string', [1]] },
});
export const word = (text) => ({ word: tensor('string', [text]) });

export const nonZero = model({
  nodes: [node('NonZero', 'mask', 'where', {}, { name: 'find' })],
  inputs: { mask: ['bool', ['n']] },
  outputs: { where: 'int64' },
});
export const mask = (values) => ({ mask: bool(values) });
