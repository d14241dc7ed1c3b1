// Makes a valid model of one node from an operator's schema.
import { attribute, f32, float, floats, model, node, tensor, typeCode } from '../../support/index.js';

const TYPE_NAMES = { float: 'float32', double: 'float64' };
const USUAL_TYPES = ['float', 'uint8', 'int64', 'int32', 'bool'].map((type) => `tensor(${type})`);

const passThrough = (inputs) => ({
  inputs,
  nodes: inputs.map((name) => node('Identity', name, `${name}_out`)),
  outputs: inputs.map((name) => `${name}_out`),
});
const branch = { nodes: [node('Constant', [], 'result', { value: f32(1) })], outputs: ['result'] };

/** A value for each attribute that has no default in its schema, and for those that must fit together. */
const BY_NAME = {
  activation: 'Relu',
  axes: [0],
  block_size: 16,
  direction: 'LEFT',
  else_branch: branch,
  equation: 'ij->ji',
  kernel_shape: [1, 1],
  pads: [0, 0, 0, 0],
  perm: [0],
  pooled_shape: [1, 1],
  qkv_hidden_sizes: [1, 1, 1],
  then_branch: branch,
  type: attribute({ type: 'TYPE_PROTO', tp: { tensorType: { elemType: typeCode('float32') } } }),
  do_rotary: 0,
  past_present_share_buffer: 0,
};
const BY_KIND = { INT: 1, INTS: [1], FLOAT: float(1), FLOATS: floats([1]), STRINGS: ['a'], TENSOR: f32([1]) };

const oneLeaf = { nodes_modes: ['LEAF'], nodes_featureids: [0], class_ids: [0], target_ids: [0] };
const INSTEAD_OF_LISTS = ['base_values', 'class_weights', 'nodes_values', 'target_weights'];
const withoutTensors = Object.fromEntries(INSTEAD_OF_LISTS.map((name) => [`${name}_as_tensor`, undefined]));
const fromTensors = Object.fromEntries(INSTEAD_OF_LISTS.map((name) => [name, undefined]));
const trees = (schema) => ({
  ...oneLeaf,
  ...('base_values_as_tensor' in schema.attributes ? fromTensors : withoutTensors),
});

/** What the rules above get wrong for an operator. `inputs` and `outputs` are counts, `types` are the inputs'. */
const SPECIAL = {
  BatchNormalization: ({ since }) => ({ attributes: { training_mode: 1 }, outputs: since < 14 ? 5 : 3 }),
  BitCast: (_, [type]) => ({ attributes: { to: codeOf(type) } }),
  Crop: () => ({ attributes: { border: [0, 0, 0, 0], scale: attribute({ type: 'INTS', ints: [1, 1] }) } }),
  DequantizePacked: () => ({ attributes: { format: 'gguf:q8_0', shape: [32] } }),
  Dropout: () => ({ attributes: { seed: attribute({ type: 'INT', i: 1 }) } }),
  GRU: () => ({ attributes: { activations: ['Sigmoid', 'Tanh'] } }),
  LSTM: () => ({ attributes: { activations: ['Sigmoid', 'Tanh', 'Tanh'] } }),
  Loop: () => ({ attributes: { body: loopBody } }),
  Pack: () => ({ attributes: { bits: undefined, radix: 3 } }),
  RNN: () => ({ attributes: { activations: ['Tanh'] } }),
  Scan: () => ({ attributes: { body: passThrough(['item']) } }),
  SequenceInsert: (_, [sequence, , position]) => ({
    types: [sequence, `tensor(${elementOf(sequence)})`, position],
  }),
  SequenceMap: () => ({ attributes: { body: passThrough(['item']) }, inputs: 1 }),
  TfIdfVectorizer: (_, [type]) => ({
    attributes: { mode: 'TF', ngram_counts: [0], ...(isText(type) && { pool_int64s: undefined }) },
  }),
  Unpack: () => ({ attributes: { radix: undefined, group_size: undefined } }),
  'ai.onnx.ml.DictVectorizer': () => ({ types: ['tensor(string)'] }),
  'ai.onnx.ml.LabelEncoder': ({ since }, [type]) => ({
    attributes: since > 1 ? labelLists(since, type) : {},
  }),
  'ai.onnx.ml.OneHotEncoder': (_, [type]) => ({ attributes: isText(type) ? { cats_int64s: undefined } : {} }),
  'ai.onnx.ml.SVMClassifier': () => ({
    attributes: { ...machine, classlabels_ints: [0, 1], vectors_per_class: [1, 0] },
  }),
  'ai.onnx.ml.SVMRegressor': () => ({ attributes: machine }),
  'ai.onnx.ml.TreeEnsemble': () => ({
    attributes: {
      nodes_modes: tensor('uint8', [0]),
      ...{ leaf_targetids: [0], nodes_falsenodeids: [0], nodes_truenodeids: [0], tree_roots: [0] },
    },
  }),
  'ai.onnx.ml.TreeEnsembleClassifier': (schema) => ({ attributes: trees(schema) }),
  'ai.onnx.ml.TreeEnsembleRegressor': (schema) => ({ attributes: trees(schema) }),
  'com.microsoft.DynamicQuantizeLSTM': () => SPECIAL.LSTM(),
  'com.microsoft.GatedRMSNorm': () => ({ attributes: { activation: 'silu' } }),
  'com.microsoft.GroupQueryAttention': () => ({ inputs: 12 }),
  'com.microsoft.MRotaryEmbedding': () => ({ attributes: { mrope_section: [1, 1, 1] } }),
  'com.microsoft.MultiHeadAttention': () => ({ inputs: 8 }),
  'com.microsoft.MurmurHash3': () => SPECIAL.Dropout(),
  'com.microsoft.QLinearConcat': (_, [scale, codes]) => ({ types: [scale, codes, codes, scale, codes] }),
  'com.microsoft.QMoE': () => ({
    inputs: 15,
    attributes: { fc1_expert_weight_bits: 4, fc2_expert_weight_bits: 4, fc3_expert_weight_bits: 4 },
  }),
};

const machine = { kernel_params: floats([1, 1, 1]) };
const loopBody = { ...passThrough(['go', 'value']), inputs: ['trip', 'go', 'value'] };
const isText = (type) => type === 'tensor(string)';
const elementOf = (type) => /\((\w+)\)/.exec(type)[1];
const nameOf = (type) => TYPE_NAMES[elementOf(type)] ?? elementOf(type);
const codeOf = (type) => typeCode(nameOf(type));

/** Only the list of keys that has the input's type. */
function labelLists(since, type) {
  const lists = { string: 'keys_strings', int64: 'keys_int64s', float32: 'keys_floats' };
  const wanted = lists[nameOf(type)];
  const others = Object.values(lists).filter((name) => name !== wanted);
  const keys = since >= 4 && !wanted ? tensor(nameOf(type), [1]) : undefined;
  return { ...Object.fromEntries(others.map((name) => [name, undefined])), keys_tensor: keys };
}

function usualValue(name, { type, default: fallback }) {
  if (fallback !== null) return type === 'FLOAT' ? float(fallback) : fallback;
  return name in BY_NAME ? BY_NAME[name] : BY_KIND[type];
}

/** Nodes that make a value of any type, since a graph's inputs are plain tensors. */
function source(name, type) {
  const nodes = [node('Cast', 'x', `${name}_0`, { to: codeOf(type) })];
  if (type.includes('string')) nodes[0] = node('Identity', 'text', `${name}_0`);
  if (type.includes('seq(')) nodes.push(node('SequenceConstruct', `${name}_0`, `${name}_1`));
  if (type.includes('optional(')) nodes.push(node('Optional', nodes.at(-1).output, `${name}_2`));
  return nodes;
}

/** The node has every input, output and attribute. `chosen` gives some groups of inputs their types. */
export function modelOf(schema, opset, chosen = {}) {
  const typeOf = ({ group, types }) =>
    chosen[group] ?? USUAL_TYPES.find((type) => types.includes(type)) ?? usualOther(types);
  const allTypes = schema.inputs.map(typeOf);
  const special = SPECIAL[schema.op]?.(schema, allTypes) ?? {};
  const types = special.types ?? allTypes.slice(0, special.inputs);
  const sources = types.map((type, index) => source(`input${index}`, type));
  const attributes = Object.entries(schema.attributes).map(([name, description]) => [
    name,
    name in (special.attributes ?? {}) ? special.attributes[name] : usualValue(name, description),
  ]);
  const outputs = schema.outputs.slice(0, special.outputs).map((_, index) => `output${index}`);
  const inputs = sources.map((nodes) => nodes.at(-1).output[0]);
  const isTensor = (_, index) => schema.outputs[index].types.every((type) => type.startsWith('tensor'));
  return model({
    opset: { [schema.domain]: opset },
    inputs: { x: 'float32', text: 'string' },
    nodes: [...sources.flat(), node(schema.op, inputs, outputs, Object.fromEntries(attributes))],
    outputs: ['x', ...outputs.filter(isTensor)],
  });
}

const usualOther = (types) => types.find((type) => type.includes('tensor(float)')) ?? types[0];
