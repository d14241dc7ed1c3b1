

#include "ops/framework/registry.h"

namespace plateau {
namespace {

// There are no maps, so the result stays [rows, classes], in the order of the labels.
class ZipMap : public Operator {
 public:
  explicit ZipMap(Setup& setup)
      : classes_(setup.attributes().integers("classlabels_int64s").size() +
                 setup.attributes().texts("classlabels_strings").size()) {
    setup.arity(1, 1);
    setup.requireTypes({0}, {DataType::Float32});
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    require(!shape.empty() && shape.back() == classes_, "scores of shape {} do not fit {} labels", shape,
            classes_);
    call.forward(0, 0);
  }

 private:
  int64_t classes_;
};

constexpr OperatorEntry kOperators[] = {{"ai.onnx.ml.ZipMap", create<ZipMap>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
