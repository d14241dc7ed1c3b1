import { expectNodeMatches, f32, i64, random } from '../../support/index.js';

test('old opsets take their lists as attributes', async () => {
  const x = random(5).f32([3, 1, 6]);
  await expectNodeMatches('Slice', [x], { starts: [1, -4], ends: [9, -1], axes: [0, 2] }, { opset: 9 });
  await expectNodeMatches('Squeeze', [x], { axes: [1] }, { opset: 7 });
  await expectNodeMatches('Unsqueeze', [x], { axes: [-1, 0] }, { opset: 11 });
  await expectNodeMatches('Split', [x], { axis: 2, split: [2, 4] }, { opset: 11, outputs: 2 });
  await expectNodeMatches('Split', [x], { axis: 2 }, { opset: 7, outputs: 3 });
  await expectNodeMatches('Pad', [x], { pads: [1, 0, 2, 0, 1, -1], value: 1.5 }, { opset: 10 });
  await expectNodeMatches('TopK', [x], { k: 2 }, { opset: 9, outputs: 2 });
  await expectNodeMatches('Scatter', [f32([1, 2, 3]), i64([2]), f32([9])], {}, { opset: 9 });
});
