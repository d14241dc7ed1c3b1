import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { unzipSync, zipSync } from 'fflate';
import jpeg from 'jpeg-js';
import { PNG } from 'pngjs';
import { root } from '../../scripts/lib/system.mjs';
import { tinyDecoder } from '../generate/decoders.js';
import { upscaler } from '../models/networks.js';
import { f32, model, node, random } from '../support/index.js';

const folder = fs.mkdtempSync(path.join(tmpdir(), 'plateau clé '));
afterAll(() => fs.rmSync(folder, { recursive: true }));

const read = (name) => fs.readFileSync(path.join(folder, name));
function write(name, content) {
  fs.writeFileSync(path.join(folder, name), content);
  return name;
}

const plateau = (...args) =>
  spawnSync(process.execPath, [path.join(root, 'dist/cli.js'), ...args], { cwd: folder, encoding: 'utf8' });

function json(...args) {
  const { status, stdout, stderr } = plateau(...args, '--json');
  if (status !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

/** A model that returns each input under the name that `outputName` gives. */
function echo(file, types, outputName = (name) => `${name}2`) {
  const names = Object.keys(types);
  const nodes = names.map((name) => node('Identity', name, outputName(name)));
  return write(file, model({ inputs: types, nodes, outputs: names.map(outputName) }));
}

/** As the format's specification lays it out. */
function npy(descr, shape, body, { order = 'False', version = 1 } = {}) {
  const text = `{'descr': '${descr}', 'fortran_order': ${order}, 'shape': ${shape}, }`;
  const length = Buffer.alloc(version === 1 ? 2 : 4);
  length.writeUInt16LE(120 - length.length);
  const header = [Buffer.from('\x93NUMPY', 'latin1'), Buffer.of(version, 0), length];
  return Buffer.concat([...header, Buffer.from(`${text.padEnd(119 - length.length)}\n`), body]);
}

const bytes = (array) => Buffer.from(array.buffer);

const dense = write(
  'dense.onnx',
  model({
    inputs: { x: ['float32', ['batch', 4]] },
    nodes: [node('MatMul', ['x', 'w'], 'product'), node('Softmax', 'product', 'y')],
    initializers: { w: random(1).f32([4, 256]) },
    outputs: { y: ['float32', ['batch', 256]] },
    metadata: { note: '\x1b[2Jtext\x9b\u202e\u200f' },
  }),
);

/** A decoder's ports, as exporters name them. It runs only if the mask covers the past and the new tokens. */
function decoder(total) {
  const layers = [0, 1, 2, 3];
  const past = ['float32', ['batch_size', 'past_sequence_length']];
  return write(
    `decoder ${total}.onnx`,
    model({
      inputs: {
        tokens: ['float32', ['batch_size', 'sequence_length']],
        mask: ['float32', ['batch_size', total]],
        ...Object.fromEntries(layers.map((layer) => [`past.${layer}.key`, past])),
      },
      nodes: layers.flatMap((layer) => [
        node('Concat', [`past.${layer}.key`, 'tokens'], `all${layer}`, { axis: 1 }),
        node('Mul', [`all${layer}`, 'mask'], `present.${layer}.key`),
      ]),
      outputs: Object.fromEntries(layers.map((layer) => [`present.${layer}.key`, 'float32'])),
    }),
  );
}

describe('inspect', () => {
  test('gives ports, and the heap for a shape', () => {
    const { inputs, memory } = json('inspect', dense, '--shape', 'x=4096,4');
    expect(inputs).toEqual([{ name: 'x', type: 'float32', dims: ['batch', 4] }]);
    expect(memory.exact).toBe(true);
    expect(memory.runBytes).toBeGreaterThanOrEqual(4096 * 256 * 4);
  });

  test("says what is open, and keeps a file's text from the terminal", () => {
    const { stdout } = plateau('inspect', dense);
    expect(stdout).toMatch(/x +float32 \[batch, 4\].*--shape.*batch +open.*at least/s);
    expect(stdout).toContain('\\u001b[2Jtext\\u009b\\u202e\\u200f');
  });

  test('escapes the same characters in JSON, which keeps its meaning', () => {
    const { stdout } = plateau('inspect', dense, '--json');
    expect(stdout).toMatch(/^[ -~]*\n$/);
    expect(JSON.parse(stdout).metadata.note).toBe('\x1b[2Jtext\x9b\u202e\u200f');
  });

  test('takes dimensions by name, groups repeated ports and ends with the heap', () => {
    const file = decoder('total_sequence_length');
    const shapes = ['--shape', 'batch_size=1,sequence_length=100000'];
    const { stdout } = plateau('inspect', file, ...shapes);
    expect(stdout).toMatch(/past\.\{0\.\.3\}\.key \(4\) +float32.*present\.\{0\.\.3\}\.key/s);
    expect(stdout).toMatch(/total_sequence_length +100000 +assumed/);
    expect(stdout).toMatch(/\nHeap needed\n {2}for full speed +[\d.]+ MiB.*\n {2}the least +[\d.]+ MiB.*\n$/);
    expect(json('inspect', file, ...shapes).memory.runBytes).toBeGreaterThanOrEqual(4 * 100000 * 4);
  });

  test('gives the least heap beside the one for full speed, and a run fits in it', () => {
    const [file, shape] = [write('upscaler.onnx', upscaler()), ['-s', 'batch=1,height=300,width=200']];
    const { heapBytes, minHeapBytes } = json('inspect', file, ...shape).memory;
    expect(minHeapBytes).toBeLessThan(heapBytes / 2);
    expect(plateau('inspect', file, ...shape).stdout).toMatch(
      new RegExp(`heapBytes: ${heapBytes}\\)\n.*minHeapBytes: ${minHeapBytes}\\)\n$`),
    );
    const { after } = json('soak', file, ...shape, '-n', '1', '--heap', String(minHeapBytes));
    expect(after.heapBytes).toBe(minHeapBytes);
  });

  test('says whether the heap is a bound, and takes one for an output', () => {
    const inputs = { x: ['float32', [1000]], dims: ['int64', [1]] };
    const ports = (op, from) => model({ inputs, nodes: [node(op, from, 'y')], outputs: ['y'] });
    expect(plateau('inspect', write('some.onnx', ports('NonZero', 'x'))).stdout).toMatch(
      /full speed +at most/,
    );
    const file = write('any.onnx', ports('ConstantOfShape', 'dims'));
    expect(plateau('inspect', file).stdout).toMatch(/full speed +at least/);
    const { memory } = json('inspect', file, '--shape', 'y=1000000');
    expect(memory.bound).toBe('upper');
    expect(memory.runBytes).toBeGreaterThanOrEqual(4_000_000);
  });

  test('lists unsupported operators and fails', () => {
    const nodes = [node('Frobnicate', 'x', 'a'), node('Twiddle', 'a', 'y')];
    const file = write('odd.onnx', model({ inputs: { x: 'float32' }, nodes, outputs: ['y'] }));
    expect(plateau('inspect', file)).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/Frobnicate.*Twiddle/s),
    });
  });
});

describe('run', () => {
  test('reads every spelling of one array alike', () => {
    const rows = Float32Array.from({ length: 12 }, (_, index) => index);
    const columns = Float32Array.of(0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11);
    const text = '[[[0,1],[2,3],[4,5]],\r\n[[6,7],[8,9],[10,11]]]\r\n';
    const files = {
      plain: npy('<f4', '(2, 3, 2)', bytes(rows)),
      second: npy('<f4', '(2L, 3L, 2L)', bytes(rows), { version: 2 }),
      fortran: npy('<f4', '(2, 3, 2)', bytes(columns), { order: 'True' }),
      big: npy('>f4', '(2, 3, 2)', bytes(columns.slice()).swap32(), { order: 'True' }),
      handwritten: `// rows\n${text.replace('11]', '+11.,]')}`,
      bom: `\ufeff${text}`,
      double: npy('<f8', '(2, 3, 2)', bytes(Float64Array.from(rows))),
      long: npy('<i8', '(2, 3, 2)', bytes(BigInt64Array.from(rows, BigInt))),
      typed: JSON.stringify({ type: 'uint8', dims: [2, 3, 2], data: [...rows] }),
      archive: zipSync({ 'arr_0.npy': npy('<f4', '(2, 3, 2)', bytes(rows)) }),
      flat: JSON.stringify({ type: 'float32', dims: [2, 3, 2], data: [...rows] }),
    };
    const names = Object.keys(files);
    const file = echo('spellings.onnx', Object.fromEntries(names.map((name) => [name, 'float32'])));
    const outputs = json(
      'run',
      file,
      ...names.flatMap((name) => ['-i', `${name}=${write(name, files[name])}`]),
    );
    for (const name of names)
      expect(outputs[`${name}2`]).toEqual({ type: 'float32', dims: [2, 3, 2], data: [...rows] });
  });

  test('keeps every type exact, through JSON and .npy', () => {
    const tensors = {
      a: { type: 'int64', dims: [2], data: [-1, '9007199254740993'] },
      b: { type: 'float64', dims: [3], data: ['NaN', '-Infinity', 0.1] },
      c: { type: 'float16', dims: [3], data: [-1.5, 2 ** -24, 'Infinity'] },
      d: { type: 'bool', dims: [], data: [true] },
      e: { type: 'string', dims: [2], data: ['né😀', '7'] },
    };
    const names = Object.keys(tensors);
    const file = echo('types.onnx', Object.fromEntries(names.map((name) => [name, tensors[name].type])));
    json('run', file, '-i', write('types.json', JSON.stringify(tensors)), '-o', 'types');
    expect(read('types/a2.npy')).toEqual(npy('<i8', '(2,)', bytes(BigInt64Array.of(-1n, 9007199254740993n))));
    expect(read('types/d2.npy')).toEqual(npy('|b1', '()', Buffer.of(1)));
    json('run', file, ...names.flatMap((name) => ['-i', `${name}=types/${name}2.npy`]), '-o', 'again.json');
    expect(Object.values(JSON.parse(read('again.json')))).toEqual(Object.values(tensors));
  });

  test('reads and writes .npz, and converts ids', () => {
    const file = echo('pair.onnx', { ids: 'int64', mask: 'bool' });
    const archive = zipSync({
      'ids.npy': npy('<i4', '(2,)', bytes(Int32Array.of(-7, 101))),
      'mask.npy': npy('<f8', '(2,)', bytes(Float64Array.of(1, 0))),
    });
    json('run', file, '-i', write('pair.npz', archive), '-o', 'out.npz');
    const members = unzipSync(read('out.npz'));
    expect(Buffer.from(members['ids2.npy'])).toEqual(npy('<i8', '(2,)', bytes(BigInt64Array.of(-7n, 101n))));
    expect(Buffer.from(members['mask2.npy'])).toEqual(npy('|b1', '(2,)', Buffer.of(1, 0)));
  });

  test("reads Python's bare NaN, and a path with a colon", () => {
    const file = echo('ckpt-08:30.onnx', { x: 'float32', y: 'float32', text: 'string' });
    const input = write('at-08:30.json', '{"x": [NaN, -Infinity, 1e-05], "text": ["a NaN, \\u00e9"]}');
    const { x2, y2, text2 } = json('run', file, '-i', input, '-i', 'y=-Infinity');
    expect(x2.data).toEqual(['NaN', '-Infinity', Math.fround(1e-5)]);
    expect([y2.data, text2.data]).toEqual([['-Infinity'], ['a NaN, é']]);
  });

  test("outputs' names neither leave the folder nor collide", () => {
    const file = echo('names.onnx', { '/a': 'float32', ':A': 'float32' }, (name) => `..${name}`);
    json('run', file, '-i', '/a=1', '-i', ':A=[2]', '-o', 'names');
    expect(fs.readdirSync(path.join(folder, 'names')).sort()).toEqual(['_._A-2.npy', '_._a.npy']);
  });
});

describe('a picture', () => {
  const data = Buffer.of(255, 0, 0, 255, 0, 51, 102, 255);
  const redThenTeal = write('two.png', PNG.sync.write({ width: 2, height: 1, data }));

  test.each([
    [['float32', ['n', 3, 'h', 'w']], [], f32([1, 0, 0, 0.2, 0, 0.4], [1, 3, 1, 2])],
    [['uint8', [1, 'h', 'w', 3]], [], f32([255, 0, 0, 0, 51, 102], [1, 1, 2, 3])],
    [['float64', [3, 1, 1]], ['--channels', 'bgr'], f32([0.2, 0.1, 0.5], [3, 1, 1])],
    [
      ['float32', ['n', 1, 'h', 'w']],
      ['-s', 'w=1', '--mean', '1', '--std', '2'],
      f32([((0.299 + 0.587 * 0.2 + 0.114 * 0.4) / 2 - 1) / 2], [1, 1, 1, 1]),
    ],
  ])('becomes %j with %j', (type, options, expected) => {
    const { x2 } = json('run', echo('picture.onnx', { x: type }), '-i', redThenTeal, ...options);
    expect(x2.dims).toEqual(expected.dims);
    expect(x2.data).toEqual([...expected.data].map((value) => expect.closeTo(value, 5)));
  });

  test("is turned as its JPEG's Exif data says", () => {
    // Stored 16 wide and 24 high, with one white corner at the top left.
    const pixels = Buffer.alloc(4 * 16 * 24).map((_, at) => (at % 64 < 32 && at < 8 * 64 ? 255 : 0));
    const stored = jpeg.encode({ width: 16, height: 24, data: pixels }, 100).data;
    const turned = (orientation) => {
      const exif = `ffe10022 457869660000 4d4d002a00000008 0001 0112 0003 00000001 000${orientation}0000 00000000`;
      const parts = [stored.subarray(0, 2), Buffer.from(exif.replaceAll(' ', ''), 'hex'), stored.subarray(2)];
      return write(`${orientation}.jpg`, Buffer.concat(parts));
    };
    // The white corner as shown: top left, top right, bottom left or bottom right.
    const corners = { 1: 0, 2: 1, 3: 3, 4: 2, 5: 0, 6: 1, 7: 3, 8: 2 };
    const names = Object.keys(corners);
    const file = echo('turns.onnx', Object.fromEntries(names.map((name) => [name, ['uint8', [null, null]]])));
    const outputs = json('run', file, ...names.flatMap((name) => ['-i', `${name}=${turned(name)}`]));
    for (const name of names) {
      const { dims, data: grey } = outputs[`${name}2`];
      expect(dims).toEqual(name < 5 ? [24, 16] : [16, 24]);
      const isWhite = [0, dims[1] - 1, -dims[1], -1].map((at) => grey.at(at) > 128);
      expect(isWhite).toEqual([0, 1, 2, 3].map((corner) => corner === corners[name]));
    }
  });
});

test.each([
  ['total_sequence_length', [], [64, 0, 64]],
  ['past_sequence_length + 1', ['-s', 'sequence_length=2', '-s', 'past_sequence_length=7'], [2, 7, 9]],
  ['total_sequence_length', ['-s', 'tokens=1,3', '-s', 'total_sequence_length=8'], [3, 5, 8]],
])("a decoder's made-up inputs agree on %s with %j", (total, options, lengths) => {
  const { shapes } = json('soak', decoder(total), '-n', '1', ...options);
  expect([shapes.tokens, shapes['past.3.key'], shapes.mask]).toEqual(lengths.map((length) => [1, length]));
});

test("a decoder's head size is found where the file leaves it open", () => {
  const file = write('genai.onnx', tinyDecoder('llama', 'genai').bytes);
  const options = ['-s', 'batch_size=1,sequence_length=5'];
  expect(plateau('inspect', file, ...options).stdout).toMatch(/kv_cache_dim +16 +assumed\nMemory/);
  expect(json('soak', file, '-n', '1', ...options).shapes['past_key_values.1.key']).toEqual([1, 2, 0, 16]);
});

test('bench times runs and operators', () => {
  const { runs, shapes, milliseconds, operators } = json('bench', dense, '--runs', '5', '--shape', 'x=8,4');
  expect({ runs, shapes }).toEqual({ runs: 5, shapes: { x: [8, 4] } });
  expect(milliseconds.median).toBeGreaterThanOrEqual(milliseconds.best);
  expect(operators.map(({ op }) => op).join()).toContain('Softmax');
});

describe('soak', () => {
  test('without a model, classifies a digit', () => {
    const result = json('soak', '--runs', '50');
    expect(result).toMatchObject({ label: 7, digit: 7, runs: 50, flat: true });
    expect(result.after.usedBytes).toBe(result.before.usedBytes);
  });

  test('finds sizes for open dimensions that the model accepts', () => {
    const initializers = { w: random(2).f32([2, 1, 100]) };
    const inputs = { x: ['float32', ['batch', 1, 'samples']] };
    const file = write(
      'wide.onnx',
      model({ inputs, initializers, nodes: [node('Conv', ['x', 'w'], 'y')], outputs: ['y'] }),
    );
    expect(plateau('soak', file, '-n', '3').stdout).toMatch(
      /\[1, 1, 256\] +made up.*3 runs.*usedBytes.*as it was/s,
    );
  });
});

const ids = echo('ids.onnx', { ids: 'int32' });

test.each([
  [[], 2, /must be inspect, run, bench, soak or chat/],
  [['run'], 2, /needs a model/],
  [['run', dense, '--fast'], 2, /Unknown option '--fast'/],
  [['inspect', dense, '--runs', '3'], 2, /takes no --runs/],
  [['inspect', dense, '--shape', 'x=1,-3'], 2, /--shape takes/],
  [['inspect', dense, '--shape', 'z=1'], 1, /no input 'z'.*'x'/],
  [['inspect', dense, '--shape', 'batch=1,2'], 1, /is a dimension/],
  [['run', dense, '-i', 'x=[[1e300,0,0,0]]'], 1, /float32, which cannot hold 1e\+300/],
  [['run', ids, '-i', write('half.npy', npy('<f8', '(1,)', bytes(Float64Array.of(1.5))))], 1, /hold 1\.5/],
  [['run', ids, '-i', write('ansi.json', Buffer.from('{"é":1}', 'latin1'))], 1, /ansi\.json is not UTF-8/],
  [['run', ids, '-i', write('wide.json', Buffer.from('\ufeff{}', 'utf16le'))], 1, /wide\.json is not UTF-8/],
  [['run', ids, '-i', write('cut.npz', 'PK\x03\x04')], 1, /cut\.npz is a zip archive that is damaged/],
  [['run', ids, '-i', write('cut.png', Buffer.from('\x89PNG', 'latin1'))], 1, /cut\.png cannot be read/],
  [['run', echo('list.onnx', { x: ['float32', [4]] }), '-i', 'cut.png'], 1, /not one image/],
  [['inspect', 'absent.onnx'], 1, /FETCH_FAILED.*absent\.onnx/],
  [['run', dense], 1, /INVALID_INPUT.*'x'/],
  [['run', dense, '-i', 'x=absent.npy'], 1, /no such file.*absent\.npy/],
  [['run', dense, '-i', 'x=1,2,3'], 1, /Input 'x'.*write JSON/],
  [['run', dense, '-i', 'x=[[1,2],[3]]'], 1, /rows of different lengths/],
  [['run', dense, '-i', 'x={"type":{"toString":1},"data":1}'], 1, /must name its type/],
  [['run', dense, '-i', write('cut.npy', npy('<f4', '(1, 4)', Buffer.alloc(3)))], 1, /cut off/],
  [['run', dense, '-i', write('object.npy', npy('|O', '(1,)', Buffer.alloc(8)))], 1, /dtype '\|O'/],
  [['soak', dense, '--shape', 'x=4096,4', '--heap', '1MiB'], 1, /OUT_OF_MEMORY/],
])('%j fails with code %i', (args, status, message) => {
  const result = plateau(...args, '--json');
  expect(result).toMatchObject({ status, stderr: expect.stringMatching(message) });
  expect(result.stderr).toContain(JSON.parse(result.stdout).error.message);
});
