// The registry against the schemas of the installed onnx and onnxruntime. After an upgrade of either, the
// failures here are the operators, versions, attributes and types that are new.
import { readFileSync } from 'node:fs';
import { sharedRuntimes } from '../../support/index.js';
import { onnxSchemas } from '../../support/onnx/package.js';
import { modelOf } from './schema-nodes.js';

const OLDEST_OPSET = 7;

const schemas = (await onnxSchemas()).filter(({ domain }) => !domain.startsWith('ai.onnx.preview'));
const [runtime] = await sharedRuntimes();
const registered = runtime[Symbol.for('plateau.operators')]();

/** Every version of a registered operator that some supported opset has, with the first such opset. */
const versions = schemas.flatMap((schema, index) => {
  const opset = Math.max(schema.since, schema.domain === '' ? OLDEST_OPSET : 1);
  const next = schemas[index + 1];
  const isReplaced = next?.op === schema.op && next.since <= opset;
  // No node makes a map, so `modelOf` has no way to feed one.
  const takesMap = schema.inputs.some(({ types }) => types[0].startsWith('map'));
  return registered.includes(schema.op) && !isReplaced && !takesMap ? [{ schema, opset }] : [];
});

async function refusalOf(bytes) {
  try {
    (await runtime.load(bytes)).dispose();
    return null;
  } catch (error) {
    if (!error.code) throw error;
    return error;
  }
}

test('every operator of ONNX is registered, or named in the docs as refused', () => {
  const standard = new Set(schemas.filter((schema) => schema.standard).map(({ op }) => op));
  // The reader turns a Constant into a weight.
  const lacking = [...standard].filter((op) => op !== 'Constant' && !registered.includes(op));
  const page = readFileSync(new URL('../../../docs/operators.md', import.meta.url), 'utf8');
  expect(lacking.filter((op) => !page.includes(`\`${op.split('.').at(-1)}\``))).toEqual([]);
});

test('every registered operator has a schema', () => {
  // onnxruntime's optimiser writes this one in either domain.
  expect(registered.filter((name) => !schemas.some(({ op }) => op === name)).sort()).toEqual([
    'com.microsoft.SimplifiedLayerNormalization',
  ]);
});

test('every version of an operator loads with all of its inputs, outputs and attributes', async () => {
  const refusals = [];
  for (const { schema, opset } of versions) {
    const error = await refusalOf(modelOf(schema, opset));
    if (error) refusals.push(`${schema.op} ${schema.since}: ${error.message}`);
  }
  expect(versions.length).toBeGreaterThan(500);
  expect(refusals).toEqual([]);
});

test('a type that a schema allows is never called invalid', async () => {
  const blamed = [];
  for (const { schema, opset } of versions) {
    for (const [group, types] of new Map(schema.inputs.map(({ group, types }) => [group, types]))) {
      // The types that Plateau lacks altogether are refused before the node is reached.
      for (const type of types.filter((type) => !/complex|map/.test(type))) {
        const error = await refusalOf(modelOf(schema, opset, { [group]: type }));
        if (error && error.code !== 'UNSUPPORTED')
          blamed.push(`${schema.op} ${schema.since}, ${group} = ${type}: ${error.message}`);
      }
    }
  }
  expect(blamed).toEqual([]);
});
