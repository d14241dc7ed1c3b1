#include <algorithm>

#include "kernels/movement/copy.h"
#include "memory/undo_log.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"
#include "ops/movement/update_operator.h"

namespace plateau {
namespace {

// Writes new tokens into a cache of a fixed size. In a stream it does so in place.
class TensorScatter : public UpdateOperator {
 public:
  explicit TensorScatter(Setup& setup)
      : UpdateOperator(setup),
        axisAttribute_(setup.attributes().integer("axis", -2)),
        isCircular_(setup.attributes().choice("mode", {"linear", "circular"}) == 1) {
    setup.arity(2, 3);
    setup.requireSameType({0, 1});
    setup.requireTypes({2}, kIndexTypes);
    setup.acceptsStrides({1});
    setup.acceptsEncoded({0});
    setup.overwritesState({0});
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
    if (update.count() == 0) return call.forward(0, 0);
    // An update that wraps round makes two edits in each run. Encoded rows can only be written whole.
    const int64_t runs = cache.count(0, axis_);
    isInStream_ = (axis_ < cache.rank() - 1 || !isEncoded(call.input(0).type)) &&
                  call.extend(0, 0, cache,
                              UndoLog::bytesFor(2 * runs, runs * update[axis_] * sliceBytes(call.input(0))));
    if (!isInStream_) prepareCopy(call);
  }

  void compute(Compute& call) override {
    const Tensor& out = isInStream_ ? call.output(0) : computeCopy(call);
    const int64_t capacity = out.shape[axis_];
    const int64_t length = call.input(1).shape[axis_];
    for (int item = 0; item < out.shape[0]; ++item) {
      int64_t start = call.hasInput(2) ? call.input(2).integerAt(item) : 0;
      require(start >= 0 && (isCircular_ || start <= capacity - length),
              "the index {} is out of range for {} new positions of {}", start, length, capacity);
      start %= capacity;
      const Tensor from = narrowed(call.input(1), 0, item, 1);
      const Tensor to = narrowed(out, 0, item, 1);
      const int64_t unwrapped = std::min(length, capacity - start);
      write(call, narrowed(from, axis_, 0, unwrapped), narrowed(to, axis_, start, unwrapped));
      write(call, narrowed(from, axis_, unwrapped, length - unwrapped),
            narrowed(to, axis_, 0, length - unwrapped));
    }
  }

 private:
  int64_t sliceBytes(const Tensor& cache) const { return cache.strides[axis_] * elementSize(cache.type); }

  void write(const Compute& call, const Tensor& from, const Tensor& to) const {
    if (to.count() == 0) return;
    if (isInStream_) {
      const auto bytes = static_cast<size_t>(to.shape[axis_] * sliceBytes(to));
      Cursor run(to.shape.slice(0, axis_), to.strides.slice(0, axis_));
      for (int64_t left = to.shape.count(0, axis_); left > 0; --left, run.advance())
        UndoLog(call.undoLog(0)).edit({}, 0, {to.data + run.offset() * elementSize(to.type), bytes});
    }
    kernels::copy(from, to);
  }

  int64_t axisAttribute_;
  bool isCircular_;
  int axis_ = 0;
  bool isInStream_ = false;
};

constexpr OperatorEntry kOperators[] = {{"TensorScatter", create<TensorScatter>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
