// Writes ONNX files from short descriptions. See tests/README.md for examples.
import { bytesOf, ModelProto, toTensorProto, typeCode } from './proto.js';
import { isTensor, mapValues } from './tensors.js';

const DEFAULT_OPSET = 21;
const DEFAULT_DOMAIN_VERSIONS = { 'ai.onnx.ml': 3 };

// JavaScript cannot tell 2 from 2.0, so attributes that are floats in every operator are known by name.
const FLOAT_ATTRIBUTES = new Set(
  `activation_alpha activation_beta alpha beta bias clip cubic_coeff_a epsilon extrapolation_value gamma high lambd low
   max mean min momentum ratio scale scales seed softcap spatial_scale value_float value_floats`.split(/\s+/),
);

/** An attribute given as the fields of its AttributeProto. */
export const attribute = (fields) => ({ attributeFields: fields });
export const float = (f) => attribute({ type: 'FLOAT', f });
export const floats = (values) => attribute({ type: 'FLOATS', floats: Array.from(values) });
/** Inside a function: the value of the caller's attribute `name`. `type` is 'INT', 'FLOATS' and so on. */
export const ref = (name, type) => attribute({ type, refAttrName: name });

/** Value types other than tensors, for inputs and outputs. */
export const sequenceOf = (element) => ({ sequenceType: { elemType: toTypeProto(element) } });
export const optionalOf = (element) => ({ optionalType: { elemType: toTypeProto(element) } });

/** `op` may carry its domain: 'com.microsoft.Gelu'. An empty name skips an optional input or output. */
export function node(op, inputs, outputs, attributes = {}, fields = {}) {
  const dot = op.lastIndexOf('.');
  return {
    opType: op.slice(dot + 1),
    domain: op.slice(0, Math.max(dot, 0)),
    input: [inputs].flat(),
    output: [outputs].flat(),
    attribute: toAttributeProtos(attributes),
    ...fields,
  };
}

const toInt64 = (value) => (typeof value === 'bigint' ? String(value) : Number(value));

function attributeFields(name, value) {
  if (value.attributeFields) return value.attributeFields;
  if (isTensor(value)) return { type: 'TENSOR', t: toTensorProto(value) };
  if (value.nodes) return { type: 'GRAPH', g: toGraphProto({ name, ...value }) };
  const isList = typeof value === 'object';
  const items = isList ? Array.from(value) : [value];
  if (typeof items[0] === 'string') {
    const strings = items.map((text) => Buffer.from(text));
    return isList ? { type: 'STRINGS', strings } : { type: 'STRING', s: strings[0] };
  }
  const isFraction = (item) => typeof item === 'number' && !Number.isInteger(item);
  if (FLOAT_ATTRIBUTES.has(name) || value instanceof Float32Array || items.some(isFraction)) {
    return (isList ? floats(items) : float(value)).attributeFields;
  }
  return isList ? { type: 'INTS', ints: items.map(toInt64) } : { type: 'INT', i: toInt64(value) };
}

function toAttributeProtos(attributes) {
  return Object.entries(attributes)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => ({ name, ...attributeFields(name, value) }));
}

function toDimension(dim) {
  if (dim === null) return {};
  return typeof dim === 'string' ? { dimParam: dim } : { dimValue: dim };
}

/** From 'float32', ['float32', [1, 'n', null]], a tensor, or a TypeProto. */
function toTypeProto(description) {
  if (typeof description === 'string') return toTypeProto([description]);
  if (isTensor(description)) return toTypeProto([description.type, description.dims]);
  if (!Array.isArray(description)) return description;
  const [type, dims] = description;
  return { tensorType: { elemType: typeCode(type), shape: dims && { dim: dims.map(toDimension) } } };
}

/** From a map of names to types, or from names alone. */
function toValueInfos(values = []) {
  if (typeof values === 'string' || Array.isArray(values)) return [values].flat().map((name) => ({ name }));
  return Object.entries(values).map(([name, type]) => ({ name, type: toTypeProto(type) }));
}

function toGraphProto({ name = 'main', nodes, inputs, outputs, initializers = {}, valueInfo }) {
  return {
    name,
    node: nodes,
    input: toValueInfos(inputs),
    output: toValueInfos(outputs),
    valueInfo: toValueInfos(valueInfo),
    initializer: Object.entries(initializers).map(([key, value]) => toTensorProto(value, key)),
  };
}

function domainsOf(nodes) {
  return nodes.flatMap(({ domain, attribute: attributes }) => [
    domain,
    ...attributes.flatMap(({ g }) => (g ? domainsOf(g.node) : [])),
  ]);
}

function toOpsetImports(nodes, opset) {
  const used = domainsOf(nodes).map((domain) => [domain, DEFAULT_DOMAIN_VERSIONS[domain] ?? 1]);
  const given = typeof opset === 'number' ? { '': opset } : opset;
  const versions = { ...Object.fromEntries(used), '': DEFAULT_OPSET, ...given };
  return Object.entries(versions).map(([domain, version]) => ({ domain, version }));
}

function toFunctionProto(
  { name, inputs, outputs, nodes, attributes = [], defaults = {}, overload, opset },
  outer,
) {
  const { opType, domain, input, output } = node(name, inputs, outputs);
  return {
    name: opType,
    domain,
    overload,
    input,
    output,
    node: nodes,
    attribute: attributes,
    attributeProto: toAttributeProtos(defaults),
    opsetImport: toOpsetImports(nodes, opset ?? outer),
  };
}

/** The bytes of a model. Domains in use are imported; `opset` is a number or a map of domains to versions. */
export function model({ opset, functions = [], metadata = {}, irVersion = 10, ...graph }) {
  const message = ModelProto.fromObject({
    irVersion,
    graph: toGraphProto(graph),
    opsetImport: toOpsetImports([...graph.nodes, ...functions.flatMap(({ nodes }) => nodes)], opset),
    functions: functions.map((description) => toFunctionProto(description, opset)),
    metadataProps: Object.entries(metadata).map(([key, value]) => ({ key, value })),
  });
  return new Uint8Array(ModelProto.encode(message).finish());
}

/** Like `model`, with the main graph's initializers moved to one file. `externalData` suits the load option. */
export function modelWithExternalData(description, location = 'weights.bin') {
  const chunks = [];
  let offset = 0;
  const initializers = mapValues(description.initializers, (weight) => {
    const length = weight.data.byteLength;
    const externalData = Object.entries({ location, offset, length }).map(([key, value]) => ({
      key,
      value: `${value}`,
    }));
    chunks.push(bytesOf(weight.data));
    offset += length;
    return { ...weight, proto: { rawData: undefined, dataLocation: 'EXTERNAL', externalData } };
  });
  return {
    bytes: model({ ...description, initializers }),
    externalData: { [location]: new Uint8Array(Buffer.concat(chunks)) },
  };
}
