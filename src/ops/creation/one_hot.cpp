

#include "kernels/movement/copy.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

class OneHot : public Operator {
 public:
  explicit OneHot(Setup& setup)
      : axisAttribute_(setup.attributes().integer("axis", -1)), wrapsNegative_(setup.opset() >= 11) {
    setup.arity(3, 3);
    setup.requireTypes({0, 1}, kNumberTypes);
    setup.readsValues({1});
    setup.outputType(0, setup.inputType(2));
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(0).shape;
    const int64_t depth = call.integer(1);
    require(depth > 0, "its depth cannot be {}", depth);
    require(call.input(2).count() == 2, "it needs two values, for off and on");
    axis_ = normalizeAxis(axisAttribute_, shape.rank() + 1);
    shape.insert(axis_, depth);
    call.output(0, shape);
  }

  void compute(Compute& call) override {
    const Tensor& indices = call.input(0);
    const Tensor& out = call.output(0);
    const std::byte* values = call.input(2).data;
    const int size = elementSize(out.type);
    const int64_t depth = out.shape[axis_];
    const int64_t inner = out.shape.count(axis_ + 1, out.rank());
    kernels::fill(out.data, out.count(), values, size);
    for (int64_t i = 0, count = indices.count(); i < count; ++i) {
      int64_t hot = indices.integerAt(i);
      if (hot < 0 && wrapsNegative_) hot += depth;
      if (hot < 0 || hot >= depth) continue;
      kernels::copyBytes(values + size, out.data + ((i / inner * depth + hot) * inner + i % inner) * size,
                         size);
    }
  }

 private:
  int64_t axisAttribute_;
  bool wrapsNegative_;
  int axis_ = 0;
};

constexpr OperatorEntry kOperators[] = {{"OneHot", create<OneHot>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
