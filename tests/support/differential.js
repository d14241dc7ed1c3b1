// Runs a model on Plateau, through the public API, and compares it with native onnxruntime.
import assert from 'node:assert/strict';
import { recordCase } from '../engines/record.js';
import { keepAsSeed } from '../robustness/case-file.js';
import { model, node } from './builder.js';
import { checkedRun } from './checked-run.js';
import { expectOutputsClose } from './compare.js';
import { runReference } from './reference.js';
import { forgetSharedRuntimes, sharedRuntimes } from './runtimes.js';
import { mapValues } from './tensors.js';

export { checkedRun };

/** `outputShapes` must give the dims of a real run, wherever it gives any. */
export function expectShapesPredicted(session, feeds, outputs) {
  const predicted = session.outputShapes(feeds);
  for (const [name, { dims }] of Object.entries(outputs)) {
    const guess = predicted[name];
    if (guess === null) continue;
    const agrees =
      guess?.length === dims.length && guess.every((dim, axis) => dim === null || dim === dims[axis]);
    assert.ok(agrees, `outputShapes gives [${guess}] for "${name}", the run [${dims}]`);
  }
}

/** Calls `use` with a session on each kernel set, checks that the heap is given back, and returns the last result. */
export async function withSessions(source, use, loadOptions) {
  let result;
  for (const runtime of await sharedRuntimes()) {
    const baseline = runtime.memory().usedBytes;
    let session;
    try {
      session = await runtime.load(source, loadOptions);
      result = await use(session);
      session.dispose();
      assert.equal(
        runtime.memory().usedBytes - baseline,
        0,
        'Disposing the session did not restore usedBytes',
      );
    } catch (error) {
      if (error.name === 'RuntimeError') forgetSharedRuntimes();
      else session?.dispose();
      error.message = `[${runtime.kernels}] ${error.message}`;
      throw error;
    }
  }
  return result;
}

function declareInputs(feeds, dynamic) {
  return mapValues(feeds, ({ type, dims }, name) => [
    type,
    dynamic ? dims.map((_, axis) => `${name}_${axis}`) : dims,
  ]);
}

/** Bytes as they are. A description gets its missing input and output types from the tensors. */
function toBytes(source, feeds, { dynamic }, results) {
  if (!source.nodes) return source;
  const typed = (names) => Object.fromEntries([names].flat().map((name) => [name, results[name].type]));
  const namesOnly = typeof source.outputs === 'string' || Array.isArray(source.outputs);
  const outputs = results && namesOnly ? typed(source.outputs) : source.outputs;
  return model({ inputs: declareInputs(feeds, dynamic), ...source, outputs });
}

/**
 * `source` is a model's bytes or its description; `feeds` may be a list, run in turn on one session.
 * Options: the tolerances of `difference`; `dynamic`, to declare every input dimension open; `load`
 * and `reference`, the two runtimes' options; `expected`, outputs worked out from the specification
 * (a list if `feeds` is one), for what onnxruntime cannot run. Returns Plateau's last outputs.
 */
export async function expectMatchesReference(source, feeds, options = {}) {
  const cases = [feeds].flat();
  const declared = { dynamic: cases.length > 1, ...options };
  const expected = options.expected ? [options.expected].flat() : [];
  for (const inputs of cases.slice(expected.length)) {
    expected.push(await runReference(toBytes(source, cases[0], declared), inputs, options.reference));
  }
  const compare = (session) => {
    let outputs;
    cases.forEach((inputs, index) => {
      // The second run must not depend on what the first one left in the operators.
      for (let run = 0; run < 2; run++) {
        outputs = checkedRun(session, inputs);
        expectOutputsClose(outputs, expected[index], options);
      }
      expectShapesPredicted(session, inputs, outputs);
    });
    return outputs;
  };
  const bytes = toBytes(source, cases[0], declared, expected[0]);
  keepAsSeed(bytes, cases[0]);
  const outputs = await withSessions(bytes, compare, options.load);
  const { load, expected: _given, reference: _reference, ...tolerance } = options;
  const runs = cases.map((inputs, index) => ({ feeds: inputs, expected: expected[index] }));
  recordCase({ model: bytes, load, tolerance, runs });
  return outputs;
}

/** Marks an input of a one-node model as an initializer. */
export const weight = (tensor) => ({ ...tensor, isWeight: true });

/** The description and feeds of a one-node model. Inputs are x0, x1...; outputs y0, y1...; null skips an input. */
export function oneNode(op, inputs, attributes, { opset, outputs = 1, weights = [] } = {}) {
  const feeds = {};
  const initializers = {};
  const inputNames = inputs.map((input, index) => {
    if (!input) return '';
    (input.isWeight || weights.includes(index) ? initializers : feeds)[`x${index}`] = input;
    return `x${index}`;
  });
  const wanted = Array.isArray(outputs) ? outputs : Array(outputs).fill(true);
  const outputNames = wanted.map((isWanted, index) => (isWanted ? `y${index}` : ''));
  const nodes = [node(op, inputNames, outputNames, attributes)];
  return { description: { opset, nodes, initializers, outputs: outputNames.filter(Boolean) }, feeds };
}

function describeCall(op, inputs, attributes) {
  const operands = inputs.map((input) => (input ? `${input.type}[${input.dims}]` : '-'));
  const settings = JSON.stringify(attributes, (_, value) =>
    typeof value === 'bigint' ? String(value) : value,
  );
  return `${op}(${operands.join(', ')}) ${settings.slice(0, 400)}`;
}

/**
 * `expectMatchesReference` for one node. Further options: `opset`; `outputs`, a count or a list of
 * flags; `weights`, the indices of the inputs that are initializers. `expected` and the result are lists.
 */
export async function expectNodeMatches(op, inputs, attributes = {}, options = {}) {
  const names = (tensors) =>
    Object.fromEntries(tensors.map((tensor, index) => [description.outputs[index], tensor]));
  const { description, feeds } = oneNode(op, inputs, attributes, {
    outputs: options.expected?.length,
    ...options,
  });
  try {
    const expected = options.expected && names(options.expected);
    const outputs = await expectMatchesReference(description, feeds, { ...options, expected });
    return description.outputs.map((name) => outputs[name]);
  } catch (error) {
    throw new Error(`${describeCall(op, inputs, attributes)}\n${error.message}`, { cause: error });
  }
}

/** Plateau's outputs alone. Outputs that a description gives by name are declared float32. */
export function runPlateau(source, feeds, options = {}) {
  const floats =
    source.nodes && Object.fromEntries([source.outputs].flat().map((name) => [name, { type: 'float32' }]));
  return withSessions(
    toBytes(source, feeds, options, floats),
    (session) => checkedRun(session, feeds),
    options.load,
  );
}

/** The load or the run must throw a PlateauError with this code (or one of these), and leave the heap as it was. */
export async function expectFails(source, feeds, code, message = /./, options = {}) {
  const usedBytes = async () => (await sharedRuntimes()).map((runtime) => runtime.memory().usedBytes).join();
  const before = await usedBytes();
  await assert.rejects(runPlateau(source, feeds, options), (error) => {
    assert.ok([code].flat().includes(error.code), `Expected ${code}, got ${error.code}: ${error.message}`);
    assert.match(error.message, message);
    return true;
  });
  assert.equal(await usedBytes(), before, 'The failure changed usedBytes');
}

export function expectNodeFails(op, inputs, attributes, code, message, options = {}) {
  const { description, feeds } = oneNode(op, inputs, attributes, options);
  return expectFails(description, feeds, code, message, options);
}
