import { expectNodeFails, f32, i64, weight } from '../../support/index.js';
import { MAX } from '../sweep.js';

describe('bad input', () => {
  const x = f32(1, [2, 3]);
  test.each([
    ['Gather', [x, i64([0, 2])], /index 2 is out of range/],
    ['Gather', [x, i64(-3)], /index -3 is out of range/],
    ['Gather', [weight(x), i64(2n ** 32n)], /out of range/],
    ['GatherElements', [x, i64([5], [1, 1])], /out of range/],
    ['GatherND', [x, i64([0, 3], [1, 2])], /out of range/],
    ['ScatterND', [x, i64([2], [1, 1]), f32(0, [1, 3])], /out of range/],
    ['ScatterElements', [x, i64([-3], [1, 1]), f32(0, [1, 1])], /out of range/],
    ['ReverseSequence', [x, i64([1, 1, 3])], /length 3/],
  ])('%s refuses an index out of range', (op, inputs, message) =>
    expectNodeFails(op, inputs, {}, 'INVALID_INPUT', message),
  );

  test.each([
    ['Reshape', [x, i64([4, -1])], {}, /cannot be reshaped/],
    ['Reshape', [x, i64([-1, -1])], {}, /more than one -1/],
    ['Reshape', [x, i64([-2, -3])], {}, /negative/],
    ['Squeeze', [x, i64([0])], {}, /not of size 1/],
    ['Unsqueeze', [x, i64([1, 1])], {}, /repeated/],
    ['Transpose', [x], { perm: [0, 0] }, /repeated/],
    ['Transpose', [x], { perm: [0, 2, 1] }, /does not fit/],
    ['Expand', [x, i64([2, 4])], {}, /broadcast/],
    ['Slice', [x, i64([0]), i64([1]), i64([0]), i64([0])], {}, /step/],
    ['Split', [x, i64([MAX])], {}, /add up/],
    ['Concat', [x, f32(1, [2, 4])], { axis: 0 }, /cannot be joined/],
    ['Pad', [x, i64([0, 1])], {}, /pads/],
    ['Pad', [x, i64([0, -2, 0, -2])], {}, /negative/],
    ['Pad', [f32([]), i64([1, 1])], { mode: 'edge' }, /no elements/],
    ['Tile', [x, i64([1, -1])], {}, /negative/],
    ['GatherElements', [x, i64(0, [1, 4])], {}, /do not fit/],
    ['ScatterND', [x, i64([0], [1, 1]), f32(0, [1, 2])], {}, /updates/],
    ['TopK', [x, i64([4])], {}, /k is 4/],
    ['Range', [f32(0), f32(1), f32(0)], {}, /delta/],
    ['Range', [f32(0), f32(NaN), f32(1)], {}, /not a number/],
    ['DepthToSpace', [f32(0, [1, 3, 1, 1])], { blocksize: 2 }, /squares/],
  ])('%s refuses what does not fit', (op, inputs, attributes, message) =>
    expectNodeFails(op, inputs, attributes, ['INVALID_INPUT', 'INVALID_MODEL'], message),
  );

  test.each([
    ['Tile', [x, i64([MAX, 1])]],
    ['Pad', [x, i64([MAX, 0, MAX, 0])]],
    ['ConstantOfShape', [i64([2 ** 20, 2 ** 20])]],
    ['Range', [f32(0), f32(Infinity), f32(1)]],
  ])('%s refuses a size past the limit', (op, inputs) => expectNodeFails(op, inputs, {}, 'LIMIT'));
});

test.each([9n, -10n, 2n ** 32n, -(2n ** 32n), 2n ** 31n])(
  'the index %s is found among many that are in range',
  (bad) =>
    expectNodeFails(
      'GatherElements',
      [f32(1, [9]), i64([0, -9, 8, 1, 2, bad, 3, 4])],
      {},
      'INVALID_INPUT',
      new RegExp(`index ${bad} is out`),
    ),
);
