#include <algorithm>

#include "ops/control/sequence_items.h"
#include "ops/framework/inference.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

// SplitToSequence, and what passes put in place of reading its result: the number of parts, and the
// part at the position in input 2, which is a view.
enum class SplitResult : uint8_t { Sequence, Count, Item };

class SplitParts : public Operator {
 public:
  SplitParts(Setup& setup, SplitResult result)
      : result_(result),
        axisAttribute_(setup.attributes().integer("axis", 0)),
        dropsAxis_(!setup.attributes().flag("keepdims", true) && !setup.hasInput(1)) {
    setup.arity(1, result == SplitResult::Item ? 3 : 2);
    setup.requireTypes({1, 2}, kIndexTypes);
    setup.readsValues({1, 2});
    setup.acceptsStrides({0});
    if (result == SplitResult::Sequence) giveSequence(setup, setup.inputType(0));
    if (result == SplitResult::Count) {
      setup.readsShapeOnly({0});
      setup.outputType(0, DataType::Int64);
    }
  }

  void prepare(Prepare& call) override {
    const Tensor& data = call.input(0);
    axis_ = normalizeAxis(axisAttribute_, data.rank());
    countParts(call);
    if (result_ == SplitResult::Count) return call.output(0, {});
    if (result_ == SplitResult::Item) {
      const int64_t position = checkPosition(call.integer(2), parts_);
      int64_t start = position * length_;
      for (int64_t i = 0; length_ == 0 && i < position; ++i) start += sizeOf(call, i);
      const Tensor part = describePart(call, position);
      return call.view(0, 0, part.shape, part.strides, start * data.strides[axis_]);
    }
    const auto bytesOf = [&](int64_t position) {
      return itemBytes(data.type, describePart(call, position).count());
    };
    // Parts of one length differ only in the last.
    const int64_t alike = length_ > 0 && parts_ > 0 ? parts_ - 1 : 0;
    int64_t bytes = alike > 0 ? alike * bytesOf(0) : 0;
    for (int64_t position = alike; position < parts_; ++position) bytes += bytesOf(position);
    call.output(0, {bytes});
  }

  void infer(Inference& call) override {
    const bool hasEqualParts = call.hasInput(1) && call.input(1).rank() == 0;
    if (call.isFixed() || result_ == SplitResult::Sequence) return call.probe();
    const int axis = normalizeAxis(axisAttribute_, call.input(0).rank());
    const Expr dim = call.input(0).dims[axis];
    const Expr length = hasEqualParts ? call.input(1).anyElement().within(1, kUnlimited) : 1;
    if (result_ == SplitResult::Count) {
      const bool isListed = call.hasInput(1) && !hasEqualParts;
      call.freshOutput({}).elements = {isListed ? product(call.input(1).dims)
                                                : floorDiv(dim + length - 1, length)};
    } else if (hasEqualParts) {
      // Probing would miss that the last part can be larger for a shorter axis.
      const Expr position = call.input(2).anyElement();
      const Expr rest = position.least() >= 0 ? max(dim - position * length, 0)
                                              : Expr::unknown(0, dim.most(), dim.sources());
      call.viewPart(0, axis, min(length, rest));
    } else {
      call.probe();
    }
  }

  void compute(Compute& call) override {
    if (result_ == SplitResult::Count) {
      *call.out<int64_t>(0) = parts_;
      return;
    }
    std::byte* to = call.output(0).data;
    for (int64_t position = 0, start = 0; position < parts_; start += sizeOf(call, position++)) {
      Tensor part = describePart(call, position);
      part.data = narrowed(call.input(0), axis_, start, sizeOf(call, position)).data;
      to = writeItem(part, to);
    }
  }

 private:
  void countParts(const Call& call) {
    const int64_t dim = call.input(0).shape[axis_];
    if (!call.hasInput(1) || call.input(1).rank() == 0) {
      length_ = std::min(call.hasInput(1) ? call.integer(1) : 1, limits::kElements);
      require(length_ > 0, "its parts cannot have the size {}", length_);
      parts_ = ceilDiv(dim, length_);
      return;
    }
    length_ = 0;
    parts_ = call.input(1).count();
    int64_t total = 0;
    for (int64_t i = 0; i < parts_; total += sizeOf(call, i++)) {
      require(sizeOf(call, i) >= 0 && sizeOf(call, i) <= dim, "its sizes do not add up to {}", dim);
    }
    require(total == dim, "its sizes do not add up to {}", dim);
  }

  int64_t sizeOf(const Call& call, int64_t position) const {
    if (length_ == 0) return call.input(1).integerAt(position);
    return std::min(length_, call.input(0).shape[axis_] - position * length_);
  }

  // A part's shape and strides. Its data still points at the start of the whole input.
  Tensor describePart(const Call& call, int64_t position) const {
    Tensor part = call.input(0);
    part.shape[axis_] = sizeOf(call, position);
    if (dropsAxis_) {
      part.shape.erase(axis_);
      part.strides.erase(axis_);
    }
    return part;
  }

  SplitResult result_;
  int64_t axisAttribute_;
  bool dropsAxis_;
  int axis_ = 0;
  // 0 where input 1 lists the sizes.
  int64_t length_ = 0;
  int64_t parts_ = 0;
};

constexpr OperatorEntry kOperators[] = {
    {"SplitToSequence", create<SplitParts, SplitResult::Sequence>},
    {"plateau.SplitCount", create<SplitParts, SplitResult::Count>},
    {"plateau.SplitItem", create<SplitParts, SplitResult::Item>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
