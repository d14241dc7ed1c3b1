// onnxruntime's Attention and MultiHeadAttention, which share their masks.
#include <algorithm>
#include <limits>

#include "kernels/normalization/normalization.h"
#include "ops/attention/attention_operator.h"
#include "ops/attention/heads.h"
#include "ops/attention/key_value_cache.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

// The base of both. Their padding mask holds integers, in one of several layouts, and becomes floats to add.
class PaddedAttention : public AttentionOperator {
 protected:
  PaddedAttention(Setup& setup, int paddingInput, int scoreBiasInput)
      : AttentionOperator(scaleUnlessZero(setup)),
        heads_(countAttribute(setup, "num_heads", 0, 1)),
        isUnidirectional_(setup.attributes().flag("unidirectional")),
        filter_(setup.attributes().real("mask_filter_value", -10000)),
        paddingInput_(paddingInput),
        scoreBiasInput_(scoreBiasInput) {
    setup.requireTypes({0}, kFloatTypes);
    setup.requireTypes({paddingInput}, {DataType::Int32});
    setup.acceptsStrides({scoreBiasInput});
    // Unlike ONNX's Attention, these give NaN for a query from which every key is hidden.
    attention_.zeroed = kernels::ZeroedQueries::None;
    attention_.unseenScore = std::numeric_limits<float>::lowest();
  }

  // Describes the work, checks the masks and plans output 0.
  void prepareHeads(Prepare& call, const Shape& query, const Shape& key, const Shape& value, int64_t past) {
    describe(call, query, key, value, past + key[2]);
    attention_.keysAfter = isUnidirectional_ && attention_.queries > 1 ? 0 : kernels::Attention::kUnlimited;
    outputMerged(call);
    if (call.hasInput(scoreBiasInput_)) call.input(scoreBiasInput_).broadcastStrides(scoreShape());
    if (!call.hasInput(paddingInput_)) return;

    const Shape& given = call.input(paddingInput_).shape;
    const int64_t samples = query[0];
    if (given.rank() == 1) {
      require(given[0] == samples || given[0] == 2 * samples || given[0] == 3 * samples + 2,
              "a mask of the shape {} does not suit a batch of {}", given, samples);
      paddingShape_ = {samples, 1, 1, attention_.keys};
    } else if (given.rank() == 2 || given.rank() == 3) {
      paddingShape_ = {given[0], 1, given.rank() == 3 ? given[1] : 1, given.back()};
    } else {
      unsupported("a mask of the shape {} is not supported", given);
    }
    Tensor::contiguous(DataType::Float32, paddingShape_).broadcastStrides(scoreShape());
    padding_ = call.scratch<float>(paddingShape_.count());
  }

  // A list that is longer than the batch has more than one entry for each item, far apart.
  bool reachPadded(Cut& cut, InputSet batched) const {
    if (cut.hasInput(paddingInput_) && cut.input(paddingInput_).shape[0] > cut.outputShape()[0]) return false;
    batched.add({paddingInput_});
    return reachItems(cut, batched, scoreBiasInput_);
  }

  void addMasks(const Compute& call) {
    if (call.hasInput(scoreBiasInput_)) addMask(call.input(scoreBiasInput_), scoreShape());
    const int32_t* given = call.in<int32_t>(paddingInput_);
    if (!call.hasInput(paddingInput_)) return;
    const Shape& shape = call.input(paddingInput_).shape;
    float* addends = call.scratch(padding_);
    const auto count = static_cast<int>(paddingShape_.count());
    const auto samples = static_cast<int>(paddingShape_[0]);
    for (int i = 0; i < count; ++i) {
      bool isSeen = false;
      if (shape.rank() > 1) {
        isSeen = given[i] > 0;
      } else {
        // A list of where each sample's keys end. It may go on with where they start.
        const int sample = i / attention_.keys;
        const int key = i % attention_.keys;
        isSeen = key < given[sample] && (shape[0] != int64_t{2} * samples || key >= given[samples + sample]);
      }
      addends[i] = isSeen ? 0 : filter_;
    }
    addMask(Tensor::contiguous(DataType::Float32, paddingShape_, addends), scoreShape());
  }

  int heads_;

 private:
  bool isUnidirectional_;
  float filter_;
  int paddingInput_;
  int scoreBiasInput_;
  Shape paddingShape_;
  Scratch<float> padding_;
};

class MultiHeadAttention : public PaddedAttention {
 public:
  explicit MultiHeadAttention(Setup& setup)
      : PaddedAttention(setup, Padding, ScoreBias),
        keys_(setup, setup.hasInput(Key) ? Key : Query, PastKey, 1),
        values_(setup, setup.hasInput(Value) ? Value : Query, PastValue, 2) {
    setup.arity(1, 10, 1, 4);
    if (setup.hasInput(SharedLength) || setup.hasInput(Beams))
      unsupported("a past that shares its buffer with the present is not supported");
    require(setup.hasInput(PastKey) == setup.hasInput(PastValue), "past_key and past_value go together");
    if (setup.hasInput(Value) && !setup.hasInput(Bias) && !setup.hasInput(PastKey)) {
      setup.computeIn({Query, ScoreBias}, {DataType::Float32});
      setup.requireTypes({Key, Value}, kFloatTypes);
      acceptCaches(setup, {Key, Value});
    } else {
      setup.computeIn({Query, Key, Value, Bias, ScoreBias}, {DataType::Float32});
    }
    setup.acceptsStrides({Query, Key, Value});
  }

  void prepare(Prepare& call) override {
    int64_t biasCount = 0;
    Shape shapes[3];
    for (const int input : {Query, Key, Value}) {
      if (call.hasInput(input)) requireReadableHeads(call, input);
      if (isBiased(call, input)) biased_[input] = call.scratch<float>(call.requireContiguous(input).count());
    }
    for (const int input : {Query, Key, Value}) {
      shapes[input] = heads(call, input).shape;
      biasCount += heads_ * shapes[input][3];
    }
    requireShape(call, Bias, {biasCount}, "bias");
    const int64_t past = keys_.pastLength(call, shapes[Key]);
    require(values_.pastLength(call, shapes[Value]) == past, "past_key and past_value differ in length");
    prepareHeads(call, shapes[Query], shapes[Key], shapes[Value], past);
    keys_.prepareToAppend(call, shapes[Key]);
    values_.prepareToAppend(call, shapes[Value]);
    if (call.wants(3)) call.output(3, scoreShape());
  }

  bool reach(Cut& cut) override { return reachPadded(cut, {Query, Key, Value, PastKey, PastValue}); }

  void compute(Compute& call) override {
    Tensor parts[3];
    const float* bias = call.in<float>(Bias);
    for (const int input : {Query, Key, Value}) {
      Tensor& part = parts[input] = heads(call, input);
      const auto width = static_cast<int>(heads_ * part.shape[3]);
      if (isBiased(call, input)) {
        float* sums = call.scratch(biased_[input]);
        const auto count = static_cast<int>(part.count());
        for (int at = 0; at < count; at += width)
          kernels::addRows(part.as<float>() + at, bias, sums + at, width);
        part.data = reinterpret_cast<std::byte*>(sums);
      }
      if (bias != nullptr) bias += width;
    }
    addMasks(call);
    attention_.scores = call.out<float>(3);
    attention_.scoreStage = kernels::ScoreStage::Masked;
    attend(call, parts[Query], keys_.append(call, parts[Key]), values_.append(call, parts[Value]));
  }

 private:
  enum Input : uint8_t {
    Query,
    Key,
    Value,
    Bias,
    Padding,
    ScoreBias,
    PastKey,
    PastValue,
    SharedLength,
    Beams
  };

  // Keys and values that come as heads have been through the bias already.
  static bool isBiased(const Call& call, int input) {
    if (!call.hasInput(Bias)) return false;
    if (!call.hasInput(Value)) unsupported("a bias for packed inputs is not supported");
    return call.input(input).rank() == 3;
  }

  Tensor heads(const Call& call, int input) const {
    const int holder = !call.hasInput(Key) ? Query : !call.hasInput(Value) ? Key : Value;
    if (holder == Value || input < holder) {
      if (input == Query) requireRank(call, Query, 3, "query");
      return asHeads(call.input(input), heads_);
    }
    // The last input holds the others too: [batch, length, heads, parts, depth].
    const Shape& shape = requireRank(call, holder, 5, "a packed input");
    requireShape(call, holder, {shape[0], shape[1], heads_, 3 - holder, shape[4]}, "a packed input");
    Tensor part = narrowed(call.input(holder), 3, input - holder, 1);
    part.shape = part.shape.permuted({0, 2, 1, 4});
    part.strides = part.strides.permuted({0, 2, 1, 4});
    return part;
  }

  KeyValueCache keys_;
  KeyValueCache values_;
  Scratch<float> biased_[3];
};

// com.microsoft.Attention, after passes/expand/attention_projection.cpp has made a MatMul of its projection.
// Input 0 then holds the queries, keys and values side by side, and inputs 1 and 2 are left out.
class ProjectedAttention : public PaddedAttention {
 public:
  explicit ProjectedAttention(Setup& setup)
      : PaddedAttention(setup, Padding, ScoreBias),
        widths_(setup.attributes().integers("qkv_hidden_sizes")),
        cache_(setup, Projected, Past, 1) {
    setup.arity(1, 7, 1, 2);
    if (setup.attributes().flag("do_rotary")) unsupported("do_rotary is not supported");
    if (setup.attributes().flag("past_present_share_buffer"))
      unsupported("past_present_share_buffer is not supported");
    require(widths_.empty() || (widths_.rank() == 3 && std::ranges::min(widths_) > 0 &&
                                std::ranges::max(widths_) <= limits::kElements),
            "qkv_hidden_sizes cannot be {}", widths_);
    setup.computeIn({Projected, ScoreBias}, {DataType::Float32});
    setup.acceptsStrides({Projected});
  }

  void prepare(Prepare& call) override {
    const Shape key = heads(call, 1).shape;
    const Shape value = heads(call, 2).shape;
    usesCache_ = call.hasInput(Past) || call.wants(1);
    if (usesCache_ && key != value)
      unsupported("with a past or a present, keys and values must be equally deep");
    // This operator has one cache, with a first axis for keys and values.
    Shape both = key;
    both.insert(0, 2);
    prepareHeads(call, heads(call, 0).shape, key, value, cache_.pastLength(call, both));
    if (usesCache_) cache_.prepareToAppend(call, both);
  }

  bool reach(Cut& cut) override { return !cut.hasInput(Past) && reachPadded(cut, {Projected}); }

  void compute(Compute& call) override {
    Tensor parts[] = {heads(call, 1), heads(call, 2)};
    if (usesCache_) {
      Tensor both = parts[0];
      both.shape.insert(0, 2);
      both.strides.insert(0, parts[1].as<float>() - parts[0].as<float>());
      both = cache_.append(call, both);
      for (int i = 0; i < 2; ++i) {
        parts[i] = narrowed(both, 0, i, 1);
        parts[i].shape.erase(0);
        parts[i].strides.erase(0);
      }
    }
    addMasks(call);
    attend(call, heads(call, 0), parts[0], parts[1]);
  }

 private:
  enum Input : uint8_t { Projected, Padding = 3, Past, ScoreBias };

  Tensor heads(const Call& call, int part) const {
    const int64_t total = requireRank(call, Projected, 3, "the projected input")[2];
    const Shape widths = widths_.empty() ? Shape::filled(3, total / 3) : widths_;
    require(widths[0] + widths[1] + widths[2] == total, "weights of {} columns do not split into {}", total,
            widths);
    const int64_t first = (part > 0 ? widths[0] : 0) + (part > 1 ? widths[1] : 0);
    return splitHeads(narrowed(call.input(Projected), 2, first, widths[part]), heads_);
  }

  Shape widths_;
  bool usesCache_ = false;
  KeyValueCache cache_;
};

class UnprojectedAttention : public LoweredOperator {
 public:
  explicit UnprojectedAttention(Setup& setup) : LoweredOperator(setup) {
    setup.arity(2, 7, 1, 2);
    setup.deferAttributes({"do_rotary", "mask_filter_value", "num_heads", "past_present_share_buffer",
                           "qkv_hidden_sizes", "scale", "unidirectional"});
    // It applies only with do_rotary, which is refused.
    setup.ignoreAttributes({"rotary_embedding_dim"});
    setup.requireTypes({0}, kFloatTypes);
    setup.requireSameType({0, 1, 2});
  }
};

constexpr OperatorEntry kOperators[] = {
    {"com.microsoft.Attention", create<UnprojectedAttention>},
    {"com.microsoft.MultiHeadAttention", create<MultiHeadAttention>},
    {"plateau.ProjectedAttention", create<ProjectedAttention>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
