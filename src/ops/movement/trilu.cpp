#include <algorithm>

#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"
#include "ops/movement/update_operator.h"

namespace plateau {
namespace {

class Trilu : public UpdateOperator {
 public:
  explicit Trilu(Setup& setup) : UpdateOperator(setup), keepsUpper_(setup.attributes().flag("upper", true)) {
    setup.arity(1, 2);
    setup.requireTypes({1}, kIndexTypes);
  }

  void prepare(Prepare& call) override {
    require(call.input(0).rank() >= 2, "its input must hold matrices, but has the shape {}",
            call.input(0).shape);
    prepareCopy(call);
  }

  void compute(Compute& call) override {
    const int64_t diagonal =
        std::clamp(call.hasInput(1) ? call.integer(1) : 0, -limits::kElements, limits::kElements);
    const Tensor& out = computeCopy(call);
    const AxisLayout layout(out, out.rank() - 1);
    const int64_t rows = out.shape[out.rank() - 2];
    const size_t size = layout.sliceBytes;
    for (size_t row = 0; row < layout.outer; ++row) {
      const int64_t edge = static_cast<int64_t>(row) % rows + diagonal + (keepsUpper_ ? 0 : 1);
      const auto split = static_cast<size_t>(std::clamp<int64_t>(edge, 0, out.shape.back()));
      std::fill_n(out.data + (row * layout.size + (keepsUpper_ ? 0 : split)) * size,
                  (keepsUpper_ ? split : layout.size - split) * size, std::byte{});
    }
  }

 private:
  bool keepsUpper_;
};

constexpr OperatorEntry kOperators[] = {{"Trilu", create<Trilu>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
