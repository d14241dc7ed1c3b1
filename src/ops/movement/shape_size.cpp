// Operators that describe a tensor without reading its elements.
#include <algorithm>

#include "ops/framework/inference.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

class ShapeOf : public Operator {
 public:
  explicit ShapeOf(Setup& setup)
      : start_(setup.attributes().integer("start", 0)), end_(setup.attributes().integer("end", INT64_MAX)) {
    setup.arity(1, 1);
    setup.readsShapeOnly({0});
    setup.outputType(0, DataType::Int64);
  }
  void prepare(Prepare& call) override { call.output(0, {selected(call.input(0).shape).rank()}); }

  void infer(Inference& call) override {
    const Exprs& dims = call.input(0).dims;
    const Shape axes = selected(Shape::iota(call.input(0).rank()));
    SymbolicTensor& list = call.freshOutput({axes.rank()});
    for (const int64_t axis : axes) list.elements.push_back(dims[axis]);
  }
  void compute(Compute& call) override {
    int64_t* out = call.out<int64_t>(0);
    for (const int64_t dim : selected(call.input(0).shape)) *out++ = dim;
  }

 private:
  Shape selected(const Shape& shape) const {
    const auto clamp = [&](int64_t axis) {
      return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + shape.rank() : axis, 0, shape.rank()));
    };
    return shape.slice(clamp(start_), clamp(end_));
  }

  int64_t start_;
  int64_t end_;
};

class Size : public Operator {
 public:
  explicit Size(Setup& setup) {
    setup.arity(1, 1);
    setup.readsShapeOnly({0});
    setup.outputType(0, DataType::Int64);
  }
  void prepare(Prepare& call) override { call.output(0, {}); }

  void infer(Inference& call) override { call.freshOutput({}).elements = {product(call.input(0).dims)}; }
  void compute(Compute& call) override { *call.out<int64_t>(0) = call.input(0).count(); }
};

constexpr OperatorEntry kOperators[] = {
    {"Shape", create<ShapeOf>},
    {"Size", create<Size>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
