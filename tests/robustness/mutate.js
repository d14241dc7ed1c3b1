// Seeded changes to a model and its inputs: valid protobuf that asks for the unreasonable.
import { fromTensorProto, ModelProto, TensorProto, toTensorProto, typeCode } from '../support/proto.js';
import { ARRAYS, isFloat, sizeOf } from '../support/tensors.js';

const SMALL = [-3, -2, -1, -1, 0, 0, 1, 1, 2, 3, 4, 5, 7, 9, 16, 17].map(BigInt);
// Where 32-bit and 64-bit sizes wrap.
const EDGES = [15n, 16n, 29n, 30n, 31n, 32n, 62n, 63n].flatMap((bits) =>
  [(1n << bits) - 1n, 1n << bits, (1n << bits) + 1n, -(1n << bits)].map((value) => BigInt.asIntN(64, value)),
);
const REALS = [0, -1, 0.5, 3, 1e-30, 1e9, 5e9, 1e30, -1e30, NaN, Infinity, -Infinity];
const LARGEST_TENSOR = 1 << 14;

const integer = (rng) => rng.pick(rng.bool(0.6) ? SMALL : EDGES);

function changeList(list, rng, draw) {
  const at = rng.int(0, Math.max(list.length - 1, 0));
  const action = rng.int(0, 5);
  if (action === 0) list.splice(at, 1);
  else if (action === 1) list.splice(at, 0, draw());
  else if (action === 2) list.fill(draw());
  else list[at] = draw();
}

function changeTensor({ type, dims, data }, rng) {
  if (type === 'string') return { type, dims, data };
  if (data.length > 0 && rng.bool(isFloat(type) && data.length > 8 ? 0.15 : 0.6)) {
    const changed = data.slice();
    const value = isFloat(type) ? rng.pick(REALS) : integer(rng);
    changed[rng.int(0, data.length - 1)] = typeof data[0] === 'bigint' ? value : Number(value);
    return { type, dims, data: changed };
  }
  const newDims = [...dims];
  changeList(newDims, rng, () => rng.pick([0, 0, 1, 1, 2, 3, 5, 8, 17]));
  if (sizeOf(newDims) > LARGEST_TENSOR) return { type, dims, data };
  const resized = new ARRAYS[type](sizeOf(newDims));
  if (data.length > 0) resized.forEach((_, index) => (resized[index] = data[index % data.length]));
  return { type, dims: newDims, data: resized };
}

const nodesOf = (graph) =>
  graph.node.flatMap((node) => [node, ...node.attribute.flatMap(({ g }) => (g ? nodesOf(g) : []))]);

function changeAttribute({ nodes, seeds }, rng) {
  const node = rng.pick(nodes);
  // Another use of the same operator knows attributes that this one leaves out.
  const borrowed = seeds.attributesOf(node.opType);
  if (borrowed.length > 0 && rng.bool(0.3)) {
    const copy = structuredClone(rng.pick(borrowed));
    node.attribute = [...node.attribute.filter(({ name }) => name !== copy.name), copy];
    if (rng.bool()) return;
  }
  const attribute = rng.pick(node.attribute);
  if (!attribute) return;
  if (attribute.ints?.length) changeList(attribute.ints, rng, () => String(integer(rng)));
  else if (attribute.floats?.length) changeList(attribute.floats, rng, () => rng.pick(REALS));
  else if (attribute.f !== undefined) attribute.f = rng.pick(REALS);
  else if (attribute.i !== undefined) attribute.i = String(integer(rng));
  else node.attribute.splice(node.attribute.indexOf(attribute), 1);
}

function changeValue({ tensors }, rng) {
  const name = rng.pick(Object.keys(tensors));
  if (name) tensors[name] = changeTensor(tensors[name], rng);
}

function changeType({ tensors }, rng) {
  const from = rng.pick(Object.values(tensors))?.type;
  const type = rng.pick(Object.keys(ARRAYS));
  const all = rng.bool(0.7);
  for (const [name, { dims, type: old }] of Object.entries(tensors)) {
    if (old === from && (all || rng.bool())) tensors[name] = rng.tensor(type, dims, { min: 0, max: 1 });
  }
}

function changeWiring({ nodes, tensors }, rng) {
  const node = rng.pick(nodes);
  if (rng.bool(0.2)) node.output.push(`extra${node.output.length}`);
  else changeList(node.input, rng, () => rng.pick(['', ...Object.keys(tensors), ...node.input]));
}

function changeOpset({ message }, rng) {
  for (const entry of message.opsetImport) if (!entry.domain) entry.version = rng.int(7, 27);
}

const CHANGES = [
  ...Array(5).fill(changeValue),
  ...Array(4).fill(changeAttribute),
  changeType,
  changeWiring,
  changeOpset,
];

/** Has an input arrive as a transposed view, as it would in the middle of a model. */
function transposeFirst({ graph }, tensors, name) {
  const { dims } = tensors[name];
  tensors[`${name}.transposed`] = { ...tensors[name], dims: dims.toReversed() };
  delete tensors[name];
  graph.node.push({ opType: 'Transpose', input: [`${name}.transposed`], output: [name], attribute: [] });
}

function damage(bytes, rng) {
  if (rng.bool(0.2)) return bytes.subarray(0, rng.int(0, bytes.length));
  for (let count = rng.int(1, 3); count > 0; count--) bytes[rng.int(0, bytes.length - 1)] = rng.int(0, 255);
  return bytes;
}

/** Takes `{ bytes, feeds }` seeds. `mutant(rng)` gives one such pair. */
export function mutator(cases) {
  const decode = (bytes) => ModelProto.toObject(ModelProto.decode(bytes), { longs: String, arrays: true });
  const byOperator = new Map();
  for (const seed of cases) {
    for (const { opType, attribute } of nodesOf(decode(seed.bytes).graph)) {
      if (!byOperator.has(opType)) byOperator.set(opType, { seeds: [], attributes: [] });
      byOperator.get(opType).attributes.push(...attribute.filter(({ g }) => !g));
      byOperator.get(opType).seeds.push(seed);
    }
  }
  const seeds = { attributesOf: (op) => byOperator.get(op)?.attributes ?? [] };
  const operators = [...byOperator.values()];

  return function mutant(rng) {
    // By operator, so that one with many cases does not crowd out the others.
    const seed = rng.pick(rng.pick(operators).seeds);
    const message = decode(seed.bytes);
    const { graph } = message;
    const tensors = { ...seed.feeds };
    graph.initializer = graph.initializer.filter((weight) => {
      const tensor = fromTensorProto(TensorProto.fromObject(weight));
      if (tensor) tensors[weight.name] = tensor;
      return !tensor;
    });
    const state = { message, tensors, seeds, nodes: nodesOf(graph) };
    for (let count = rng.pick([1, 1, 1, 2, 2, 3]); count > 0; count--) rng.pick(CHANGES)(state, rng);
    for (const name of Object.keys(tensors)) if (rng.bool(0.08)) transposeFirst(message, tensors, name);

    const feeds = {};
    graph.input = [];
    for (const [name, tensor] of Object.entries(tensors)) {
      if (rng.bool(name in seed.feeds ? 0.2 : 0.8)) {
        graph.initializer.push(toTensorProto(tensor, name));
        continue;
      }
      feeds[name] = tensor;
      graph.input.push({ name, type: { tensorType: { elemType: typeCode(tensor.type) } } });
    }
    const bytes = ModelProto.encode(ModelProto.fromObject(message)).finish();
    return { bytes: rng.bool(0.05) ? damage(bytes, rng) : bytes, feeds };
  };
}
