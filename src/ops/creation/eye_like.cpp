#include <cstring>

#include "core/element_store.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

constexpr TypeSet kNumbersAndBool = kNumberTypes | TypeSet{DataType::Bool};

class EyeLike : public Operator {
 public:
  explicit EyeLike(Setup& setup) : diagonal_(setup.attributes().integer("k", 0)) {
    setup.arity(1, 1);
    setup.readsShapeOnly({0});
    setup.outputType(0, typeAttribute(setup, "dtype", setup.inputType(0), kNumbersAndBool));
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    require(shape.rank() == 2, "its input must be a matrix, but has the shape {}", shape);
    call.output(0, shape);
  }

  void compute(Compute& call) override {
    const Tensor& out = call.output(0);
    const int64_t columns = out.shape[1];
    std::memset(out.data, 0, out.bytes());
    for (int64_t row = 0; row < out.shape[0]; ++row) {
      if (diagonal_ >= -row && diagonal_ < columns - row) storeReal(out, row * columns + row + diagonal_, 1);
    }
  }

 private:
  int64_t diagonal_;
};

constexpr OperatorEntry kOperators[] = {{"EyeLike", create<EyeLike>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
