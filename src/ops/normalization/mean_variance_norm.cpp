#include <cmath>

#include "kernels/normalization/normalization.h"
#include "ops/framework/registry.h"
#include "ops/normalization/line_norm.h"

namespace plateau {
namespace {

class MeanVarianceNorm : public LineNorm {
 public:
  explicit MeanVarianceNorm(Setup& setup) : LineNorm(setup, 1), axes_(setup.attributes().integers("axes")) {
    if (!setup.attributes().has("axes")) axes_ = {0, 2, 3};
  }

  void prepare(Prepare& call) override {
    prepareLines(call, prepareRows(call, axes_.empty() ? Shape::iota(call.input(0).rank()) : axes_));
  }

 private:
  void choose(const Compute& /*call*/, const Lines& lines) const override {
    for (int line = 0; line < lines.count; ++line) {
      lines.factors[line] = 1 / (std::sqrt(lines.factors[line]) + 1e-9F);
      lines.shifts[line] = 0;
    }
  }

  Shape axes_;
};

constexpr OperatorEntry kOperators[] = {{"MeanVarianceNormalization", create<MeanVarianceNorm>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
