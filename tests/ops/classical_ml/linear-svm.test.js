import { expectNodeFails, f32, floats, i64, random } from '../../support/index.js';
import { expectMl } from './expect-ml.js';

const rng = random(1);

const weights = (count, range) => rng.f32([count], range).data;

const classifies = { outputs: 2 };

const FEATURES = 5;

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

test.each([1, 2, 7, 37])('%i vectors against fewer and more rows', async (count) => {
  for (const [rows, features] of [
    [1, 1],
    [3, 8],
    [35, 23],
  ]) {
    const vectors = weights(count * features);
    const input = [rng.f32([rows, features])];
    await expectMl('LinearRegressor', input, { coefficients: vectors, targets: count });
    const machine = { kernel_type: 'RBF', kernel_params: [0.1, 0, 3], n_supports: count, rho: [0.5] };
    await expectMl('SVMRegressor', input, {
      ...machine,
      support_vectors: vectors,
      coefficients: weights(count),
    });
  }
});

test.each(['float64', 'int32', 'int64'])('a linear classifier takes %s features', (type) => {
  const model = {
    coefficients: weights(3 * FEATURES),
    intercepts: weights(3),
    classlabels_ints: [4, 5, 2 ** 40 + 1],
  };
  return expectMl(
    'LinearClassifier',
    [rng.tensor(type, [20, FEATURES], { min: -5, max: 5 })],
    model,
    classifies,
  );
});
