

#include "kernels/movement/copy.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

class ReverseSequence : public Operator {
 public:
  explicit ReverseSequence(Setup& setup) {
    setup.arity(2, 2);
    setup.requireTypes({1}, kIndexTypes);
    const int64_t batchAxis = setup.attributes().integer("batch_axis", 1);
    const int64_t timeAxis = setup.attributes().integer("time_axis", 0);
    require((batchAxis == 0 && timeAxis == 1) || (batchAxis == 1 && timeAxis == 0),
            "its batch_axis and time_axis must be 0 and 1, in either order");
    batchAxis_ = static_cast<int>(batchAxis);
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    require(shape.rank() >= 2 && call.input(1).count() == shape[batchAxis_],
            "lengths of shape {} do not fit the shape {}", call.input(1).shape, shape);
    call.output(0, shape);
  }

  void compute(Compute& call) override {
    const Tensor& out = call.output(0);
    const int timeAxis = 1 - batchAxis_;
    const int64_t steps = out.shape[timeAxis];
    const size_t size = elementSize(out.type);
    for (int64_t item = 0; item < out.shape[batchAxis_]; ++item) {
      const int64_t length = call.input(1).integerAt(item);
      require(length >= 0 && length <= steps, "the length {} is out of range for {} steps", length, steps);
      const auto offset = [&](int64_t step) {
        return (item * out.strides[batchAxis_] + step * out.strides[timeAxis]) * size;
      };
      for (int64_t step = 0; step < steps; ++step) {
        kernels::copyBytes(call.input(0).data + offset(step < length ? length - 1 - step : step),
                           out.data + offset(step), out.strides[1] * size);
      }
    }
  }

 private:
  int batchAxis_;
};

constexpr OperatorEntry kOperators[] = {{"ReverseSequence", create<ReverseSequence>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
