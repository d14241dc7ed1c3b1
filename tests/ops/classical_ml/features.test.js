import {
  expectMatchesReference,
  expectNodeFails,
  expectNodeMatches,
  f32,
  float,
  i64,
  model,
  node,
  random,
  tensor,
  withSessions,
} from '../../support/index.js';
import { expectMl } from './expect-ml.js';

const rng = random(1);

const strings = (values, dims) => tensor('string', values, dims);

const weights = (count, range) => rng.f32([count], range).data;

const FEATURES = 5;

// Small integers, so that features often equal thresholds.
const rows = (type = 'float32') =>
  tensor(type, () => (type.startsWith('float') && rng.bool(0.1) ? NaN : rng.int(-2, 2)), [40, FEATURES]);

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
