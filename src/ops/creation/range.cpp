#include <algorithm>
#include <cmath>

#include "core/element_store.h"
#include "kernels/movement/ramp.h"
#include "ops/framework/inference.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class Range : public Operator {
 public:
  explicit Range(Setup& setup) {
    setup.arity(3, 3);
    // It names a least precision, and the steps are computed in float64.
    setup.ignoreAttributes({"stash_type"});
    setup.requireTypes({0}, kFloatTypes | kSignedTypes);
    type_ = setup.requireSameType(InputSet::all());
    setup.readsValues(InputSet::all());
  }

  void prepare(Prepare& call) override {
    require(call.real(2) != 0, "its delta cannot be 0");
    const double count = kFloatTypes.contains(type_) ? countReals(call) : countIntegers(call);
    require(!std::isnan(count), "its length is not a number");
    call.output(0, {static_cast<int64_t>(std::clamp(count, 0.0, 0x1p62))});
  }

  void infer(Inference& call) override {
    const Expr start = call.input(0).anyElement();
    const Expr limit = call.input(1).anyElement();
    const Expr delta = call.input(2).anyElement();
    const bool isWhole =
        start.isInteger() && limit.isInteger() && delta.isInteger() && delta.isConstant() && !delta.is(0);
    if (call.isFixed() || !isWhole) return call.probe();
    // Unlike probing, this sees that a range from `past` to `past + length` has `length` elements.
    const double spacing = std::abs(delta.most());
    const Expr distance = delta.most() > 0 ? limit - start : start - limit;
    const Expr bounds = either(start, limit);
    call.freshOutput({floorDiv(max(distance, 0) + (spacing - 1), spacing)}).elementBounds = bounds;
  }

  void compute(Compute& call) override {
    const Tensor& out = call.output(0);
    const auto count = static_cast<size_t>(out.shape[0]);
    if (type_ == DataType::Int64) {
      // Unsigned, since the step after the last may overflow.
      const auto start = static_cast<uint64_t>(call.integer(0));
      const auto delta = static_cast<uint64_t>(call.integer(2));
      auto* to = out.as<uint64_t>();
      for (uint64_t value = start, *end = to + count; to != end; value += delta) *to++ = value;
    } else {
      const double start = call.real(0);
      const double delta = call.real(2);
      if (type_ == DataType::Float32)
        return kernels::writeRamp(start, delta, static_cast<int>(count), 1, out.as<float>());
      for (size_t i = 0; i < count; ++i) storeReal(out, i, start + static_cast<double>(i) * delta);
    }
  }

 private:
  double countReals(const Call& call) const {
    const double distance = call.real(1) - call.real(0);
    return std::ceil((type_ == DataType::Float64 ? distance : static_cast<float>(distance)) / call.real(2));
  }

  static double countIntegers(const Call& call) {
    const bool ascends = call.integer(2) > 0;
    const int64_t low = call.integer(ascends ? 0 : 1);
    const int64_t high = call.integer(ascends ? 1 : 0);
    if (high <= low) return 0;
    const auto delta = static_cast<uint64_t>(call.integer(2));
    const uint64_t distance = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
    const uint64_t count = (distance - 1) / (ascends ? delta : 0 - delta) + 1;
    return static_cast<double>(count);
  }

  DataType type_;
};

constexpr OperatorEntry kOperators[] = {{"Range", create<Range>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
