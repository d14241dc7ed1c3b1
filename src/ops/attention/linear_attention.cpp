#include "kernels/attention/linear_attention.h"

#include <algorithm>
#include <cmath>

#include "kernels/threads/thread_pool.h"
#include "ops/attention/heads.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"

namespace plateau {
namespace {

// ONNX's operator and onnxruntime's. They differ in how they say that there are more value heads than key
// heads: ONNX's has v_num_heads, and in onnxruntime's the key is narrower than kv_num_heads makes it.
class LinearAttention : public Operator {
 public:
  LinearAttention(Setup& setup, bool isStandard)
      : isStandard_(isStandard), scale_(setup.attributes().real("scale", 0)) {
    setup.arity(3, 6, 1, isStandard ? 3 : 2);
    const int queryHeads = attention_.queryHeads = countAttribute(setup, "q_num_heads", 0, 1);
    const int keyHeads = attention_.keyHeads = countAttribute(setup, "kv_num_heads", 0, 1);
    const int valueHeads = isStandard ? countAttribute(setup, "v_num_heads", 0, 0) : 0;
    attention_.heads = valueHeads > 0 ? valueHeads : keyHeads;
    require(queryHeads % keyHeads == 0 || (!isStandard && keyHeads % queryHeads == 0),
            "q_num_heads must be a multiple of kv_num_heads");
    require(valueHeads == 0 || (queryHeads == keyHeads && valueHeads % keyHeads == 0),
            "v_num_heads must be a multiple of kv_num_heads, and q_num_heads equal to that");
    // A hint for kernels that take many tokens at once.
    setup.ignoreAttributes({"chunk_size"});
    if (setup.attributes().flag("state_window")) unsupported("state_window is not supported");
    enum Rule : uint8_t { GatedDelta, Gated, Delta, Linear };
    const int rule = setup.attributes().choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
    require(setup.hasInput(Decay) == (rule == GatedDelta || rule == Gated),
            "decay goes with the gated rules, and only those");
    require(setup.hasInput(Rate) == (rule == GatedDelta || rule == Delta),
            "beta goes with the delta rules, and only those");
    setup.requireTypes(InputSet::all(), kFloatTypes);
    setup.computeIn({Query, Key, Value, Decay, Rate}, {DataType::Float32});
    setup.computeIn({Past}, {DataType::Float32});
    for (const int output : {Present, States})
      setup.outputType(output, setup.inputType(setup.hasInput(Past) ? Past : Query));
  }

  void prepare(Prepare& call) override {
    const Shape query = splitHeads(call.input(Query), attention_.queryHeads).shape;
    const int64_t samples = query[0];
    const int64_t length = query[2];
    const int64_t depth = query[3];
    const int64_t heads = attention_.heads;
    const int64_t valueDepth = splitHeads(call.input(Value), attention_.heads).shape[3];
    const auto isPerToken = [&](int input, int64_t width) {
      return call.hasInput(input) && call.input(input).shape == Shape{samples, length, width};
    };
    if (!isStandard_ && depth > 0)
      attention_.keyHeads =
          static_cast<int>(std::clamp<int64_t>(requireRank(call, Key, 3, "key")[2] / depth, 1, heads));
    requireShape(call, Key, {samples, length, attention_.keyHeads * depth}, "key");
    require(heads % attention_.keyHeads == 0, "a key of {} heads does not suit {}", attention_.keyHeads,
            heads);
    requireShape(call, Value, {samples, length, heads * valueDepth}, "value");
    attention_.decaysPerElement = isPerToken(Decay, heads * depth);
    if (!attention_.decaysPerElement) requireShape(call, Decay, {samples, length, heads}, "decay");
    attention_.ratesPerHead = !isPerToken(Rate, 1);
    if (attention_.ratesPerHead) requireShape(call, Rate, {samples, length, heads}, "beta");
    const Shape state{samples, heads, depth, valueDepth};
    requireShape(call, Past, state, "past_state");

    call.output(0, {samples, length, std::max<int64_t>(attention_.queryHeads, heads) * valueDepth});
    if (call.wants(States)) call.output(States, {samples, length, heads, depth, valueDepth});
    stateCount_ = state.count();
    if (call.wants(Present)) {
      call.output(Present, state);
      call.allowInPlace(Present, {Past});
    } else {
      state_ = call.scratch<float>(stateCount_);
    }
    scratch_ = call.scratch<float>(valueDepth * kernels::threadCount());
    attention_.samples = static_cast<int>(samples);
    attention_.length = static_cast<int>(length);
    attention_.depth = static_cast<int>(depth);
    attention_.valueDepth = static_cast<int>(valueDepth);
    attention_.scale = scale_ != 0 ? scale_ : 1 / std::sqrt(static_cast<float>(depth));
  }

  void compute(Compute& call) override {
    attention_.state = call.wants(Present) ? call.out<float>(Present) : call.scratch(state_);
    if (!call.hasInput(Past)) {
      std::fill_n(attention_.state, stateCount_, 0.0F);
    } else if (call.in<float>(Past) != attention_.state) {
      std::copy_n(call.in<float>(Past), stateCount_, attention_.state);
    }
    attention_.query = call.in<float>(Query);
    attention_.key = call.in<float>(Key);
    attention_.value = call.in<float>(Value);
    attention_.decay = call.in<float>(Decay);
    attention_.rate = call.in<float>(Rate);
    attention_.output = call.out<float>(0);
    attention_.states = call.out<float>(States);
    kernels::attendLinearly(attention_, call.scratch(scratch_));
  }

 private:
  enum Input : uint8_t { Query, Key, Value, Past, Decay, Rate };
  enum Output : uint8_t { Present = 1, States };

  bool isStandard_;
  float scale_;
  kernels::LinearAttention attention_;
  int64_t stateCount_ = 0;
  Scratch<float> state_;
  Scratch<float> scratch_;
};

constexpr OperatorEntry kOperators[] = {
    {"LinearAttention", create<LinearAttention, true>},
    {"com.microsoft.LinearAttention", create<LinearAttention, false>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
