// ONNX's protobuf messages, from the ONNX project's own schema.
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { onnxPackage } from './onnx/package.js';
import { requireTool } from './require.js';
import { ARRAYS, tensor } from './tensors.js';

const protobuf = requireTool('protobufjs');
// Subgraphs at the nesting limit lie deeper than the library allows by default.
protobuf.util.recursionLimit = protobuf.Reader.recursionLimit = 200;
const folder = await onnxPackage();
const schema = new protobuf.Root();
for (const file of ['onnx-ml.proto', 'onnx-data.proto']) {
  protobuf.parse(readFileSync(path.join(folder, file), 'utf8'), schema);
}

export const ModelProto = schema.lookupType('onnx.ModelProto');
export const TensorProto = schema.lookupType('onnx.TensorProto');
export const OptionalProto = schema.lookupType('onnx.OptionalProto');

const ONNX_NAMES = { float32: 'FLOAT', float64: 'DOUBLE' };
const TYPE_CODES = schema.lookupEnum('onnx.TensorProto.DataType').values;

/** ONNX's number for a type name, as Cast's `to` wants it. Also knows 'bfloat16', 'int4' and the like. */
export function typeCode(type) {
  const code = TYPE_CODES[ONNX_NAMES[type] ?? type.toUpperCase()];
  if (code === undefined) throw new Error(`Unknown tensor type ${type}`);
  return code;
}

/** The API's name for an ONNX type number, or undefined if the API has no such type. */
export const typeName = (code) => Object.keys(ARRAYS).find((type) => typeCode(type) === code);

const TYPED_FIELDS = {
  float32: 'floatData',
  float64: 'doubleData',
  int64: 'int64Data',
  uint32: 'uint64Data',
  uint64: 'uint64Data',
};
const typedField = (type) => TYPED_FIELDS[type] ?? 'int32Data';

export const bytesOf = (data) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength);

/** `typed` stores the values in `float_data` and its kin; `proto` overrides any field of the message. */
export function toTensorProto({ type, dims, data, typed, proto }, name) {
  const header = { name, dims, dataType: typeCode(type) };
  if (type === 'string') return { ...header, stringData: data.map((text) => Buffer.from(text)), ...proto };
  if (!typed) return { ...header, rawData: bytesOf(data), ...proto };
  const values = Array.from(data, (value) => (typeof value === 'bigint' ? String(value) : value));
  return { ...header, [typedField(type)]: values, ...proto };
}

/** Returns null for a type that the API does not have. */
export function fromTensorProto(message) {
  const type = typeName(message.dataType);
  if (!type) return null;
  const dims = message.dims.map(Number);
  if (type === 'string')
    return { type, dims, data: message.stringData.map((bytes) => Buffer.from(bytes).toString()) };
  if (message.rawData.length)
    return { type, dims, data: new ARRAYS[type](new Uint8Array(message.rawData).buffer) };
  const values = message[typedField(type)].map((value) =>
    typeof value === 'object' ? String(value) : value,
  );
  return { ...tensor(type === 'float16' ? 'uint16' : type, values, dims), type };
}
