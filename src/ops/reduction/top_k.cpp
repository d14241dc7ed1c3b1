#include <algorithm>

#include "kernels/movement/copy.h"
#include "kernels/reduction/top_k.h"
#include "ops/framework/inference.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"
#include "ops/reduction/sort_key.h"

namespace plateau {
namespace {

class TopK : public Operator {
 public:
  explicit TopK(Setup& setup)
      : axisAttribute_(setup.attributes().integer("axis", -1)),
        flip_(setup.attributes().flag("largest", true) ? 0 : UINT64_MAX),
        kAttribute_(setup.opset() < 10 ? setup.attributes().integer("k") : 0) {
    const int inputs = setup.opset() < 10 ? 1 : 2;
    setup.arity(inputs, inputs, 1, 2);
    // The result is always sorted, which is also right where any order would do.
    setup.ignoreAttributes({"sorted"});
    setup.requireTypes({0}, kNumberTypes);
    setup.requireTypes({1}, kIndexTypes);
    setup.readsValues({1});
    setup.outputType(1, DataType::Int64);
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(0).shape;
    axis_ = normalizeAxis(axisAttribute_, shape.rank());
    const int64_t k = call.hasInput(1) ? call.integer(1) : kAttribute_;
    require(k >= 0 && k <= shape[axis_], "k is {} for an axis of size {}", k, shape[axis_]);
    shape[axis_] = k;
    call.output(0, shape);
    call.output(1, shape);
    best_ = call.scratch<Ranked>(k);
  }

  void infer(Inference& call) override {
    if (call.hasInput(1) && !call.isFixed()) {
      const Expr& dim = call.input(0).dims[normalizeAxis(axisAttribute_, call.input(0).rank())];
      Exprs k = call.elements(1);
      for (Expr& count : k) count = count.within(0, dim.most());
      call.assumeElements(1, std::move(k));
    }
    call.probe();
  }

  void compute(Compute& call) override {
    const Tensor& data = call.input(0);
    const AxisLayout layout(data, axis_);
    const size_t size = elementSize(data.type);
    const size_t inner = layout.sliceBytes / size;
    const auto k = static_cast<size_t>(call.output(0).shape[axis_]);
    Ranked* best = call.scratch(best_);
    int64_t* indices = call.out<int64_t>(1);
    for (size_t line = 0; line < layout.outer * inner; ++line) {
      const size_t from = line / inner * layout.size * inner + line % inner;
      const size_t to = line / inner * k * inner + line % inner;
      if (data.type == DataType::Float32) {
        static_assert(sizeof(Ranked) == 2 * sizeof(uint64_t));
        kernels::topK(
            {static_cast<int>(layout.size), static_cast<int>(inner), static_cast<int>(k), flip_ == 0},
            data.as<float>() + from, reinterpret_cast<uint64_t*>(best), call.out<float>(0) + to,
            indices != nullptr ? indices + to : nullptr);
        continue;
      }
      // A heap of the best elements so far, with the worst of them on top.
      for (size_t i = 0; i < layout.size; ++i) {
        if (i >= k && data.type == DataType::Int64)
          i = skipWorse(data.as<uint64_t>() + from, i, layout.size, inner, *best);
        const uint64_t key = sortKeyAt(data, from + i * inner) ^ flip_;
        if (i >= k) {
          if (key <= best->key) continue;
          std::pop_heap(best, best + k);
        }
        const size_t last = std::min(i, k - 1);
        best[last] = {key, i};
        std::push_heap(best, best + last + 1);
      }
      std::sort_heap(best, best + k);
      for (size_t i = 0; i < k; ++i) {
        kernels::copyBytes(data.data + (from + best[i].index * inner) * size,
                           call.output(0).data + (to + i * inner) * size, size);
        if (indices != nullptr) indices[to + i * inner] = best[i].index;
      }
    }
  }

 private:
  // The first integer from `i` on that beats `worst`, or else the last.
  size_t skipWorse(const uint64_t* line, size_t i, size_t length, size_t stride, const Ranked& worst) const {
    const uint64_t toKey = kSignBit ^ flip_;
    while (i + 1 < length && (line[i * stride] ^ toKey) <= worst.key) ++i;
    return i;
  }

  int64_t axisAttribute_;
  uint64_t flip_;
  int64_t kAttribute_;
  int axis_ = 0;
  Scratch<Ranked> best_;
};

constexpr OperatorEntry kOperators[] = {{"TopK", create<TopK>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
