#include "kernels/attention/linear_attention.h"

#include <algorithm>
#include <cmath>

#include "kernels/threads/thread_pool.h"
#include "ops/attention/attention_common.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"

namespace plateau {
namespace {

class LinearAttention : public Operator {
 public:
  explicit LinearAttention(Setup& setup)
      : queryHeads_(countAttribute(setup, "q_num_heads", 0, 1)), scale_(setup.attributes().real("scale", 0)) {
    setup.arity(3, 6, 1, 2);
    // It suggests how to divide the work.
    setup.ignoreAttributes({"chunk_size"});
    attention_.heads = countAttribute(setup, "kv_num_heads", 0, 1);
    require(queryHeads_ % attention_.heads == 0, "q_num_heads must be a multiple of kv_num_heads");
    attention_.group = queryHeads_ / attention_.heads;
    enum Rule : uint8_t { GatedDelta, Gated, Delta, Linear };
    const int rule = setup.attributes().choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
    require(setup.hasInput(Decay) == (rule == GatedDelta || rule == Gated),
            "decay goes with the gated rules, and only those");
    require(setup.hasInput(Rate) == (rule == GatedDelta || rule == Delta),
            "beta goes with the delta rules, and only those");
    setup.requireTypes(InputSet::all(), kFloatTypes);
    setup.computeIn({Query, Key, Value, Decay, Rate}, {DataType::Float32});
    setup.computeIn({Past}, {DataType::Float32});
    if (setup.hasInput(Past)) setup.outputType(1, setup.inputType(Past));
  }

  void prepare(Prepare& call) override {
    const Shape query = splitHeads(call.input(Query), queryHeads_).shape;
    const int64_t samples = query[0];
    const int64_t length = query[2];
    const int64_t depth = query[3];
    const int64_t heads = attention_.heads;
    const int64_t valueDepth = splitHeads(call.input(Value), attention_.heads).shape[3];
    const auto isPerToken = [&](int input, int64_t width) {
      return call.hasInput(input) && call.input(input).shape == Shape{samples, length, width};
    };
    requireShape(call, Key, {samples, length, heads * depth}, "key");
    requireShape(call, Value, {samples, length, heads * valueDepth}, "value");
    attention_.decaysPerElement = isPerToken(Decay, heads * depth);
    if (!attention_.decaysPerElement) requireShape(call, Decay, {samples, length, heads}, "decay");
    attention_.ratesPerHead = !isPerToken(Rate, 1);
    if (attention_.ratesPerHead) requireShape(call, Rate, {samples, length, heads}, "beta");
    const Shape state{samples, heads, depth, valueDepth};
    requireShape(call, Past, state, "past_state");

    call.output(0, {samples, length, queryHeads_ * valueDepth});
    stateCount_ = state.count();
    if (call.wants(1)) {
      call.output(1, state);
      call.allowInPlace(1, {Past});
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
    attention_.state = call.wants(1) ? call.out<float>(1) : call.scratch(state_);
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
    kernels::attendLinearly(attention_, call.scratch(scratch_));
  }

 private:
  enum Input : uint8_t { Query, Key, Value, Past, Decay, Rate };

  int queryHeads_;
  float scale_;
  kernels::LinearAttention attention_;
  int64_t stateCount_ = 0;
  Scratch<float> state_;
  Scratch<float> scratch_;
};

class CausalConvWithState : public Operator {
 public:
  explicit CausalConvWithState(Setup& setup) {
    setup.arity(2, 4, 2, 2);
    setup.requireTypes({0}, kFloatTypes);
    setup.computeIn(InputSet::all(), {DataType::Float32});
    conv_.appliesSilu = setup.attributes().choice("activation", {"none", "silu", "swish"}) != 0;
  }

  void prepare(Prepare& call) override {
    const Shape& shape = requireRank(call, 0, 3, "input");
    const int64_t taps = requireRank(call, 1, 3, "weight")[2];
    requireShape(call, 1, {shape[1], 1, std::max<int64_t>(taps, 1)}, "weight");
    requireShape(call, 2, {shape[1]}, "bias");
    requireShape(call, 3, {shape[0], shape[1], taps - 1}, "past_state");
    call.output(0, shape);
    call.output(1, {shape[0], shape[1], taps - 1});
    conv_.rows = static_cast<int>(shape.count(0, 2));
    conv_.channels = static_cast<int>(shape[1]);
    conv_.length = static_cast<int>(shape[2]);
    conv_.taps = static_cast<int>(taps);
  }

  void compute(Compute& call) override {
    conv_.input = call.in<float>(0);
    conv_.weights = call.in<float>(1);
    conv_.bias = call.in<float>(2);
    conv_.past = call.in<float>(3);
    conv_.output = call.out<float>(0);
    conv_.present = call.out<float>(1);
    kernels::convolveCausally(conv_);
  }

 private:
  kernels::CausalConv conv_;
};

constexpr OperatorEntry kOperators[] = {
    {"LinearAttention", create<LinearAttention>},
    {"CausalConvWithState", create<CausalConvWithState>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
