import {
  attribute,
  bool,
  expectFails,
  expectMatchesReference,
  f32,
  i64,
  model,
  node,
  optionalOf,
  random,
  sequenceOf,
  typeCode,
  withSessions,
} from '../../support/index.js';

const rng = random(1);
const UNOPTIMIZED = { [Symbol.for('plateau.optimize')]: false };

/** Passes bypass most sequences, so this also runs without them. */
async function expectBothWays(description, feeds, options) {
  for (const load of [undefined, UNOPTIMIZED])
    await expectMatchesReference(description, feeds, { ...options, load });
}

const reading = (split, attributes) => ({
  nodes: [
    node('SplitToSequence', split ? ['x', 'split'] : 'x', 'parts', attributes),
    node('SequenceAt', ['parts', 'one'], 'second'),
    node('SequenceAt', ['parts', 'end'], 'last'),
    node('SequenceLength', 'parts', 'count'),
  ],
  initializers: { one: i64(1), end: i64(-1), ...(split && { split }) },
  outputs: ['second', 'last', 'count'],
});

test.each([
  ['single slices', undefined, {}],
  ['slices without their axis', undefined, { axis: 1, keepdims: 0 }],
  ['equal parts and a rest', i64(3), { axis: -1 }],
  ['listed sizes', i64([2, 0, 5]), { axis: 2 }],
])('SplitToSequence into %s', async (_, split, attributes) => {
  for (const type of ['float32', 'int64'])
    await expectBothWays(reading(split, attributes), { x: rng.tensor(type, [3, 4, 7]) });
});

test('reading the parts of a split keeps an estimate exact', () => {
  const outputs = { second: 'float32', last: 'float32', count: 'int64' };
  const bytes = model({
    ...reading(i64(3), { axis: 1 }),
    inputs: { x: ['float32', ['rows', 'columns']] },
    outputs,
  });
  return withSessions(bytes, (session) =>
    expect(session.outputShapes({ x: [500, 8] })).toEqual({ second: [500, 3], last: [500, 2], count: [] }),
  );
});

test('items are inserted and erased at any position', async () => {
  const description = {
    nodes: [
      node('SequenceConstruct', ['a', 'b'], 'two'),
      node('SequenceInsert', ['two', 'c', 'insert'], 'three'),
      node('SequenceInsert', ['three', 'a'], 'four'),
      node('SequenceErase', ['four', 'erase'], 'fewer'),
      node('ConcatFromSequence', 'fewer', 'joined', { axis: 1 }),
      node('SequenceErase', 'four', 'shorter'),
      node('SequenceAt', ['shorter', 'insert'], 'item'),
    ],
    outputs: ['joined', 'item'],
  };
  const [a, b, c] = [1, 0, 5].map((columns) => rng.tensor('uint8', [3, columns]));
  const feeds = [
    [0, -1],
    [2, 0],
    [-1, 2],
    [-2, -3],
  ].map(([insert, erase]) => ({ a, b, c, insert: i64(insert), erase: i64(erase) }));
  await expectBothWays(description, feeds);
});

test.each([0, 1, -1])('a list is stacked on axis %i', (axis) =>
  expectBothWays(
    {
      nodes: [
        node('SequenceEmpty', [], 'none'),
        node('SequenceInsert', ['none', 'a'], 'one'),
        node('SequenceInsert', ['one', 'b'], 'two'),
        node('ConcatFromSequence', 'two', 'stacked', { axis, new_axis: 1 }),
        node('SequenceAt', ['two', 'end'], 'last'),
        node('SequenceLength', 'two', 'count'),
      ],
      initializers: { end: i64(-1) },
      outputs: ['stacked', 'last', 'count'],
    },
    { a: rng.f32([2, 3]), b: rng.f32([2, 3]) },
  ),
);

test('a Loop appends to a sequence', () => {
  const body = {
    inputs: { trip: ['int64', []], going: ['bool', []], list: sequenceOf('float32') },
    nodes: [
      node('Identity', 'going', 'goes'),
      node('SequenceAt', ['rows', 'trip'], 'row'),
      node('Neg', 'row', 'negated'),
      node('SequenceInsert', ['list', 'negated'], 'longer'),
    ],
    outputs: { goes: ['bool', []], longer: sequenceOf('float32') },
  };
  const nodes = [
    node('SplitToSequence', 'x', 'rows'),
    node('SequenceLength', 'rows', 'trips'),
    node('SequenceEmpty', [], 'none'),
    node('Loop', ['trips', 'yes', 'none'], 'all', { body }),
    node('ConcatFromSequence', 'all', 'y', { axis: 1 }),
  ];
  return expectBothWays({ nodes, initializers: { yes: bool(1) }, outputs: ['y'] }, [
    { x: rng.f32([4, 3]) },
    { x: rng.f32([1, 2]) },
  ]);
});

test('SequenceMap takes sequences and tensors', () => {
  const body = {
    inputs: { item: 'float32', other: 'float32', shared: 'float32' },
    nodes: [
      node('Mul', ['item', 'other'], 'product'),
      node('Add', ['product', 'shared'], 'sum'),
      node('Shape', 'item', 'shape'),
    ],
    outputs: { sum: 'float32', shape: 'int64' },
  };
  const nodes = [
    node('SequenceConstruct', ['a', 'b'], 'items'),
    node('SequenceConstruct', ['c', 'b'], 'others'),
    node('SequenceMap', ['items', 'others', 'c'], ['sums', 'shapes'], { body }),
    node('ConcatFromSequence', 'sums', 'y', { axis: 0 }),
    node('ConcatFromSequence', 'shapes', 'z', { axis: 0 }),
  ];
  return expectBothWays(
    { nodes, outputs: ['y', 'z'] },
    { a: rng.f32([2]), b: rng.f32([5]), c: rng.f32([1]) },
  );
});

test.each([
  ['whole', undefined, undefined],
  ['backwards', undefined, [1]],
  ['to given lengths', i64([4, 2, 1]), undefined],
  ['backwards from given lengths', i64([1, 4, 3]), [1]],
])('Scan of opset 8 runs each batch item %s', (_, lengths, directions) => {
  const body = {
    inputs: { total: ['float32', [2]], step: ['float32', [2]] },
    nodes: [node('Add', ['total', 'step'], 'next'), node('Neg', 'next', 'shown')],
    outputs: { next: ['float32', [2]], shown: ['float32', [2]] },
  };
  const nodes = [
    node('Scan', [lengths ? 'lengths' : '', 'start', 'x'], ['end', 'y'], {
      body,
      num_scan_inputs: 1,
      directions,
    }),
  ];
  return expectBothWays(
    { opset: 8, nodes, outputs: ['end', 'y'] },
    { start: rng.f32([3, 2]), x: rng.f32([3, 4, 2]), ...(lengths && { lengths }) },
  );
});

describe('optionals', () => {
  const branch = (inputs, attributes) => ({
    nodes: [node('Optional', inputs, 'held', attributes)],
    outputs: { held: optionalOf('float32') },
  });
  const type = attribute({ type: 'TYPE_PROTO', tp: { tensorType: { elemType: typeCode('float32') } } });
  const maybe = node('If', 'given', 'maybe', { then_branch: branch('x'), else_branch: branch([], { type }) });
  const getting = { nodes: [maybe, node('OptionalGetElement', 'maybe', 'y')], outputs: ['y'] };
  const x = f32([1, 2]);

  test('one may hold a tensor or nothing', async () => {
    const asking = { nodes: [maybe, node('OptionalHasElement', 'maybe', 'y')], outputs: ['y'] };
    await expectBothWays(asking, [
      { x, given: bool(1) },
      { x, given: bool(0) },
    ]);
    await expectBothWays(getting, { x, given: bool(1) });
  });

  test('an empty one cannot be read', () =>
    expectFails(getting, { x, given: bool(0) }, 'INVALID_INPUT', /empty optional/));
});

test.each([
  ['SequenceAt', ['parts', 'at'], 'y'],
  ['SequenceErase', ['parts', 'at'], 'changed'],
  ['SequenceInsert', ['parts', 'x', 'at'], 'changed'],
])('%s refuses a position out of range', async (op, inputs, output) => {
  const nodes = [node('SplitToSequence', 'x', 'parts'), node(op, inputs, output)];
  if (output !== 'y') nodes.push(node('ConcatFromSequence', output, 'y', { axis: 0 }));
  for (const load of [undefined, UNOPTIMIZED]) {
    await expectFails(
      { nodes, outputs: ['y'] },
      { x: f32([1, 2]), at: i64(3) },
      'INVALID_INPUT',
      /position 3/,
      { load },
    );
  }
});
