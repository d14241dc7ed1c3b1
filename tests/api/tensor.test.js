import { Tensor } from 'plateau-onnx';
import { ARRAYS, fromHalf } from '../support/index.js';
import { failure, inRuntime, values } from './helpers.js';
import { identity } from './models.js';

test('a Tensor wraps its array, and is a vector unless it has dims', () => {
  const data = new Float32Array(6);
  expect(new Tensor('float32', data).data).toBe(data);
  expect(new Tensor('float32', data)).toMatchObject({ type: 'float32', dims: [6], size: 6 });
  expect(new Tensor('float32', [7], []).dims).toEqual([]);
});

test('plain arrays are converted', () => {
  expect(values(new Tensor('int64', [1, -2n, true, 2n ** 62n + 1n]))).toEqual([1n, -2n, 1n, 2n ** 62n + 1n]);
  expect(values(new Tensor('bool', [true, 0, 7]))).toEqual([1, 0, 1]);
  expect(values(new Tensor('int8', [-0, -128n]))).toEqual([0, -128]);
  const halves = [1, -2, 65504, 1e9, 2 ** -24, 2 ** -25, 1 + 2 ** -11, 1 + 3 * 2 ** -11];
  expect(values(new Tensor('float16', halves))).toEqual([
    0x3c00, 0xc000, 0x7bff, 0x7c00, 1, 0, 0x3c00, 0x3c02,
  ]);
});

test('every float16 survives conversion from its value', () => {
  const bits = Array.from({ length: 0x7c01 }, (_, index) => index);
  expect(values(new Tensor('float16', bits.map(fromHalf)))).toEqual(bits);
});

test.each([
  [['float', [1]], /type "float".*float32/],
  [['float32', new Int32Array(1)], /Float32Array, but got an Int32Array/],
  [['float32', [1, 2], [3]], /\[3\].*3 elements.*2/],
  [['float32', [1], [-1]], /whole number/],
  [['float32', [1], [0.5, 2]], /whole number/],
  [['float32', [[1, 2]]], /cannot hold an Array/],
  [['int64', [1.5]], /cannot hold 1.5/],
  [['uint8', [256]], /cannot hold 256/],
  [['uint64', [-1n]], /cannot hold -1n/],
  [['string', [1]], /array of strings/],
])('a wrong tensor is refused: %#', (args, message) =>
  failure(() => new Tensor(...args), 'INVALID_INPUT', message),
);

test(
  'every type goes in and comes out, with any number of elements',
  inRuntime(async ({ load }) => {
    for (const type of Object.keys(ARRAYS)) {
      const session = await load(identity(type));
      const items = type === 'string' ? ['a', '', 'é\ud800', 'a'] : [1, 0, 1, 1];
      for (const x of [
        new Tensor(type, items, [2, 2]),
        new Tensor(type, [], [0, 3]),
        new Tensor(type, [items[0]], []),
      ]) {
        const { y } = session.run({ x });
        expect(y).toBeInstanceOf(Tensor);
        expect(y).toEqual(x);
      }
    }
  }),
);

test(
  'an output keeps the bits of its NaNs',
  inRuntime(async ({ load }) => {
    const session = await load(identity('float32'));
    const bits = Uint32Array.of(0x7f800001, 0xffa00123);
    const { y } = session.run({ x: new Tensor('float32', new Float32Array(bits.buffer)) });
    expect(new Uint32Array(y.data.buffer)).toEqual(bits);
  }),
);
