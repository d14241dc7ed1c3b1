// The Transpose between ONNX's order of axes and channels-last, for a tensor of any rank.
#include "ops/framework/registry.h"

namespace plateau {
namespace {

class MoveChannels : public Operator {
 public:
  MoveChannels(Setup& setup, bool toLast) : toLast_(toLast) { setup.acceptsStrides({0}); }

  void prepare(Prepare& call) override {
    const Tensor& data = call.input(0);
    const int last = data.rank() - 1;
    require(last >= 2, "the shape {} needs a batch, channels and at least one spatial axis", data.shape);
    Shape order = Shape::iota(data.rank());
    order.erase(toLast_ ? 1 : last);
    order.insert(toLast_ ? last : 1, toLast_ ? 1 : last);
    call.view(0, 0, data.shape.permuted(order), data.strides.permuted(order));
  }

 private:
  bool toLast_;
};

constexpr OperatorEntry kOperators[] = {
    {"plateau.ChannelsFirst", create<MoveChannels, false>},
    {"plateau.ChannelsLast", create<MoveChannels, true>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
