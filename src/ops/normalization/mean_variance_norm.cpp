#include "ops/framework/registry.h"

namespace plateau {
namespace {

// passes/expand/mean_variance_norm.cpp replaces it with its formula.
class MeanVarianceNorm : public LoweredOperator {
 public:
  explicit MeanVarianceNorm(Setup& setup) : LoweredOperator(setup) {
    setup.arity(1, 1);
    setup.deferAttributes({"across_channels", "axes", "epsilon", "normalize_variance"});
    setup.requireTypes({0}, kFloatTypes);
    setup.computeIn({0}, {DataType::Float32, DataType::Float64});
  }
};

constexpr OperatorEntry kOperators[] = {{"MeanVarianceNormalization", create<MeanVarianceNorm>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
