import { createRuntime } from 'plateau-onnx';
import { imageToTensor } from 'plateau-onnx/image';
import { expectClose, f32, i64, model, node, random, runReference, tensor } from '../support/index.js';
import { expectSourcesAgree } from './expect-sources.js';

const pixels = (width, height, bytes) => ({ width, height, data: Uint8ClampedArray.from(bytes) });
const RED_THEN_TEAL = pixels(2, 1, [255, 0, 0, 255, 0, 51, 102, 255]);

test.each([
  [{}, [1, 0, 0, 0.2, 0, 0.4], [1, 3, 1, 2]],
  [{ layout: 'nhwc' }, [1, 0, 0, 0, 0.2, 0.4], [1, 1, 2, 3]],
  [{ channels: 'bgr' }, [0, 0.4, 0, 0.2, 1, 0], [1, 3, 1, 2]],
  [{ channels: 'gray' }, [0.299, 0.587 * 0.2 + 0.114 * 0.4], [1, 1, 1, 2]],
  [{ mean: [0.5, 0.2, 0], std: 0.5 }, [1, -1, -0.4, 0, 0, 0.8], [1, 3, 1, 2]],
])('%j', (options, values, dims) =>
  expectClose(imageToTensor(RED_THEN_TEAL, options).tensor, f32(values, dims)),
);

test.each([
  [7, 5],
  [40, 31],
  [9, 50],
  [1, 1],
])("scaling to %dx%d is ONNX's antialiased linear Resize", async (width, height) => {
  const rng = random(width);
  const image = pixels(
    23,
    17,
    Array.from({ length: 4 * 23 * 17 }, (_, at) => (at % 4 === 3 ? 255 : rng.int(0, 255))),
  );
  const x = imageToTensor(image).tensor;
  const resize = model({
    inputs: { x },
    initializers: { sizes: i64([1, 3, height, width]) },
    nodes: [
      node('Resize', ['x', '', '', 'sizes'], 'y', { mode: 'linear', antialias: 1, exclude_outside: 1 }),
    ],
    outputs: 'y',
  });
  expectClose(imageToTensor(image, { width, height }).tensor, (await runReference(resize, { x })).y);
});

test('a letterbox centres the image and says where it went', () => {
  const white = pixels(8, 4, Array(128).fill(255));
  const result = imageToTensor(white, {
    width: 4,
    height: 4,
    fit: 'letterbox',
    background: 51,
    channels: 'gray',
  });
  expect(result).toMatchObject({ scale: { x: 0.5, y: 0.5 }, offset: { x: 0, y: 1 } });
  expectClose(
    result.tensor,
    f32((at) => (at >= 4 && at < 12 ? 1 : 0.2), [1, 1, 4, 4]),
  );
});

test('transparent parts show the background', () => {
  const { tensor: result } = imageToTensor(pixels(2, 1, [9, 9, 9, 0, 0, 0, 0, 51]), {
    background: 255,
    channels: 'gray',
  });
  expectClose(result, f32([1, 0.8], [1, 1, 1, 2]));
});

test('into sets the size, and may be a heap tensor or bytes', async () => {
  const runtime = await createRuntime({ heapBytes: 8 << 20 });
  const into = runtime.tensor('float32', [1, 3, 1, 1]);
  expect(imageToTensor(RED_THEN_TEAL, { into }).tensor).toBe(into);
  expectClose(into, f32([0.5, 0.1, 0.2], [1, 3, 1, 1]));
  runtime.dispose();
  const bytes = imageToTensor(RED_THEN_TEAL, {
    layout: 'nhwc',
    into: tensor('uint8', 0, [1, 1, 2, 3]),
  }).tensor;
  expect([...bytes.data]).toEqual([255, 0, 0, 0, 51, 102]);
});

test.each([
  [null, {}, /Expected ImageData/],
  [{ naturalWidth: 0, naturalHeight: 0, width: 9, height: 9 }, {}, /not loaded/],
  [pixels(2, 2, [1, 2, 3]), {}, /16 bytes, not 3/],
  [{ width: 1, height: 1, data: Float32Array.of(1, 0, 0, 1) }, {}, /must be bytes.*Float32Array/],
  [{ width: 1, height: 1, data: Uint16Array.of(65535, 0, 0, 65535) }, {}, /must be bytes.*Uint16Array/],
  [{ width: 1, height: 1, data: [255, 0, 0, 255] }, {}, /must be bytes.*an Array/],
  [{ width: 1, height: 1, data: null }, {}, /must be bytes.*null/],
  [pixels(0.5, 2, [1, 2, 3, 4]), {}, /cannot be 0.5x2/],
  [RED_THEN_TEAL, { width: 1.5 }, /1.5x1/],
  [RED_THEN_TEAL, { layout: 'NCHW' }, /'nchw' or 'nhwc'/],
  [RED_THEN_TEAL, { mean: [1, 2] }, /list of 3/],
  [RED_THEN_TEAL, { into: f32(0, [1, 4, 1, 2]) }, /\[1, 3, 1, 2\], not float32 of \[1, 4, 1, 2\]/],
])('bad input %# is refused', (image, options, message) => {
  expect(() => imageToTensor(image, options)).toThrow(
    expect.objectContaining({ code: 'INVALID_INPUT', message: expect.stringMatching(message) }),
  );
});

test('in Chromium, every kind of image gives the same tensor', () => expectSourcesAgree('chromium'));
