import {
  checkedRun,
  expectClose,
  expectNodeFails,
  expectNodeMatches,
  f32,
  i32,
  model,
  oneNode,
  random,
  runReference,
  tensor,
  weight,
  withSessions,
} from '../../support/index.js';

const GATES = { RNN: 1, GRU: 3, LSTM: 4 };
const BAD = ['INVALID_INPUT', 'INVALID_MODEL'];
const outputCount = (op) => (op === 'LSTM' ? 3 : 2);

/** Every input that `op` has, time-first. */
function allInputs(rng, op, { steps, batch, depth, width, directions = 1 }) {
  const columns = GATES[op] * width;
  const small = (dims) => weight(rng.f32(dims, { min: -0.4, max: 0.4 }));
  const state = () => rng.f32([directions, batch, width]);
  return [
    rng.f32([steps, batch, depth]),
    small([directions, columns, depth]),
    small([directions, columns, width]),
    small([directions, 2 * columns]),
    rng.tensor('int32', [batch], { min: 0, max: steps }),
    state(),
    ...(op === 'LSTM' ? [state(), small([directions, 3 * width])] : []),
  ];
}

function transposed({ type, dims, data }, perm) {
  const strides = dims.map((_, axis) => dims.slice(axis + 1).reduce((a, b) => a * b, 1));
  const newDims = perm.map((axis) => dims[axis]);
  const moved = data.map((_, index) => {
    let offset = 0;
    for (let axis = perm.length - 1; axis >= 0; axis--) {
      offset += (index % newDims[axis]) * strides[perm[axis]];
      index = Math.floor(index / newDims[axis]);
    }
    return data[offset];
  });
  return { type, dims: newDims, data: moved };
}

describe.each(Object.keys(GATES))('%s', (op) => {
  const options = { outputs: outputCount(op) };

  test.each(['forward', 'reverse', 'bidirectional'])(
    '%s, with any of its inputs and attributes',
    async (direction) => {
      const rng = random(direction.length);
      const directions = direction === 'bidirectional' ? 2 : 1;
      for (let round = 0; round < 10; round++) {
        const [steps, batch] = rng.pick([
          [1, 1],
          [7, 1],
          [5, 3],
          [45, 5],
          [2, 101],
        ]);
        const width = rng.int(1, 19);
        const inputs = allInputs(rng, op, { steps, batch, depth: rng.int(1, 13), width, directions }).map(
          (input, index) =>
            index < 3 || rng.bool(0.6) ? { ...input, isWeight: input.isWeight && round > 1 } : null,
        );
        await expectNodeMatches(
          op,
          inputs,
          {
            hidden_size: width,
            direction,
            clip: rng.pick([undefined, 0.6]),
            linear_before_reset: op === 'GRU' ? rng.int(0, 1) : undefined,
            input_forget: op === 'LSTM' ? rng.int(0, 1) : undefined,
          },
          options,
        );
      }
    },
  );

  test('with each activation', async () => {
    const rng = random(2);
    const inputs = allInputs(rng, op, { steps: 3, batch: 2, depth: 5, width: 6 });
    const parameters = {
      Relu: 0,
      Softsign: 0,
      Softplus: 0,
      LeakyRelu: 1,
      ThresholdedRelu: 1,
      Elu: 1,
      HardSigmoid: 2,
      Affine: 2,
      ScaledTanh: 2,
    };
    for (const [name, count] of Object.entries(parameters)) {
      const activations = { RNN: [name], GRU: ['Sigmoid', name], LSTM: ['Sigmoid', name, 'Tanh'] }[op];
      // onnxruntime's RNN reads an alpha and a beta whether its function has them or not.
      const list = (value, least) => (count >= least || op === 'RNN' ? [value] : undefined);
      await expectNodeMatches(
        op,
        inputs,
        { hidden_size: 6, activations, activation_alpha: list(0.3, 1), activation_beta: list(0.4, 2) },
        options,
      );
    }
  });

  test('of float16', () => {
    const inputs = allInputs(random(8), op, { steps: 3, batch: 2, depth: 5, width: 6 }).map((input) =>
      input.type === 'float32' ? { ...input, ...tensor('float16', input.data, input.dims) } : input,
    );
    return expectNodeMatches(op, inputs, { hidden_size: 6 }, options);
  });

  test('with only some outputs', async () => {
    const inputs = allInputs(random(3), op, { steps: 3, batch: 2, depth: 5, width: 6 });
    for (const outputs of [[true], [false, true]])
      await expectNodeMatches(op, inputs, { hidden_size: 6 }, { outputs });
  });

  // onnxruntime has no batch-first form, so its time-first results are transposed.
  test.each([0, 1])(
    'layout %i: outputShapes is right, and runs leave no copy of the weights',
    async (layout) => {
      const attributes = { hidden_size: 7, direction: 'bidirectional' };
      const cases = [];
      let bytes;
      for (const [steps, batch] of [
        [5, 3],
        [11, 4],
      ]) {
        const [, ...weights] = allInputs(random(4), op, {
          steps: 1,
          batch: 1,
          depth: 6,
          width: 7,
          directions: 2,
        });
        const inputs = allInputs(random(steps), op, { steps, batch, depth: 6, width: 7, directions: 2 }).map(
          (input, index) => (input.isWeight ? weights[index - 1] : input),
        );
        const build = (tensors, more) => {
          const { description, feeds } = oneNode(op, tensors, { ...attributes, ...more }, options);
          const open = Object.entries(feeds).map(([name, { type, dims }]) => [
            name,
            [type, dims.map(() => null)],
          ]);
          const outputs = Object.fromEntries(description.outputs.map((name) => [name, 'float32']));
          return [model({ ...description, inputs: Object.fromEntries(open), outputs }), feeds];
        };
        const turn = (tensor) =>
          layout ? transposed(tensor, tensor.dims.length === 4 ? [2, 0, 1, 3] : [1, 0, 2]) : tensor;
        const expected = Object.entries(await runReference(...build(inputs))).map(([name, value]) => [
          name,
          turn(value),
        ]);
        const [file, feeds] = build(
          inputs.map((input) => (input.isWeight || input.dims.length < 3 ? input : turn(input))),
          { layout },
        );
        bytes = file;
        cases.push({ feeds, expected });
      }
      await withSessions(bytes, (session) => {
        for (let run = 0; run < 50; run++) {
          const { feeds, expected } = cases[run % 2];
          const outputs = checkedRun(session, feeds);
          const shapes = session.outputShapes(feeds);
          for (const [name, value] of expected) {
            expectClose(outputs[name], value);
            expect([...shapes[name]]).toEqual(value.dims);
          }
        }
      });
    },
  );

  test.each([
    ['X', 0, f32(0, [3, 5]), /X must/],
    ['W', 1, f32(0, [1, 12, 4]), /W must/],
    ['R', 2, f32(0, [1, 12, 5]), /hidden_size/],
    ['B', 3, f32(0, [1, 5]), /B must/],
    ['length', 4, i32([1, 4]), /sequence_lens/],
    ['negative length', 4, i32([-1, 1]), /sequence_lens/],
    ['state', 5, f32(0, [1, 3, 6]), /initial_h/],
  ])('refuses a wrong %s', (_, index, wrong, message) => {
    const inputs = allInputs(random(5), op, { steps: 3, batch: 2, depth: 5, width: 6 }).with(index, wrong);
    return expectNodeFails(op, inputs, { hidden_size: 6 }, BAD, message);
  });
});

test('an unknown activation is refused by name', () => {
  const inputs = allInputs(random(6), 'RNN', { steps: 1, batch: 1, depth: 1, width: 1 });
  return expectNodeFails('RNN', inputs, { hidden_size: 1, activations: ['Mish'] }, 'UNSUPPORTED', /Mish/);
});

test.each([
  ['uint8', false],
  ['int8', false],
  ['int8', true],
])('DynamicQuantizeLSTM with %s weights, per channel: %s', async (type, perChannel) => {
  const rng = random(7);
  const [depth, width] = [13, 11];
  const inputs = allInputs(rng, 'LSTM', { steps: 4, batch: 3, depth, width, directions: 2 }).with(4, null);
  const codes = (rows) =>
    weight(rng.tensor(type, [2, rows, 4 * width], type === 'int8' ? { min: -63, max: 63 } : {}));
  const dims = perChannel ? [2, 4 * width] : [2];
  const zero = type === 'int8' ? { min: 0, max: 0 } : { min: 120, max: 135 };
  const scaling = () => [rng.f32(dims, { min: 0.002, max: 0.004 }), rng.tensor(type, dims, zero)].map(weight);
  await expectNodeMatches(
    'com.microsoft.DynamicQuantizeLSTM',
    [...inputs.with(1, codes(depth)).with(2, codes(width)), ...scaling(), ...scaling()],
    { hidden_size: width, direction: 'bidirectional' },
    { outputs: 3 },
  );
});
