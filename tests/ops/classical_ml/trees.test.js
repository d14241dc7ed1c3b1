import { estimateMemory, loadSession } from 'plateau-onnx';
import { expectNodeFails, f32, floats, model, node, random, tensor } from '../../support/index.js';
import { expectMl } from './expect-ml.js';

const rng = random(1);

const weights = (count, range) => rng.f32([count], range).data;

const classifies = { outputs: 2 };

const FEATURES = 5;

const MODES = ['LEQ', 'LT', 'GTE', 'GT', 'EQ', 'NEQ'].map((name) => `BRANCH_${name}`);

// Small integers, so that features often equal thresholds.
const rows = (type = 'float32') =>
  tensor(type, () => (type.startsWith('float') && rng.bool(0.1) ? NaN : rng.int(-2, 2)), [40, FEATURES]);

/** The attributes of random trees whose leaves vote for each of `targets`. */
function forest(prefix, targets, range, trees = 11, modes = MODES) {
  const lists = {};
  const append = (fields) =>
    Object.entries(fields).forEach(([name, value]) => (lists[name] ??= []).push(value));
  for (let tree = 0; tree < trees; tree++) {
    for (let id = 0, count = 1; id < count; id++) {
      const isLeaf = count > 12 || rng.bool(0.2);
      append({
        nodes_treeids: tree,
        nodes_nodeids: id,
        nodes_modes: isLeaf ? 'LEAF' : rng.pick(modes),
        nodes_featureids: rng.int(0, FEATURES - 1),
        nodes_values: rng.int(-2, 2),
        nodes_truenodeids: isLeaf ? 0 : count++,
        nodes_falsenodeids: isLeaf ? 0 : count++,
        nodes_missing_value_tracks_true: rng.int(0, 1),
      });
      for (const target of isLeaf ? targets : []) {
        append({
          [`${prefix}_treeids`]: tree,
          [`${prefix}_nodeids`]: id,
          [`${prefix}_ids`]: target,
          [`${prefix}_weights`]: rng.float(...range),
        });
      }
    }
  }
  return { ...lists, nodes_values: floats(lists.nodes_values) };
}

test.each(['SUM', 'AVERAGE', 'MIN', 'MAX'])('a regressor takes the %s', async (aggregate) => {
  for (const [targets, type] of [
    [[0], 'float32'],
    [[0, 1, 2], 'float32'],
    [[0, 1], 'float64'],
  ]) {
    const trees = {
      ...forest('target', targets, [-1, 1]),
      n_targets: targets.length,
      aggregate_function: aggregate,
      base_values: weights(targets.length),
    };
    await expectMl('TreeEnsembleRegressor', [rows(type)], trees);
  }
});

// Such forests have a faster walk.
describe('a forest that only asks which side of a threshold a feature is on', () => {
  const sides = MODES.slice(0, 4);
  const edges = [0, -0, 1, -1, 2 ** -149, -(2 ** -149), 1 + 2 ** -23, Infinity, -Infinity, NaN];

  test.each([...sides.map((mode) => [[mode]]), [sides]])('%j', async (modes) => {
    for (const trees of [1, 8, 19]) {
      const attributes = { ...forest('target', [0, 1], [-1, 1], trees, modes), n_targets: 2 };
      for (const input of [rows(), rows('float64'), f32(() => rng.pick(edges), [60, FEATURES])])
        await expectMl('TreeEnsembleRegressor', [input], attributes);
    }
  });

  test('with thresholds that are infinite', async () => {
    const attributes = { ...forest('target', [0], [-1, 1], 11, sides), n_targets: 1 };
    const values = attributes.nodes_modes.map(() => rng.pick([Infinity, -Infinity, 0]));
    await expectMl('TreeEnsembleRegressor', [f32(() => rng.pick(edges), [60, FEATURES])], {
      ...attributes,
      nodes_values: floats(values),
    });
  });
});

test.each(['NONE', 'SOFTMAX', 'LOGISTIC', 'SOFTMAX_ZERO'])(
  'a classifier of three classes with %s',
  async (transform) => {
    const trees = { ...forest('class', [0, 1, 2], [-1, 1]), post_transform: transform };
    await expectMl(
      'TreeEnsembleClassifier',
      [rows()],
      { ...trees, classlabels_strings: ['a', 'b', 'c'] },
      classifies,
    );
    await expectMl(
      'TreeEnsembleClassifier',
      [rows('int64')],
      { ...trees, classlabels_int64s: [7, 8, 9], base_values: weights(3) },
      classifies,
    );
  },
);

test.each([
  ['probabilities', [0, 1 / 11], {}],
  ['margins', [-1, 1], {}],
  ['logits', [-1, 1], { post_transform: 'LOGISTIC', base_values: [0.25] }],
])('a binary classifier of %s', (_, range, more) =>
  expectMl(
    'TreeEnsembleClassifier',
    [rows()],
    { ...forest('class', [0], range), classlabels_int64s: [3, 5], ...more },
    classifies,
  ),
);

const stump = {
  n_targets: 1,
  nodes_treeids: [0, 0, 0],
  nodes_nodeids: [0, 1, 2],
  nodes_modes: ['BRANCH_LEQ', 'LEAF', 'LEAF'],
  nodes_featureids: [0, 0, 0],
  nodes_values: floats([0, 0, 0]),
  nodes_truenodeids: [1, 0, 0],
  nodes_falsenodeids: [2, 0, 0],
  target_treeids: [0, 0],
  target_nodeids: [1, 2],
  target_ids: [0, 0],
  target_weights: [0.025, 0.8413447],
};

test('PROBIT is the inverse of the normal distribution', () =>
  expectMl(
    'TreeEnsembleRegressor',
    [f32([-1, 1], [2, 1])],
    { ...stump, post_transform: 'PROBIT' },
    { expected: [f32([-1.959964, 1], [2, 1])] },
  ));

test.each([
  [{ nodes_falsenodeids: [0, 0, 0] }, /cycle/],
  [{ nodes_modes: ['BRANCH_LEQ', 'BRANCH_LT', 'LEAF'] }, /cycle/],
  [{ nodes_truenodeids: [9, 0, 0] }, /no node 9/],
  [{ nodes_nodeids: [0, 1, 1] }, /repeats/],
  [{ nodes_featureids: [-1, 0, 0] }, /feature -1/],
  [{ nodes_featureids: [0] }, /nodes_featureids/],
  [{ target_ids: [0, 1] }, /target 1/],
  [{ base_values: [0.5, 0.5] }, /base_values/],
])('a malformed tree is refused: %j', (fault, message) =>
  expectNodeFails(
    'ai.onnx.ml.TreeEnsembleRegressor',
    [f32([1], [1, 1])],
    { ...stump, ...fault },
    'INVALID_MODEL',
    message,
  ),
);

test('too few features are refused', () =>
  expectNodeFails(
    'ai.onnx.ml.TreeEnsembleRegressor',
    [f32([1], [1, 1])],
    { ...stump, nodes_featureids: [3, 0, 0] },
    'INVALID_INPUT',
    /4 features/,
  ));

describe('lists that are long enough to stay in the file', () => {
  const regressor = (trees) => {
    const lists = forest('target', [0], [-1, 1], trees);
    return { ...lists, target_weights: floats(lists.target_weights), n_targets: 1 };
  };

  test('give the same scores, with the trees in any order', async () => {
    const trees = regressor(300);
    await expectMl('TreeEnsembleRegressor', [rows()], trees);
    for (const name of ['nodes_treeids', 'target_treeids'])
      trees[name] = trees[name].map((id) => (id * 7) % 300);
    await expectMl('TreeEnsembleRegressor', [rows()], trees);
  });

  test('are refused if they are of the wrong kind or length', async () => {
    const trees = regressor(300);
    const expectRefused = (change, message) =>
      expectNodeFails(
        'ai.onnx.ml.TreeEnsembleRegressor',
        [rows()],
        { ...trees, ...change },
        'INVALID_MODEL',
        message,
      );
    await expectRefused({ nodes_nodeids: floats(trees.nodes_nodeids) }, /nodes_nodeids.*integers/);
    await expectRefused({ nodes_featureids: trees.nodes_featureids.slice(1) }, /nodes_featureids.*values/);
  });

  test('load in less than one and a half times the memory that the trees keep', async () => {
    const bytes = model({
      nodes: [node('ai.onnx.ml.TreeEnsembleRegressor', 'x', 'y', regressor(8000))],
      inputs: { x: ['float32', [1, FEATURES]] },
      outputs: { y: 'float32' },
    });
    const { heapBytes } = await estimateMemory(bytes);
    const session = await loadSession(bytes, { heapBytes });
    expect(heapBytes).toBeGreaterThan(2 * 2 ** 20);
    expect(heapBytes).toBeLessThan(1.5 * session.runtime.memory().usedBytes);
    session.dispose();
  });
});
