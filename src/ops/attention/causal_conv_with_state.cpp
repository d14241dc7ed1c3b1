#include <algorithm>

#include "kernels/attention/causal_conv.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"

namespace plateau {
namespace {

class CausalConvWithState : public Operator {
 public:
  explicit CausalConvWithState(Setup& setup) {
    setup.arity(2, 4, 2, 3);
    setup.requireTypes({0}, kFloatTypes);
    setup.computeIn(InputSet::all(), {DataType::Float32});
    conv_.appliesSilu = setup.attributes().choice("activation", {"none", "silu", "swish"}) != 0;
    conv_.dilation = countAttribute(setup, "dilation", 1, 1);
    if (setup.attributes().integer("ndim", 1) != 1) unsupported("an ndim other than 1 is not supported");
    // onnxruntime's other layouts of the input and the state. Its tools may write out their defaults.
    for (const std::string_view name : {"channels_last", "input_channel_offset", "input_channels",
                                        "state_length", "state_update_capacity", "state_window"}) {
      if (setup.attributes().flag(name)) unsupported("the attribute '{}' is supported only as 0", name);
    }
    if (setup.attributes().integer("state_channels_last", -1) > 0)
      unsupported("a channels-last state is not supported");
  }

  void prepare(Prepare& call) override {
    const Shape& shape = requireRank(call, 0, 3, "input");
    const int64_t taps = requireRank(call, 1, 3, "weight")[2];
    requireShape(call, 1, {shape[1], 1, std::max<int64_t>(taps, 1)}, "weight");
    requireShape(call, 2, {shape[1]}, "bias");
    const Shape state{shape[0], shape[1], (taps - 1) * conv_.dilation};
    requireShape(call, 3, state, "past_state");
    call.output(0, shape);
    call.output(1, state);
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
    {"CausalConvWithState", create<CausalConvWithState>},
    {"com.microsoft.CausalConvWithState", create<CausalConvWithState>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
