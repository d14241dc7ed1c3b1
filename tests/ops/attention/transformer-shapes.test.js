// Inputs of nearly the right shape are where a missing check would show, as a trap or a damaged heap.
import { oneNode, random, runPlateau, tensor } from '../../support/index.js';

// Each letter is a size; a capital is a multiple of one. After the slash comes another type.
const FACTORS = {
  A: ['h', 2],
  C: ['d', 2],
  D: ['d', 4],
  E: ['w', 3],
  F: ['w', 4],
  G: ['w', 6],
  H: ['w', 8],
  J: ['d', 6],
};
const HEADS = { num_heads: 2 };
const OPERATORS = [
  ['Softmax', 'bsd', 1, { axis: 1 }],
  ['LayerNormalization', 'bsd sd d', 3, { axis: 1 }],
  ['GroupNormalization', 'bCs C C', 1, { num_groups: 2 }],
  ['MeanVarianceNormalization', 'bsdw', 1],
  ['LpNormalization', 'bsd', 1],
  ['LRN', 'bsdw', 1, { size: 3 }],
  ['com.microsoft.SkipLayerNormalization', 'bsd sd d d d', 4],
  ['com.microsoft.EmbedLayerNormalization', 'bs/int32 bs/int32 wd hd kd d d bs/int32 bs/int32', 3],
  ['RNN', 'sbd 1wd 1ww - b/int32 1bw', 2],
  ['GRU', 'bsd 1Ed 1Ew 1G b/int32 b1w', 2, { layout: 1 }],
  ['LSTM', 'sbd 2Fd 2Fw 2H b/int32 2bw 2bw 2E', 3, { direction: 'bidirectional' }],
  ['com.microsoft.DynamicQuantizeLSTM', 'sbd 1dF/int8 1wF/int8 1H - 1bw 1bw - 1F 1F/int8 1 1/int8', 3],
  ['Attention', 'bAsd bhkd bhkw sk/bool bhpd bhpw', 4, { is_causal: 1 }],
  ['Attention', 'bsC bkC bkC sk - - b/int64', 1, { q_num_heads: 2, kv_num_heads: 2 }],
  ['com.microsoft.Attention', 'bsw wJ J b/int32 2b2pd', 2, HEADS],
  ['com.microsoft.MultiHeadAttention', 'bsC bkC bkC J bk/int32 b2sk', 4, HEADS],
  ['com.microsoft.MultiHeadAttention', 'bs23d', 3, HEADS],
  [
    'com.microsoft.GroupQueryAttention',
    'b2D b2C b2C b1pC b1pC b/int32 1/total kd kd',
    3,
    { ...HEADS, kv_num_heads: 1, do_rotary: 1 },
  ],
  ['RotaryEmbedding', 'bhsC kd kd bs/int64', 1],
  ['com.microsoft.RotaryEmbedding', 'bsD bs/int64 kd kd', 1],
  ['LinearAttention', 'bsD bsC bsC b2dd bsC bs2', 2, { q_num_heads: 4, kv_num_heads: 2 }],
  ['CausalConvWithState', 'bds d14 d bd3', 2],
];

function inputsOf(rng, pattern, isDamaged) {
  const sizes = Object.fromEntries(
    [...'bsdwhkp'].map((letter) => [letter, isDamaged ? rng.pick([0, 1, 2, 3, 6]) : 6]),
  );
  const sizeOf = (letter) =>
    sizes[letter] ?? (FACTORS[letter] ? sizes[FACTORS[letter][0]] * FACTORS[letter][1] : Number(letter));
  const inputs = pattern.split(' ');
  const victim = isDamaged ? rng.int(0, 2 * inputs.length) : -1;
  return inputs.map((input, index) => {
    if (input === '-') return null;
    const [letters, type = 'float32'] = input.split('/');
    const dims = [...letters].map(sizeOf);
    if (index === victim)
      dims.splice(rng.int(0, dims.length), rng.int(0, 1), ...rng.dims(rng.int(0, 1), 0, 3));
    if (type === 'total') return tensor('int32', sizes.p + 2, dims);
    return rng.tensor(type, dims, isDamaged && rng.bool(0.3) ? { min: -1, max: 9 } : { min: 1, max: 1 });
  });
}

test.each(OPERATORS)(
  '%s on %s gives a result or an error, whatever the sizes',
  async (op, pattern, outputs, attributes = {}) => {
    const rng = random(pattern.length);
    for (let round = 0; round < 40; round++) {
      const { description, feeds } = oneNode(op, inputsOf(rng, pattern, round > 0), attributes, {
        outputs,
        opset: 27,
      });
      const run = runPlateau(
        {
          ...description,
          outputs: description.outputs.filter((name) => !op.includes('Embed') || name !== 'y1'),
        },
        feeds,
      );
      const outcome = await run.then(
        () => 'result',
        (error) => `${error.code}: ${error.message}`,
      );
      expect(outcome).toMatch(round === 0 ? /^result/ : /^(result|INVALID_INPUT|INVALID_MODEL|UNSUPPORTED)/);
    }
  },
);
