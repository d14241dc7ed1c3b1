import {
  expectMatchesReference,
  expectNodeFails,
  expectNodeMatches,
  f32,
  float,
  floats,
  i64,
  model,
  node,
  random,
  tensor,
  withSessions,
} from '../../support/index.js';

const rng = random(1);
const strings = (values, dims) => tensor('string', values, dims);
const weights = (count, range) => rng.f32([count], range).data;
const expectMl = (op, inputs, attributes, options) =>
  expectNodeMatches(`ai.onnx.ml.${op}`, inputs, attributes, { rtol: 1e-4, atol: 1e-5, ...options });
const classifies = { outputs: 2 };

const FEATURES = 5;
const MODES = ['LEQ', 'LT', 'GTE', 'GT', 'EQ', 'NEQ'].map((name) => `BRANCH_${name}`);
// Small integers, so that features often equal thresholds.
const rows = (type = 'float32') =>
  tensor(type, () => (type.startsWith('float') && rng.bool(0.1) ? NaN : rng.int(-2, 2)), [40, FEATURES]);

/** The attributes of random trees whose leaves vote for each of `targets`. */
function forest(prefix, targets, range) {
  const lists = {};
  const append = (fields) =>
    Object.entries(fields).forEach(([name, value]) => (lists[name] ??= []).push(value));
  for (let tree = 0; tree < 11; tree++) {
    for (let id = 0, count = 1; id < count; id++) {
      const isLeaf = count > 12 || rng.bool(0.2);
      append({
        nodes_treeids: tree,
        nodes_nodeids: id,
        nodes_modes: isLeaf ? 'LEAF' : rng.pick(MODES),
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

describe('trees', () => {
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
});

describe('linear models and support vector machines', () => {
  const x = rng.f32([30, FEATURES]);

  test('linear models', async () => {
    const three = { coefficients: weights(3 * FEATURES), intercepts: weights(3) };
    await expectMl('LinearRegressor', [x], { ...three, targets: 3 });
    await expectMl('LinearRegressor', [x], { coefficients: weights(FEATURES) });
    for (const transform of ['NONE', 'LOGISTIC', 'SOFTMAX']) {
      await expectMl(
        'LinearClassifier',
        [x],
        { ...three, classlabels_strings: ['a', 'b', 'c'], post_transform: transform },
        classifies,
      );
    }
    await expectMl(
      'LinearClassifier',
      [f32([], [0, FEATURES])],
      { ...three, classlabels_ints: [4, 5, 6] },
      { expected: [i64([]), f32([], [0, 3])] },
    );
  });

  test.each(['LINEAR', 'POLY', 'RBF', 'SIGMOID'])('the %s kernel', async (kernel) => {
    const machine = (vectors) => ({
      kernel_type: kernel,
      kernel_params: [0.4, 0.5, 3],
      support_vectors: weights(vectors * FEATURES),
    });
    for (const sign of [0, 1]) {
      await expectMl('SVMRegressor', [x], {
        ...machine(6),
        n_supports: 6,
        coefficients: weights(6),
        rho: weights(1),
        one_class: sign,
      });
    }
    for (const classes of [2, 4]) {
      const pairs = (classes * (classes - 1)) / 2;
      const contests = {
        ...machine(3 * classes),
        classlabels_ints: [5, 6, 7, 8].slice(0, classes),
        vectors_per_class: [2, 4, 1, 5].slice(0, classes),
        coefficients: weights(3 * classes * (classes - 1)),
        rho: weights(pairs),
      };
      await expectMl('SVMClassifier', [x], contests, classifies);
      await expectMl(
        'SVMClassifier',
        [x],
        { ...contests, prob_a: weights(pairs), prob_b: weights(pairs) },
        classifies,
      );
    }
  });

  test('machines without support vectors', async () => {
    await expectMl('SVMRegressor', [x], {
      coefficients: weights(FEATURES),
      rho: [0.5],
      kernel_params: floats([0, 0, 0]),
    });
    await expectMl(
      'SVMClassifier',
      [x],
      {
        coefficients: weights(3 * FEATURES),
        rho: [0.5],
        kernel_params: floats([0, 0, 0]),
        classlabels_ints: [1, 2, 3],
      },
      classifies,
    );
  });

  test('lists that disagree are refused', async () => {
    const fails = (op, attributes, message) =>
      expectNodeFails(`ai.onnx.ml.${op}`, [x], attributes, ['INVALID_MODEL', 'INVALID_INPUT'], message);
    await fails('LinearRegressor', { coefficients: weights(7), targets: 2 }, /2 rows/);
    await fails('LinearRegressor', { coefficients: weights(7) }, /7 features/);
    await fails(
      'SVMRegressor',
      { n_supports: 2, support_vectors: weights(10), coefficients: weights(1), rho: [0.5] },
      /coefficient/,
    );
  });
});

describe('features', () => {
  test.each(['float32', 'float64', 'int64'])('scaling and normalising %s', async (type) => {
    const x = rng.tensor(type, [6, FEATURES]);
    await expectMl(
      'Scaler',
      [x],
      { offset: weights(FEATURES), scale: weights(FEATURES) },
      { rtol: 0, atol: 0 },
    );
    await expectMl('Scaler', [x], { offset: [0.5], scale: [3] });
    for (const norm of ['MAX', 'L1', 'L2']) await expectMl('Normalizer', [x], { norm });
    await expectMl('ArrayFeatureExtractor', [x, i64([4, 0, 4])]);
    await expectMl('FeatureVectorizer', [x, x], { inputdimensions: [3, 7] });
  });

  test('imputing and thresholds', async () => {
    await expectMl('Imputer', [rows()], {
      imputed_value_floats: weights(FEATURES),
      replaced_value_float: float(NaN),
    });
    await expectMl('Imputer', [rows('int64')], {
      imputed_value_int64s: [2n ** 60n + 1n],
      replaced_value_int64: -1,
    });
    await expectMl('Binarizer', [rng.f32([4, 3])], { threshold: 0.25 });
    await expectMl('Normalizer', [f32(0, [1, 3])], { norm: 'L2' });
  });

  const words = strings(['b', 'unseen', 'a', ''], [2, 2]);

  test('OneHotEncoder', async () => {
    await expectMl('OneHotEncoder', [words], { cats_strings: ['a', 'b', 'c'] });
    await expectMl('OneHotEncoder', [f32([4, 9, 2])], { cats_int64s: [2, 4] });
    await expectNodeFails(
      'ai.onnx.ml.OneHotEncoder',
      [i64([3])],
      { cats_int64s: [2], zeros: 0 },
      'INVALID_INPUT',
      /category/,
    );
  });

  test('LabelEncoder and CategoryMapper', async () => {
    const numbers = i64([1, 7, 0]);
    await expectMl('LabelEncoder', [words], {
      keys_strings: ['a', 'b'],
      values_floats: [0.5, 1.5],
      default_float: 2.5,
    });
    await expectMl('LabelEncoder', [numbers], { keys_int64s: [0, 1], values_strings: ['x', 'y'] });
    await expectMl(
      'LabelEncoder',
      [f32([NaN, 0.5, 3])],
      { keys_floats: [0.5, NaN], values_int64s: [4, 5] },
      { opset: { 'ai.onnx.ml': 4 } },
    );
    for (const x of [words, numbers]) {
      const defaults = { default_int64: -5, default_string: 'other' };
      await expectMl(
        'LabelEncoder',
        [x],
        { classes_strings: ['a', 'b'], ...defaults },
        { opset: { 'ai.onnx.ml': 1 } },
      );
      await expectMl('CategoryMapper', [x], { cats_strings: ['a', 'b'], cats_int64s: [7, 1], ...defaults });
    }
  });

  test.each(['TF', 'IDF', 'TFIDF'])('TfIdfVectorizer in mode %s', async (mode) => {
    const pool = [0, 1, 0, 1, 2, 2, 1, 0, 0, 1, 2];
    const grams = {
      mode,
      min_gram_length: 1,
      max_gram_length: 3,
      max_skip_count: 2,
      ngram_counts: [0, 2, 8],
      ngram_indexes: [5, 4, 3, 2, 1, 0],
      weights: weights(6),
    };
    const x = rng.tensor('int64', [3, 12], { min: 0, max: 3 });
    await expectNodeMatches('TfIdfVectorizer', [x], { ...grams, pool_int64s: pool });
    await expectMatchesReference(
      {
        nodes: [
          node('TfIdfVectorizer', 'x', 'y', { ...grams, min_gram_length: 2, pool_strings: pool.map(String) }),
        ],
        outputs: ['y'],
      },
      { x: strings(x.data) },
    );
  });

  test('ZipMap gives the tensor of probabilities', () => {
    const x = f32([0.25, 0.75], [1, 2]);
    const maps = {
      sequenceType: { elemType: { mapType: { keyType: 8, valueType: { tensorType: { elemType: 1 } } } } },
    };
    const nodes = [node('ai.onnx.ml.ZipMap', 'x', 'y', { classlabels_strings: ['no', 'yes'] })];
    return withSessions(model({ nodes, inputs: { x }, outputs: { y: maps } }), (session) => {
      const { type, dims, data } = session.run({ x }).y;
      expect([type, [...dims], [...data]]).toEqual(['float32', [1, 2], [0.25, 0.75]]);
    });
  });
});
