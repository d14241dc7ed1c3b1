// ONNX's Attention.
#include <algorithm>
#include <optional>

#include "ops/attention/attention_operator.h"
#include "ops/attention/heads.h"
#include "ops/attention/key_value_cache.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"

namespace plateau {
namespace {

std::optional<float> givenScale(const Attributes& attributes) {
  return attributes.has("scale") ? std::optional(attributes.real("scale", 0)) : std::nullopt;
}

int windowSize(const Attributes& attributes, std::string_view name) {
  const int64_t size = attributes.integer(name, -1);
  require(size >= -1, "{} cannot be {}", name, size);
  constexpr int64_t kUnlimited = kernels::Attention::kUnlimited;
  return static_cast<int>(size < 0 ? kUnlimited : std::min(size, kUnlimited));
}

class Attention : public AttentionOperator {
 public:
  explicit Attention(Setup& setup)
      : AttentionOperator(givenScale(setup.attributes())),
        queryHeads_(countAttribute(setup, "q_num_heads", 0, 0)),
        keyHeads_(countAttribute(setup, "kv_num_heads", 0, 0)),
        padsAnyMask_(setup.opset() >= 24),
        keys_(setup, Key, PastKey, 1),
        values_(setup, Value, PastValue, 2) {
    const Attributes& attributes = setup.attributes();
    setup.arity(3, 7, 1, 4);
    require(setup.hasInput(PastKey) == setup.hasInput(PastValue), "past_key and past_value go together");
    setup.requireTypes({Query, Key, Value}, kFloatTypes);
    setup.requireTypes({Mask}, kNumberTypes | TypeSet{DataType::Bool});
    setup.requireTypes({Lengths}, {DataType::Int64});
    setup.computeIn({Query}, {DataType::Float32});
    if (setup.hasInput(PastKey)) {
      setup.computeIn({Key}, {DataType::Float32});
      setup.computeIn({Value}, {DataType::Float32});
    } else {
      acceptCaches(setup, {Key, Value});
    }
    if (setup.inputType(Mask) != DataType::Bool) setup.castTo(Mask, DataType::Float32);
    setup.acceptsStrides({Query, Key, Value, Mask});

    attention_.keysBefore = windowSize(attributes, "left_window_size");
    attention_.keysAfter = windowSize(attributes, "right_window_size");
    if (attributes.flag("is_causal")) attention_.keysAfter = 0;
    attention_.softcap = attributes.real("softcap", 0);
    const int stage = countAttribute(setup, "qk_matmul_output_mode", 0, 0);
    require(stage <= 3, "qk_matmul_output_mode cannot be {}", stage);
    attention_.scoreStage = static_cast<kernels::ScoreStage>(stage);
    // The softmax is in float32, whose error is below that of the products around it.
    setup.ignoreAttributes({"softmax_precision"});
  }

  void prepare(Prepare& call) override {
    for (const Input input : {Key, Value}) requireReadableHeads(call, input);
    const Shape query = heads(call, Query).shape;
    const Shape key = heads(call, Key).shape;
    const Shape value = heads(call, Value).shape;
    const int64_t past = keys_.pastLength(call, key);
    require(values_.pastLength(call, value) == past, "past_key and past_value differ in length");
    describe(call, query, key, value, past + key[2]);

    maskShape_ = scoreShape();
    if (call.hasInput(Mask)) {
      // A mask that is too short hides the remaining keys.
      const Tensor& mask = call.input(Mask);
      if (mask.rank() > 0 && (padsAnyMask_ || mask.shape.back() != 1)) {
        maskShape_[3] = std::min(maskShape_[3], mask.shape.back());
      }
      mask.broadcastStrides(maskShape_);
      attention_.span.keys = static_cast<int>(maskShape_[3]);
    }
    requireShape(call, Lengths, {query[0]}, "nonpad_kv_seqlen");
    if (call.hasInput(Lengths)) spans_ = call.scratch<kernels::KeySpan>(query[0]);

    if (call.input(Query).rank() == 3) {
      outputMerged(call);
    } else {
      call.output(0, {query[0], query[1], query[2], value[3]}, {0, 2, 1, 3});
    }
    keys_.prepareToAppend(call, key);
    values_.prepareToAppend(call, value);
    if (call.wants(3)) call.output(3, scoreShape());
  }

  bool reach(Cut& cut) override {
    return reachItems(cut, {Query, Key, Value, PastKey, PastValue, Lengths}, Mask);
  }

  void compute(Compute& call) override {
    if (call.hasInput(Mask)) addMask(call.input(Mask), maskShape_);
    if (call.hasInput(Lengths)) attention_.spans = findSpans(call);
    attention_.scores = call.out<float>(3);
    attend(call, heads(call, Query), keys_.append(call, heads(call, Key)),
           values_.append(call, heads(call, Value)));
  }

 private:
  enum Input : uint8_t { Query, Key, Value, Mask, PastKey, PastValue, Lengths };

  Tensor heads(const Call& call, Input input) const {
    return asHeads(call.input(input), input == Query ? queryHeads_ : keyHeads_);
  }

  // Each sample's keys end at its length, and without a past its queries are the last tokens before that.
  const kernels::KeySpan* findSpans(const Compute& call) const {
    kernels::KeySpan* spans = call.scratch(spans_);
    for (int sample = 0; sample < attention_.batch[0]; ++sample) {
      const int64_t length = call.in<int64_t>(Lengths)[sample];
      require(length >= 0 && length <= attention_.keys, "nonpad_kv_seqlen is {}, for {} keys", length,
              attention_.keys);
      kernels::KeySpan& span = spans[sample] = attention_.span;
      span.keys = std::min(static_cast<int>(length), span.keys);
      if (!call.hasInput(PastKey)) span.firstQuery = static_cast<int>(length) - attention_.queries;
    }
    return spans;
  }

  int queryHeads_;
  int keyHeads_;
  // Before opset 24, a mask of one column broadcasts.
  bool padsAnyMask_;
  KeyValueCache keys_;
  KeyValueCache values_;
  Shape maskShape_;
  Scratch<kernels::KeySpan> spans_;
};

constexpr OperatorEntry kOperators[] = {{"Attention", create<Attention>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
