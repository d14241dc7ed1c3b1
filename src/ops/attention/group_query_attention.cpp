// onnxruntime's GroupQueryAttention. Each sample has a length of its own, and so its own place in the cache.
#include <algorithm>

#include "kernels/movement/copy.h"
#include "ops/attention/attention_common.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class GroupQueryAttention : public AttentionOperator {
 public:
  explicit GroupQueryAttention(Setup& setup)
      : queryHeads_(countAttribute(setup, "num_heads", 0, 1)),
        keyHeads_(countAttribute(setup, "kv_num_heads", 0, 1)),
        scale_(setup.attributes().real("scale", 0)),
        rotates_(setup.attributes().flag("do_rotary")),
        isSmooth_(setup.attributes().integer("smooth_softmax", 0) == 1) {
    const Attributes& attributes = setup.attributes();
    setup.arity(1, 16, 1, 4);
    // They describe quantised caches and norms, whose inputs are refused below.
    setup.ignoreAttributes({"k_quant_type", "v_quant_type", "kv_cache_bit_width", "qk_norm_epsilon",
                            "q_norm_epsilon", "k_norm_epsilon"});
    for (int input = Sinks + 1; input < setup.inputCount(); ++input) {
      if (setup.hasInput(input))
        unsupported("quantised caches and norms of the queries and keys are not supported");
    }
    if (attributes.flag("sliding_window_cache")) unsupported("sliding_window_cache is not supported");
    require(setup.hasInput(Key) == setup.hasInput(Value), "key and value go together");
    require(setup.hasInput(PastKey) == setup.hasInput(PastValue), "past_key and past_value go together");
    setup.requireTypes({Query}, kFloatTypes);
    setup.requireTypes({LastPositions, TotalLength}, {DataType::Int32});
    setup.requireTypes({Positions}, {DataType::Int64});
    setup.computeIn({Query, Key, Value, PastKey, PastValue, Cosines, Sines, ScoreBias, Sinks},
                    {DataType::Float32});
    setup.acceptsStrides({PastKey, PastValue, ScoreBias});
    setup.readsValues({TotalLength});
    setup.prefersValues({LastPositions});

    rotation_.isInterleaved = attributes.flag("rotary_interleaved");
    attention_.isCausal = attributes.flag("causal", true);
    attention_.softcap = attributes.real("softcap", 0);
    attention_.window = std::max(0, countAttribute(setup, "local_window_size", -1, -1));
    require(attention_.isCausal || attention_.window == 0, "local_window_size needs causal attention");
    attention_.scoreStage = attributes.integer("qk_output", 0) == 2 ? kernels::ScoreStage::Probabilities
                                                                    : kernels::ScoreStage::Masked;
    keys_.alwaysCopy();
    values_.alwaysCopy();
  }

  void prepare(Prepare& call) override {
    const Shape query = heads(call, Query).shape;
    const Shape key = heads(call, Key).shape;
    const int64_t samples = query[0];
    const int64_t added = query[2];
    require(key[2] == added && heads(call, Value).shape == key,
            "query, key and value do not suit each other");
    past_ = keys_.pastLength(call, key);
    require(values_.pastLength(call, key) == past_, "past_key and past_value differ in length");
    const int64_t total = call.integer(TotalLength);
    require(total >= added && total <= past_ + added,
            "total_sequence_length is {}, for {} past and {} new tokens", total, past_, added);
    require(call.input(LastPositions).count() == samples,
            "seqlens_k must have one value for each of {} samples", samples);
    describe(call, query, key, key, total, scale_);

    requireShape(call, Sinks, {queryHeads_}, "head_sink");
    if (call.hasInput(ScoreBias)) call.input(ScoreBias).broadcastStrides(biasShape(call));
    if (rotates_) prepareRotation(call, query);
    spans_ = call.scratch<kernels::KeySpan>(samples);
    if (isSmooth_) zeroSinks_ = call.scratch<float>(queryHeads_);

    // An estimate may not know the lengths. It then takes a batch to be padded, and a lone sample not.
    onlyAppends_ = total == past_ + added && (samples == 1 || call.hasValues(LastPositions));
    for (int sample = 0; call.hasValues(LastPositions) && sample < samples; ++sample) {
      onlyAppends_ &= spanOf(call, sample).firstQuery == past_;
    }
    outputMerged(call);
    keys_.prepare(call, key, std::max(total, past_), onlyAppends_);
    values_.prepare(call, key, std::max(total, past_), onlyAppends_);
    if (call.wants(3)) call.output(3, scoreShape());
  }

  void compute(Compute& call) override {
    kernels::KeySpan* spans = call.scratch(spans_);
    for (int sample = 0; sample < attention_.batch[0]; ++sample) spans[sample] = spanOf(call, sample);
    attention_.spans = spans;

    Tensor query = heads(call, Query);
    Tensor key = heads(call, Key);
    if (rotates_) {
      rotation_.cosines = call.in<float>(Cosines);
      rotation_.sines = call.in<float>(Sines);
      findPositions(call);
      query = rotated(call, query, rotatedQuery_);
      key = rotated(call, key, rotatedKey_);
    }
    if (call.hasInput(ScoreBias)) addMask(call.input(ScoreBias), biasShape(call));
    attention_.sinks = call.in<float>(Sinks);
    if (isSmooth_ && !call.hasInput(Sinks)) {
      std::fill_n(call.scratch(zeroSinks_), queryHeads_, 0.0F);
      attention_.sinks = call.scratch(zeroSinks_);
    }
    attention_.scores = call.out<float>(3);
    attend(call, query, store(keys_.open(call), key), store(values_.open(call), heads(call, Value)));
  }

 private:
  enum Input : uint8_t {
    Query,
    Key,
    Value,
    PastKey,
    PastValue,
    LastPositions,
    TotalLength,
    Cosines,
    Sines,
    Positions,
    ScoreBias,
    Sinks
  };

  Tensor heads(const Call& call, Input input) const {
    if (call.hasInput(Key)) return splitHeads(call.input(input), input == Query ? queryHeads_ : keyHeads_);
    // The query holds the key and the value too.
    const int64_t all = queryHeads_ + int64_t{2} * keyHeads_;
    const Tensor packed = splitHeads(call.input(Query), static_cast<int>(std::min(all, limits::kElements)));
    require(all == packed.shape[1], "{} heads are too many", all);
    return input == Query ? narrowed(packed, 1, 0, queryHeads_)
                          : narrowed(packed, 1, queryHeads_ + (input - Key) * keyHeads_, keyHeads_);
  }

  // The bias may be as long as the cache.
  Shape biasShape(const Call& call) const {
    Shape shape = scoreShape();
    shape[3] = std::max(shape[3], requireRank(call, ScoreBias, 4, "attention_bias")[3]);
    return shape;
  }

  // A first prompt is padded on the right, and replaces whatever the cache holds.
  bool isFirstPrompt() const { return attention_.keys == attention_.queries; }

  kernels::KeySpan spanOf(const Call& call, int sample) const {
    const int64_t length = call.input(LastPositions).integerAt(sample) + 1;
    const int64_t first = isFirstPrompt() ? 0 : length - attention_.queries;
    require(length > 0 && length <= attention_.keys && first >= 0, "seqlens_k is {}, for {} new tokens of {}",
            length - 1, attention_.queries, attention_.keys);
    return {static_cast<int>(length), static_cast<int>(first)};
  }

  void prepareRotation(Prepare& call, const Shape& query) {
    const Shape& angles = requireRank(call, Cosines, 2, "cos_cache");
    require(call.input(Sines).shape == angles && 2 * angles[1] <= query[3],
            "cos_cache and sin_cache do not suit heads of {}", query[3]);
    rotation_.pairs = static_cast<int>(angles[1]);
    if (call.hasInput(Positions)) {
      const int64_t needed = isFirstPrompt() ? 1 : query[0] * query[2];
      require(call.input(Positions).count() >= needed, "position_ids must have {} values", needed);
    }
    positions_ = call.scratch<int>(query[0] * query[2]);
    rotatedQuery_ = call.scratch<float>(query.count());
    rotatedKey_ = call.scratch<float>(heads(call, Key).count());
  }

  void findPositions(const Compute& call) const {
    const int64_t* given = call.in<int64_t>(Positions);
    const int64_t known = call.input(Cosines).shape[0];
    const int length = attention_.queries;
    for (int token = 0; token < attention_.batch[0] * length; ++token) {
      const int offset = given == nullptr || isFirstPrompt() ? token % length : 0;
      const int64_t start =
          given == nullptr ? attention_.spans[token / length].firstQuery : given[isFirstPrompt() ? 0 : token];
      require(start >= 0 && start < known - offset, "a position is outside cos_cache, which has {}", known);
      call.scratch(positions_)[token] = static_cast<int>(start + offset);
    }
  }

  Tensor rotated(const Compute& call, const Tensor& from, Scratch<float> room) const {
    const Tensor to = Tensor::contiguous(DataType::Float32, from.shape, call.scratch(room));
    rotateHeads(rotation_, call.scratch(positions_), from, to);
    return to;
  }

  // Puts each sample's new entries after its past ones, and zeros after those.
  Tensor store(const Tensor& cache, const Tensor& added) const {
    const int64_t count = added.shape[2];
    for (int sample = 0; sample < cache.shape[0]; ++sample) {
      const Tensor entries = narrowed(cache, 0, sample, 1);
      const int64_t first = attention_.spans[sample].firstQuery;
      kernels::copy(narrowed(added, 0, sample, 1), narrowed(entries, 2, first, count));
      if (onlyAppends_) continue;
      const Tensor rest = narrowed(entries, 2, first + count, cache.shape[2] - first - count);
      float zero = 0;
      kernels::copy(
          {DataType::Float32, rest.shape, Strides::filled(4, 0), reinterpret_cast<std::byte*>(&zero)}, rest);
    }
    return cache;
  }

  int queryHeads_;
  int keyHeads_;
  float scale_;
  bool rotates_;
  bool isSmooth_;
  kernels::Rotation rotation_;
  KeyValueCache keys_{PastKey, 1};
  KeyValueCache values_{PastValue, 2};

  int64_t past_ = 0;
  bool onlyAppends_ = false;
  Scratch<kernels::KeySpan> spans_;
  Scratch<int> positions_;
  Scratch<float> rotatedQuery_;
  Scratch<float> rotatedKey_;
  Scratch<float> zeroSinks_;
};

constexpr OperatorEntry kOperators[] = {{"com.microsoft.GroupQueryAttention", create<GroupQueryAttention>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
