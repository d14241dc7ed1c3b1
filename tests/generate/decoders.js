// Tiny decoders with random weights, written as the exporters write real ones.
import { bool, f32, i64, model, node, random, referenceSession, tensor, typeCode } from '../support/index.js';

export const VOCABULARY = 97;
const [LAYERS, HEADS, HEAD_SIZE, POSITIONS] = [2, 4, 16, 512];
const HIDDEN = HEADS * HEAD_SIZE;
const PARTS = Array.from({ length: LAYERS }, (_, layer) => [`${layer}.key`, `${layer}.value`]).flat();

/** Writes a graph as nested calls: `op` adds a node and gives its output's name. A tensor becomes a weight. */
function writer(prefix = '') {
  const rng = random(11);
  const [nodes, initializers] = [[], {}];
  let count = 0;
  const fresh = () => `${prefix}v${count++}`;
  function constant(value) {
    const name = fresh();
    initializers[name] = value;
    return name;
  }
  function op(type, inputs, attributes, outputs = [fresh()]) {
    const names = inputs.map((input) => (typeof input === 'string' ? input : constant(input)));
    nodes.push(node(type, names, outputs, attributes));
    return outputs[0];
  }
  const weights = (dims, scale = 3 / Math.sqrt(dims[0])) => rng.f32(dims, { min: -scale, max: scale });
  const linear = (x, inputs, outputs) => op('MatMul', [x, weights([inputs, outputs])]);
  return { nodes, initializers, constant, fresh, op, weights, linear };
}

const angles = (wave) =>
  f32(
    (index) =>
      wave(Math.floor(index / (HEAD_SIZE / 2)) / 100 ** ((index % (HEAD_SIZE / 2)) / (HEAD_SIZE / 2))),
    [POSITIONS, HEAD_SIZE / 2],
  );

/** Attention in plain operators, with the cache joined on by Concat, as Optimum exports it. */
function spelledAttention({ op }, [q, k, v], layer, { kvHeads, rotary, present }) {
  const split = (x, heads) =>
    op('Transpose', [op('Reshape', [x, i64([0, 0, heads, HEAD_SIZE])])], { perm: [0, 2, 1, 3] });
  function rotate(x) {
    if (!rotary) return x;
    const [cos, sin] = [Math.cos, Math.sin].map((wave) => {
      const half = op('Unsqueeze', [op('Gather', [angles(wave), 'position_ids']), i64([1])]);
      return op('Concat', [half, half], { axis: -1 });
    });
    const part = (from, to) => op('Slice', [x, i64([from]), i64([to]), i64([3])]);
    const turned = op('Concat', [op('Neg', [part(HEAD_SIZE / 2, HEAD_SIZE)]), part(0, HEAD_SIZE / 2)], {
      axis: -1,
    });
    return op('Add', [op('Mul', [x, cos]), op('Mul', [turned, sin])]);
  }
  function cached(x, part) {
    const all = op('Concat', [`past_key_values.${layer}.${part}`, x], { axis: -2 }, [
      present(`${layer}.${part}`),
    ]);
    if (kvHeads === HEADS) return all;
    const repeated = op('Expand', [op('Unsqueeze', [all, i64([2])]), i64([1, 1, HEADS / kvHeads, 1, 1])]);
    return op('Reshape', [repeated, i64([0, HEADS, -1, HEAD_SIZE])]);
  }
  const keys = op('Transpose', [cached(rotate(split(k, kvHeads)), 'key')], { perm: [0, 1, 3, 2] });
  const scores = op('Mul', [op('MatMul', [rotate(split(q, HEADS)), keys]), f32(HEAD_SIZE ** -0.5)]);

  const total = op('Gather', [op('Shape', ['attention_mask']), i64(1)]);
  const isEarlier = op('LessOrEqual', [
    op('Range', [i64(0), total, i64(1)]),
    op('Unsqueeze', ['position_ids', i64([1, 3])]),
  ]);
  const isReal = op('Unsqueeze', [op('Cast', ['attention_mask'], { to: typeCode('bool') }), i64([1, 2])]);
  const mask = op('Where', [op('And', [isEarlier, isReal]), f32(0), f32(-1e30)]);
  const mixed = op('MatMul', [
    op('Softmax', [op('Add', [scores, mask])]),
    cached(split(v, kvHeads), 'value'),
  ]);
  return op('Reshape', [op('Transpose', [mixed], { perm: [0, 2, 1, 3] }), i64([0, 0, HIDDEN])]);
}

/** One operator, which takes its positions from the mask, as onnxruntime-genai writes it. */
function groupQueryAttention({ op, fresh }, qkv, layer, { kvHeads, rotary, present }) {
  const int32 = (x) => op('Cast', [x], { to: typeCode('int32') });
  const last = int32(op('Sub', [op('ReduceSum', ['attention_mask', i64([1])], { keepdims: 0 }), i64([1])]));
  const total = int32(op('Gather', [op('Shape', ['attention_mask']), i64(1)]));
  const parts = [`${layer}.key`, `${layer}.value`];
  return op(
    'com.microsoft.GroupQueryAttention',
    [
      ...qkv,
      ...parts.map((part) => `past_key_values.${part}`),
      last,
      total,
      ...(rotary ? [Math.cos, Math.sin].map(angles) : []),
    ],
    { num_heads: HEADS, kv_num_heads: kvHeads, do_rotary: Number(rotary) },
    [fresh(), ...parts.map(present)],
  );
}

const ARCHITECTURES = {
  llama: {
    kvHeads: 2,
    rotary: true,
    norm({ op, weights }, x) {
      const meanSquare = op('ReduceMean', [op('Pow', [x, f32(2)]), i64([-1])]);
      const inverse = op('Div', [f32(1), op('Sqrt', [op('Add', [meanSquare, f32(1e-5)])])]);
      return op('Mul', [weights([HIDDEN], 1), op('Mul', [x, inverse])]);
    },
    feedForward({ op, linear }, x) {
      const gate = linear(x, HIDDEN, 96);
      return linear(op('Mul', [op('Mul', [gate, op('Sigmoid', [gate])]), linear(x, HIDDEN, 96)]), 96, HIDDEN);
    },
  },
  gpt2: {
    kvHeads: HEADS,
    rotary: false,
    norm: ({ op, weights }, x) => op('LayerNormalization', [x, weights([HIDDEN], 1), weights([HIDDEN], 0.1)]),
    feedForward: ({ op, linear }, x) => linear(op('Gelu', [linear(x, HIDDEN, 96)]), 96, HIDDEN),
  },
};

/** The graph from ids to logits. `name` gives the names of its outputs. */
function body(architecture, attention, name = (output) => output) {
  const w = writer(name(''));
  const { op, linear, weights } = w;
  const { kvHeads, rotary, norm, feedForward } = ARCHITECTURES[architecture];
  const embedding = w.constant(weights([VOCABULARY, HIDDEN], 0.5));
  let x = op('Gather', [embedding, 'input_ids']);
  if (!rotary) x = op('Add', [x, op('Gather', [weights([POSITIONS, HIDDEN], 0.5), 'position_ids'])]);
  for (let layer = 0; layer < LAYERS; layer++) {
    const normed = norm(w, x);
    const qkv = [HEADS, kvHeads, kvHeads].map((heads) => linear(normed, HIDDEN, heads * HEAD_SIZE));
    const mixed = attention(w, qkv, layer, { kvHeads, rotary, present: (part) => name(`present.${part}`) });
    x = op('Add', [x, linear(mixed, HIDDEN, HIDDEN)]);
    x = op('Add', [x, feedForward(w, norm(w, x))]);
  }
  op('MatMul', [norm(w, x), op('Transpose', [embedding])], {}, [name('logits')]);
  return w;
}

const OUTPUTS = ['logits', ...PARTS.map((part) => `present.${part}`)];
const declared = (names) => Object.fromEntries(names.map((name) => [name, 'float32']));

const STYLES = {
  optimum: (architecture) => body(architecture, spelledAttention),
  genai: (architecture) => ({
    ...body(architecture, groupQueryAttention),
    headSize: 'kv_cache_dim',
    lacksPositions: ARCHITECTURES[architecture].rotary,
  }),
  // Transformers.js's older files merge two graphs with an If.
  merged(architecture) {
    const [first, later] = ['first ', 'later '].map((prefix) => {
      const { nodes, initializers } = body(architecture, spelledAttention, (output) => prefix + output);
      return { nodes, initializers, outputs: declared(OUTPUTS.map((output) => prefix + output)) };
    });
    return {
      nodes: [node('If', 'use_cache_branch', OUTPUTS, { then_branch: later, else_branch: first })],
      extraFeeds: { use_cache_branch: bool([false]) },
    };
  },
  // Its newer ones have onnxruntime's attention, and say how many positions get logits.
  transformersJs(architecture) {
    const w = body(architecture, groupQueryAttention, (output) =>
      output === 'logits' ? 'all logits' : output,
    );
    const from = w.op('Unsqueeze', [w.op('Neg', ['num_logits_to_keep']), i64([0])]);
    w.op('Slice', ['all logits', from, i64([POSITIONS]), i64([1])], {}, ['logits']);
    return { ...w, extraFeeds: { num_logits_to_keep: i64(0) } };
  },
};

export const DECODERS = Object.keys(ARCHITECTURES).flatMap((architecture) =>
  Object.keys(STYLES).map((style) => [architecture, style]),
);

/** `greedy` gives onnxruntime's tokens. It reads the whole conversation for each, so it depends on no cache. */
export function tinyDecoder(architecture, style) {
  const {
    nodes,
    initializers,
    headSize = HEAD_SIZE,
    lacksPositions,
    extraFeeds,
  } = STYLES[style](architecture);
  const { kvHeads } = ARCHITECTURES[architecture];
  const eachPast = (value) => Object.fromEntries(PARTS.map((part) => [`past_key_values.${part}`, value]));
  const row = ['int64', ['batch_size', 'sequence_length']];
  const bytes = model({
    inputs: {
      input_ids: row,
      attention_mask: ['int64', ['batch_size', 'total_sequence_length']],
      ...(!lacksPositions && { position_ids: row }),
      ...eachPast(['float32', ['batch_size', kvHeads, 'past_sequence_length', headSize]]),
      ...extraFeeds,
    },
    nodes,
    initializers,
    outputs: declared(OUTPUTS),
  });
  async function greedy(prompt, count) {
    const reference = await referenceSession(bytes);
    const ids = [...prompt];
    while (ids.length < prompt.length + count) {
      const dims = [1, ids.length];
      const { logits } = await reference.run({
        input_ids: i64(ids, dims),
        attention_mask: i64(1, dims),
        ...(!lacksPositions && { position_ids: i64((index) => index, dims) }),
        ...eachPast(f32([], [1, kvHeads, 0, HEAD_SIZE])),
        ...extraFeeds,
      });
      const last = logits.data.subarray(-VOCABULARY);
      ids.push(last.indexOf(Math.max(...last)));
    }
    await reference.release();
    return ids.slice(prompt.length);
  }
  return { bytes, greedy };
}

/** The description of a decoder whose logits are the row of `table` for the last token. Its cache holds those rows. */
export function tableDecoder(table, type = 'float32') {
  const size = table[0].length;
  return {
    inputs: {
      input_ids: ['int32', [1, 'sequence_length']],
      'past_key_values.0.key': [type, [1, 'past_sequence_length', size]],
    },
    nodes: [
      node('Gather', ['table', 'input_ids'], 'logits'),
      node('Concat', ['past_key_values.0.key', 'logits'], 'present.0.key', { axis: 1 }),
    ],
    initializers: { table: tensor(type, table.flat(), [table.length, size]) },
    outputs: { logits: type, 'present.0.key': type },
  };
}

export function randomIds(length, seed = length) {
  const rng = random(seed);
  return Array.from({ length }, () => rng.int(0, VOCABULARY - 1));
}

export async function collect(tokens, ids = []) {
  for await (const id of tokens) ids.push(id);
  return ids;
}
