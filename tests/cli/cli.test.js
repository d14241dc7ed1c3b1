import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { root } from '../../scripts/lib/system.mjs';
import { model, node, random } from '../support/index.js';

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
    metadata: { note: '\x1b[2Jtext' },
  }),
);

describe('inspect', () => {
  test('gives ports, and the heap for a shape', () => {
    const { inputs, memory } = json('inspect', dense, '--shape', 'x=4096,4');
    expect(inputs).toEqual([{ name: 'x', type: 'float32', dims: ['batch', 4] }]);
    expect(memory.exact).toBe(true);
    expect(memory.runBytes).toBeGreaterThanOrEqual(4096 * 256 * 4);
  });

  test("says what is open, and keeps a file's text from the terminal", () => {
    const { stdout } = plateau('inspect', dense);
    expect(stdout).toMatch(/x +float32 \[batch, 4\].*at least.*--shape/s);
    expect(stdout).toContain('\\u001b[2Jtext');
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
      bom: `\ufeff${text}`,
      utf16: Buffer.from(`\ufeff${text}`, 'utf16le'),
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

  test("outputs' names neither leave the folder nor collide", () => {
    const file = echo('names.onnx', { '/a': 'float32', ':A': 'float32' }, (name) => `..${name}`);
    json('run', file, '-i', '/a=1', '-i', ':A=[2]', '-o', 'names');
    expect(fs.readdirSync(path.join(folder, 'names')).sort()).toEqual(['_._A-2.npy', '_._a.npy']);
  });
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

test.each([
  [[], 2, /must be inspect, run, bench or soak/],
  [['run'], 2, /needs a model/],
  [['run', dense, '--fast'], 2, /Unknown option '--fast'/],
  [['inspect', dense, '--runs', '3'], 2, /takes no --runs/],
  [['inspect', dense, '--shape', 'x=1,-3'], 2, /--shape takes/],
  [['inspect', dense, '--shape', 'z=1'], 1, /no input 'z'.*'x'/],
  [['inspect', 'absent.onnx'], 1, /FETCH_FAILED.*absent\.onnx/],
  [['run', dense], 1, /INVALID_INPUT.*'x'/],
  [['run', dense, '-i', 'x=absent.npy'], 1, /no such file.*absent\.npy/],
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
