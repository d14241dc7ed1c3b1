// The Transpose between ONNX's order of axes and channels-last, for a tensor of any rank.
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

class MoveChannels : public Operator {
 public:
  MoveChannels(Setup& setup, bool toLast) : toLast_(toLast) { setup.acceptsStrides({0}); }

  void prepare(Prepare& call) override {
    const Tensor& data = call.input(0);
    require(data.rank() > 2, "the shape {} needs a batch, channels and at least one spatial axis",
            data.shape);
    const Shape order = orderFor(data.rank());
    call.view(0, 0, data.shape.permuted(order), data.strides.permuted(order));
  }

  bool reach(Cut& cut) override {
    return cut.sameRows(0, static_cast<int>(orderFor(cut.input(0).rank())[cut.axis]));
  }

 private:
  Shape orderFor(int rank) const {
    const int last = rank - 1;
    Shape order = Shape::iota(rank);
    order.erase(toLast_ ? 1 : last);
    order.insert(toLast_ ? last : 1, toLast_ ? 1 : last);
    return order;
  }

  bool toLast_;
};

constexpr OperatorEntry kOperators[] = {
    {"plateau.ChannelsFirst", create<MoveChannels, false>},
    {"plateau.ChannelsLast", create<MoveChannels, true>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
