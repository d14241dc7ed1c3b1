import {
  attribute,
  expectMatchesReference,
  expectNodeFails,
  expectNodeMatches,
  f32,
  model,
  node,
  random,
  tensor,
  typeCode,
  withSessions,
} from '../../support/index.js';

const rng = random(18);
const strings = (values, dims) => tensor('string', values, dims);
const PYTHON = { reference: { python: 'onnxruntime' } };
const TOKENIZER = 'com.microsoft.Tokenizer';
const tokenizer = (attributes) => ({ mark: 0, mincharnum: 1, pad_value: '#', ...attributes });
const TEXTS = strings(
  ['The cat, the  hat.', '', 'naïve 日本語 a_b 😀x 42\n{7}-ab', "it's 3.5\u00a0km"],
  [2, 2],
);

test.each([
  { separators: [' ', ',', '\\.'] },
  { separators: ['[0-9]+', '\\s'], mincharnum: 2, mark: 1 },
  { separators: [''], mark: 1 },
  { tokenexp: '.' },
  { tokenexp: '[a-zA-Z0-9_]+' },
  { tokenexp: '\\b\\w\\w+\\b' },
  { tokenexp: '\\S+', mincharnum: 3 },
  { tokenexp: 'a|ab|\\d|\\d\\.\\d' },
  { tokenexp: '(?i)t[[:alpha:]]+' },
  { tokenexp: '\\p{Han}+|\\pN' },
  { tokenexp: "[\\w\\'\\-]{2,}|{.}" },
  { tokenexp: '\\Q.\\E\\z|(?P<name>[^\\s\\x{1F600}]{4})' },
  { tokenexp: 'zebra', mark: 1 },
])('Tokenizer with %j', (attributes) => expectNodeMatches(TOKENIZER, [TEXTS], tokenizer(attributes), PYTHON));

test.each([
  [0, 1],
  [42, 0],
  [2 ** 32 - 3, undefined],
])('MurmurHash3 with the seed %i', async (seed, positive) => {
  const attributes = { seed: attribute({ type: 'INT', i: seed }), positive };
  const texts = strings(['', 'a', 'ab', 'abc', 'abcd', 'city=Oslo', 'naïve 日本語 😀']);
  const numbers = ['int32', 'uint32', 'int64', 'uint64', 'float32', 'float64'].map((type) =>
    rng.tensor(type, [2, 3]),
  );
  for (const keys of [texts, ...numbers])
    await expectNodeMatches('com.microsoft.MurmurHash3', [keys], attributes);
});

test('Tokenizer takes no strings', () =>
  expectNodeMatches(TOKENIZER, [strings([])], tokenizer({ tokenexp: 'a' }), PYTHON));

test.each([
  { case_change_action: 'LOWER' },
  { case_change_action: 'UPPER', stopwords: ['THE', 'é'] },
  { stopwords: ['the'], is_case_sensitive: 1 },
  { stopwords: ['the', 'straße', 'é', 'οσ', 'i'] },
])('StringNormalizer with %j', (attributes) =>
  expectNodeMatches(
    'StringNormalizer',
    [strings(['The', 'the', 'Straße', 'É', 'ΟΣ', 'İ'], [1, 6])],
    { locale: 'C.UTF-8', ...attributes },
    PYTHON,
  ),
);

test.each([
  {},
  { maxsplit: 1 },
  { delimiter: ' ' },
  { delimiter: 'the', maxsplit: 1 },
  { delimiter: ' ', maxsplit: 0 },
])('StringSplit with %j', (attributes) =>
  expectNodeMatches('StringSplit', [strings(['the cat the  hat', '', '  a b c'])], attributes, {
    ...PYTHON,
    outputs: 2,
  }),
);

test('StringConcat broadcasts', () =>
  expectNodeMatches('StringConcat', [TEXTS, strings(['é', ''])], {}, PYTHON));

test.each(['', '.*hat\\.', 'it|it.*', '(?s).*\\pL'])('RegexFullMatch with %j', (pattern) =>
  expectNodeMatches('RegexFullMatch', [TEXTS], { pattern }, PYTHON),
);

test('a regular expression that JavaScript cannot take is refused', () =>
  expectNodeFails('RegexFullMatch', [TEXTS], { pattern: 'a)(b' }, 'UNSUPPORTED', /regular expression/));

test.each([
  f32([
    1,
    -0,
    0.1,
    1e10,
    1e-7,
    1.5e-4,
    123456789,
    99999999,
    1.00390625,
    1.01171875,
    NaN,
    Infinity,
    -Infinity,
  ]),
  rng.tensor('float64', [50], { min: -1e3, max: 1e3 }),
  tensor('int64', [0, -(2n ** 63n)]),
  tensor('uint64', [2n ** 64n - 1n]),
  tensor('bool', [0, 1]),
])('a Cast from $type to strings', (numbers) =>
  expectNodeMatches('Cast', [numbers], { to: typeCode('string') }, PYTHON),
);

test.each([
  ['float32', ['1.9', ' 12', '-1e-3', 'INF', '+inf', '-INF', 'NaN']],
  ['int64', ['1.9', '-9223372036854775807', '+4']],
  ['uint8', ['7', '300']],
])('a Cast from strings to %s', (type, texts) =>
  expectNodeMatches('Cast', [strings(texts)], { to: typeCode(type) }, PYTHON),
);

test('a Cast refuses a string that is no number', () =>
  expectNodeFails(
    'Cast',
    [strings(['1', 'one'])],
    { to: typeCode('float32') },
    'INVALID_INPUT',
    /not a number/,
  ));

test("a bag of words, as scikit-learn's converter writes it", () =>
  expectMatchesReference(
    {
      nodes: [
        node('StringNormalizer', 'x', 'lower', { case_change_action: 'LOWER', locale: 'C.UTF-8' }),
        node(TOKENIZER, 'lower', 'tokens', tokenizer({ tokenexp: '[a-zA-Z0-9_]+' })),
        node('TfIdfVectorizer', 'tokens', 'y', {
          mode: 'TF',
          min_gram_length: 1,
          max_gram_length: 2,
          max_skip_count: 0,
          pool_strings: ['cat', 'the', 'the', 'hat'],
          ngram_counts: [0, 2],
          ngram_indexes: [0, 1, 2],
        }),
      ],
      outputs: 'y',
    },
    [{ x: strings(['The cat, THE hat', 'dog']) }, { x: strings(['a cat']) }],
    PYTHON,
  ));

test('strings that a model makes can be compared, though it exchanges none', () => {
  const toText = (name) => node('Cast', name, `${name}_text`, { to: typeCode('string') });
  return expectMatchesReference(
    {
      nodes: [toText('a'), toText('b'), node('Equal', ['a_text', 'b_text'], 'y')],
      initializers: { b: tensor('int64', [5, 6, 7]) },
      outputs: 'y',
    },
    { a: tensor('int32', [5, 7, 7]) },
    PYTHON,
  );
});

test.each([
  ['string', { string_vocabulary: ['age', 'city=Oslo', 'size'] }, ['size', '2.5', 'other', '9', 'age', '-1']],
  ['int64', { int64_vocabulary: [7, -2, 30] }, ['30', '2.5', '8', '9', '7', '-1']],
])('DictVectorizer takes a map with %s keys as rows of strings', (keys, vocabulary, entries) => {
  const x = {
    mapType: { keyType: typeCode(keys), valueType: { tensorType: { elemType: typeCode('float32') } } },
  };
  const bytes = model({
    inputs: { x },
    nodes: [node('ai.onnx.ml.DictVectorizer', 'x', 'y', vocabulary)],
    outputs: { y: 'float32' },
  });
  return withSessions(bytes, (session) => {
    const { y } = session.run({ x: strings(entries, [3, 2]) });
    expect([y.dims, [...y.data]]).toEqual([
      [1, 3],
      [-1, 0, 2.5],
    ]);
  });
});
