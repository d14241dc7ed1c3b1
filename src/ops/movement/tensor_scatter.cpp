#include <algorithm>

#include "kernels/movement/copy.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"
#include "ops/movement/update_operator.h"

namespace plateau {
namespace {

class TensorScatter : public UpdateOperator {
 public:
  explicit TensorScatter(Setup& setup)
      : UpdateOperator(setup),
        axisAttribute_(setup.attributes().integer("axis", -2)),
        isCircular_(setup.attributes().choice("mode", {"linear", "circular"}) == 1) {
    setup.arity(2, 3);
    setup.requireSameType({0, 1});
    setup.requireTypes({2}, kIndexTypes);
  }

  void prepare(Prepare& call) override {
    const Shape& cache = call.input(0).shape;
    const Shape& update = call.input(1).shape;
    axis_ = normalizeAxis(axisAttribute_, cache.rank());
    require(axis_ > 0, "its axis cannot be that of the batch");
    Shape fitting = cache;
    if (update.rank() == cache.rank()) fitting[axis_] = std::min(update[axis_], cache[axis_]);
    require(update == fitting, "an update of shape {} does not fit the shape {}", update, cache);
    require(!call.hasInput(2) || call.input(2).count() == cache[0], "it needs one index for each batch item");
    prepareCopy(call);
  }

  void compute(Compute& call) override {
    const Tensor& out = computeCopy(call);
    const AxisLayout layout(out, axis_);
    const int64_t capacity = out.shape[axis_];
    const int64_t length = call.input(1).shape[axis_];
    const size_t runsPerItem = layout.outer / out.shape[0];
    const std::byte* from = call.input(1).data;
    for (size_t run = 0; run < layout.outer; ++run, from += length * layout.sliceBytes) {
      int64_t start = call.hasInput(2) ? call.input(2).integerAt(run / runsPerItem) : 0;
      require(start >= 0 && (isCircular_ || start <= capacity - length),
              "the index {} is out of range for {} new positions of {}", start, length, capacity);
      start %= capacity;
      const size_t headBytes = std::min(length, capacity - start) * layout.sliceBytes;
      std::byte* to = out.data + run * layout.size * layout.sliceBytes;
      kernels::copyBytes(from, to + start * layout.sliceBytes, headBytes);
      kernels::copyBytes(from + headBytes, to, length * layout.sliceBytes - headBytes);
    }
  }

 private:
  int64_t axisAttribute_;
  bool isCircular_;
  int axis_ = 0;
};

constexpr OperatorEntry kOperators[] = {{"TensorScatter", create<TensorScatter>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
