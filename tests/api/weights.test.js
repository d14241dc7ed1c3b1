import { spawnSync } from 'node:child_process';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { pythonTools } from '../../scripts/lib/toolchain.mjs';
import { expectOutputsClose, f32, mapValues, model, node, runReference, tensor } from '../support/index.js';
import { failure, footprint, inRuntime, values } from './helpers.js';
import { addOne, convNet, image } from './models.js';

const [first, second] = [convNet(1), convNet(2)];
const feeds = image(5, 4);
const UPDATABLE = { updatable: true };

test(
  'regression: restoring a checkpoint does not grow the graph',
  inRuntime(async ({ runtime, load }) => {
    const fresh = [await load(first.bytes, UPDATABLE), await load(second.bytes, UPDATABLE)];
    const outputs = fresh.map((session) => session.run(feeds));
    expectOutputsClose(outputs[0], await runReference(first.bytes, feeds));
    expectOutputsClose(outputs[1], await runReference(second.bytes, feeds));
    const sources = [first, second].map(({ weights, bytes }, index) => [
      weights,
      bytes,
      fresh[index].saveWeights(),
    ]);

    const session = await load(second.bytes, UPDATABLE);
    const measure = () => ({ ...footprint(runtime), steps: session.profile(feeds).length });
    const before = measure();
    for (let restore = 0; restore < 1000; restore++) {
      await session.updateWeights(sources[restore % 2][restore % 3]);
      expect(session.run(feeds)).toEqual(outputs[restore % 2]);
    }
    expect(measure()).toEqual(before);
  }),
);

test(
  'some weights can be updated alone, from heap tensors too',
  inRuntime(async ({ scope, load }) => {
    const session = await load(first.bytes, { updatable: ['variance', 'dense'] });
    const variance = scope.tensor('float32', [8]);
    variance.data.set(second.weights.variance.data);
    const expectWeights = async (changed) => {
      const bytes = model({ ...first.description, initializers: { ...first.weights, ...changed } });
      expectOutputsClose(session.run(feeds), await runReference(bytes, feeds));
    };
    await session.updateWeights({ variance });
    await expectWeights({ variance: second.weights.variance });
    await session.updateWeights(second.bytes);
    await expectWeights({ variance: second.weights.variance, dense: second.weights.dense });
    await failure(
      session.updateWeights({ bias: second.weights.bias }),
      'INVALID_INPUT',
      /'bias'.*'variance'/,
    );
  }),
);

test(
  'rename maps and skips names',
  inRuntime(async ({ load }) => {
    const session = await load(first.bytes, UPDATABLE);
    const prefixed = convNet(2, { prefix: 'online/' });
    const rename = (name) => (name.endsWith('bias') ? null : name.replace('online/', ''));
    const expected = await runReference(
      model({ ...first.description, initializers: { ...second.weights, bias: first.weights.bias } }),
      feeds,
    );
    for (const source of [prefixed.bytes, prefixed.description.initializers]) {
      await session.updateWeights(first.weights);
      await failure(session.updateWeights(source), 'INVALID_INPUT', /'online\/kernel'.*rename/);
      await session.updateWeights(source, { rename });
      expectOutputsClose(session.run(feeds), expected);
    }
  }),
);

test(
  'a wrong checkpoint changes no weight',
  inRuntime(async ({ load }) => {
    const session = await load(first.bytes, UPDATABLE);
    const saved = (await load(second.bytes, UPDATABLE)).saveWeights();
    const [weights, outputs] = [session.saveWeights(), session.run(feeds)];
    const edited = (from, to) =>
      Buffer.from(Buffer.from(saved).toString('latin1').replace(from, to), 'latin1');
    const misnamed = { rename: (name) => name.replace('bias', 'bais') };
    for (const [source, code, message, options] of [
      [{ ...second.weights, extra: f32([1]) }, 'INVALID_INPUT', /'extra'/],
      [{ ...second.weights, bias: f32(1, [1, 5]) }, 'INVALID_INPUT', /'bias'.*\[5\].*\[1, 5\]/],
      [{ ...second.weights, bias: tensor('float64', 1, [5]) }, 'INVALID_INPUT', /'bias'.*float32.*float64/],
      [{ ...second.weights, bias: [1, 2] }, 'INVALID_INPUT', /'bias' must be a tensor/],
      [second.bytes, 'INVALID_INPUT', /'bais'/, misnamed],
      [saved, 'INVALID_INPUT', /'bais'/, misnamed],
      [saved, 'INVALID_INPUT', /two weights for 'mean'/, { rename: (name) => name.replace('shift', 'mean') }],
      [saved, 'INVALID_INPUT', /rename must return/, { rename: () => {} }],
      [convNet(2, { channels: 9 }).bytes, 'INVALID_INPUT', /'kernel'/],
      [saved.subarray(0, -1), 'INVALID_MODEL', /cut off/],
      [saved.subarray(0, 50), 'INVALID_MODEL', /cut off/],
      [edited('"shape"', '"shape '), 'INVALID_MODEL', /JSON/],
      [edited('"shape"', '"shapf"'), 'INVALID_MODEL', /shape/],
      [edited('"F32"', '"F64"'), 'INVALID_MODEL', /bytes/],
      [edited('"F32"', '"I32"'), 'INVALID_INPUT', /float32.*I32/],
      [second.bytes.subarray(0, 900), 'INVALID_MODEL', /cut off/],
      [Buffer.from('<html>'), 'INVALID_MODEL', /checkpoint is an HTML page/],
      [undefined, 'INVALID_INPUT', /weights/],
    ]) {
      await failure(session.updateWeights(source, options), code, message);
      expect([session.saveWeights(), session.run(feeds)]).toEqual([weights, outputs]);
    }
    await failure(
      session.updateWeights(second.bytes, { rename: (name) => (session.dispose(), name) }),
      'DISPOSED',
    );
  }),
);

test(
  'a session has no updatable weights unless it asks for them',
  inRuntime(async ({ load }) => {
    const session = await load(addOne);
    await failure(session.updateWeights({ one: f32(2) }), 'INVALID_INPUT', /updatable: true/);
    await failure(() => session.saveWeights(), 'INVALID_INPUT', /updatable: true/);
  }),
);

test(
  'the safetensors library reads what saveWeights writes, and the reverse',
  inRuntime(async ({ load }) => {
    const weightsFrom = (start) => ({
      half: tensor('float16', (at) => start + at, [3]),
      'poids/é': f32((at) => start - at, [2, 2]),
      scalar: tensor('float64', start),
      empty: f32([], [0, 2]),
    });
    const copier = (initializers) => {
      const names = Object.keys(initializers);
      const outputs = Object.fromEntries(names.map((name) => [`${name}'`, initializers[name].type]));
      return load(
        model({ nodes: names.map((name) => node('Neg', name, `${name}'`)), initializers, outputs }),
        UPDATABLE,
      );
    };
    const [source, target] = [await copier(weightsFrom(3)), await copier(weightsFrom(0))];

    const python = path.join(pythonTools('safetensors', ['safetensors==0.6.2']), 'python');
    const script = fileURLToPath(new URL('safetensors_peer.py', import.meta.url));
    const { stdout, stderr } = spawnSync(python, [script], { input: source.saveWeights() });
    expect(String(stderr)).toMatch(/^\{/);
    const hex = (data) => Buffer.from(data.buffer).toString('hex');
    expect(JSON.parse(stderr)).toEqual(
      mapValues(weightsFrom(3), ({ type, dims, data }) => [type, dims, hex(data)]),
    );

    await target.updateWeights(stdout, {
      rename: (name) => (name === 'steps' ? null : name.replace('module.', '')),
    });
    expect(values(target.run({})["scalar'"])).toEqual([-3]);
    expect(target.run({})).toEqual(source.run({}));
  }),
);

describe('narrow floats in a safetensors file', () => {
  function checkpoint(dtype, bytes) {
    const header = Buffer.from(JSON.stringify({ w: { dtype, shape: [5], data_offsets: [0, bytes.length] } }));
    return Buffer.concat([
      Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer),
      header,
      Buffer.from(bytes),
    ]);
  }
  const holding = (w) =>
    model({ nodes: [node('Cast', 'w', 'y', { to: 1 })], initializers: { w }, outputs: { y: 'float32' } });
  const BF16 = [0x80, 0x3f, 0x20, 0xc0, 0x01, 0x00, 0x80, 0xff, 0xc0, 0x7f];
  const BF16_VALUES = [1, -2.5, 2 ** -133, -Infinity, NaN];

  test.each([
    ['BF16', BF16, BF16_VALUES],
    ['F8_E4M3', [0x38, 0xc2, 0x01, 0x7e, 0x7f], [1, -2.5, 2 ** -9, 448, NaN]],
    ['F8_E5M2', [0x3c, 0xc1, 0x01, 0xfc, 0x7d], [1, -2.5, 2 ** -16, -Infinity, NaN]],
  ])('%s widens to a float32 or float64 weight', (dtype, bytes, expected) =>
    inRuntime(async ({ load }) => {
      for (const type of ['float32', 'float64']) {
        const session = await load(holding(tensor(type, 0, [5])), UPDATABLE);
        await session.updateWeights(checkpoint(dtype, bytes));
        expect(values(session.run({}).y)).toEqual(expected);
      }
    })(),
  );

  test(
    'a bfloat16 weight is updated and saved as it is',
    inRuntime(async ({ load }) => {
      const bytes = holding({ type: 'bfloat16', dims: [5], data: new Uint16Array(5) });
      const [session, copy] = [await load(bytes, UPDATABLE), await load(bytes, UPDATABLE)];
      await session.updateWeights(checkpoint('BF16', BF16));
      await copy.updateWeights(session.saveWeights());
      expect(values(copy.run({}).y)).toEqual(BF16_VALUES);
    }),
  );
});
