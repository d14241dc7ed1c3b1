import {
  expectMatchesReference,
  expectNodeFails,
  expectNodeMatches,
  f32,
  i64,
  importPlateau,
  model,
  node,
  random,
  ref,
  weight,
} from '../../support/index.js';

const rng = random(1);
const image = rng.f32([1, 2, 4, 4]);
const matrix = rng.f32([3, 3]);

describe('an attribute that the operator does not read is refused', () => {
  test.each([
    ['Relu', [matrix], { alpha: 0.5 }, /attribute 'alpha'/],
    ['Softmax', [matrix], { axis: 0, temperature: 2, top: 1 }, /attributes 'temperature', 'top'/],
    ['MatMul', [matrix, weight(matrix)], { transB: 1 }, /'transB'/],
    ['Conv', [image, weight(rng.f32([2, 2, 1, 1]))], { ceil_mode: 1 }, /'ceil_mode'/],
    ['MaxPool', [image], { kernel_shape: [2, 2], count_include_pad: 1 }, /'count_include_pad'/],
    ['Squeeze', [image, i64([0])], { axes: [1] }, /'axes'/],
    ['Identity', [weight(matrix)], { scale: 2 }, /'scale'/],
    ['Constant', [], { value: matrix, scale: 2 }, /'scale'/],
    ['com.microsoft.FastGelu', [matrix], { exact: 1 }, /'exact'/],
  ])('on %s', (op, inputs, attributes, message) =>
    expectNodeFails(op, inputs, attributes, 'UNSUPPORTED', message),
  );

  const branch = (name) => ({ nodes: [node('Neg', 'x', name, { twice: 1 })], outputs: [name] });
  const negate = {
    name: 'local.Negate',
    inputs: 'a',
    outputs: 'b',
    attributes: ['times'],
    nodes: [node('Neg', 'a', 'b', { twice: ref('times', 'INT') })],
  };

  test.each([
    ['a subgraph', { nodes: [node('If', 'c', 'y', { then_branch: branch('a'), else_branch: branch('b') })] }],
    ['a function', { nodes: [node('local.Negate', 'x', 'y', { times: 1 })], functions: [negate] }],
  ])('in %s', async (_, parts) => {
    const { loadSession } = await importPlateau();
    const bytes = model({ ...parts, inputs: { x: 'float32', c: 'bool' }, outputs: ['y'] });
    await expect(loadSession(bytes)).rejects.toMatchObject({
      code: 'UNSUPPORTED',
      message: expect.stringMatching(/^Neg node .*'twice'/),
    });
  });
});

test('attributes that cannot change the result are accepted', async () => {
  await expectNodeMatches('Dropout', [matrix], { ratio: 0.3 }, { opset: 10 });
  await expectNodeMatches('LayerNormalization', [matrix, f32(1, [3])], { stash_type: 1 });
  await expectMatchesReference(
    { nodes: [node('Relu', 'x', 'y', { __source_line: 7 })], outputs: ['y'] },
    { x: matrix },
  );
});
