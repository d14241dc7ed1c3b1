// Reads the ONNX project's backend test cases.
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { onnxPackage } from '../support/onnx/package.js';
import { fromTensorProto, ModelProto, OptionalProto, TensorProto, typeName } from '../support/proto.js';

const folder = path.join(await onnxPackage(), 'node');

export const caseNames = readdirSync(folder).sort();

/** Returns null for a value that the API cannot exchange. */
function readValue(file, type) {
  const bytes = readFileSync(file);
  if (type.tensorType) return fromTensorProto(TensorProto.decode(bytes));
  const held = type.optionalType && OptionalProto.decode(bytes).tensorValue;
  return held ? fromTensorProto(held) : null;
}

function readValues(dataSet, prefix, infos) {
  const read = ({ name, type }, index) => [
    name,
    readValue(path.join(dataSet, `${prefix}_${index}.pb`), type),
  ];
  return Object.fromEntries(infos.map(read));
}

const isNumericTensor = ({ type }) => ![undefined, 'string'].includes(typeName(type.tensorType?.elemType));

/**
 * A `core` case uses the default domain, and exchanges only tensors of the API's twelve numeric types.
 * A case that exchanges a narrower type has a twin, named `*_widened`, that casts it from and to float32.
 */
export function readCase(name) {
  const bytes = readFileSync(path.join(folder, name, 'model.onnx'));
  const { graph } = ModelProto.decode(bytes);
  const dataSets = readdirSync(path.join(folder, name))
    .filter((entry) => entry.startsWith('test_data_set_'))
    .map((entry) => path.join(folder, name, entry))
    .map((dataSet) => ({
      feeds: readValues(dataSet, 'input', graph.input),
      expected: readValues(dataSet, 'output', graph.output),
    }));
  const core =
    !name.endsWith('_widened') &&
    graph.node.every(({ domain }) => !domain) &&
    [...graph.input, ...graph.output].every(isNumericTensor);
  const tolerance = JSON.parse(readFileSync(path.join(folder, name, 'tolerance.json'), 'utf8'));
  return { name, bytes, dataSets, core, tolerance };
}
