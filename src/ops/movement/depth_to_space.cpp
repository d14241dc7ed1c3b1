

#include "kernels/movement/copy.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

enum class Toward : uint8_t { Space, Depth };

// DepthToSpace and SpaceToDepth: one copy between two views of [N, C, H, side, W, side].
class MoveSquares : public Operator {
 public:
  MoveSquares(Setup& setup, Toward toward)
      : toward_(toward),
        side_(setup.attributes().integer("blocksize")),
        channelsFirst_(setup.attributes().choice("mode", {"DCR", "CRD"}) == 1) {
    setup.arity(1, 1);
    require(side_ > 0 && side_ <= INT16_MAX, "its blocksize cannot be {}", side_);
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    const Shape& in = call.input(0).shape;
    const int64_t area = side_ * side_;
    require(in.rank() == 4 && (toward_ == Toward::Space ? in[1] % area : in[2] % side_ + in[3] % side_) == 0,
            "the shape {} does not divide into squares of {}", in, side_);
    const Shape shape = toward_ == Toward::Space ? Shape{in[0], in[1] / area, in[2] * side_, in[3] * side_}
                                                 : Shape{in[0], in[1] * area, in[2] / side_, in[3] / side_};
    call.output(0, call.part() != nullptr ? call.part()->outputShapeFor(in) : shape,
                call.input(0).memoryOrder());
  }

  bool reach(Cut& cut) override { return cut.axis != 1 && cut.rescales(cut.axis); }

  void compute(Compute& call) override {
    Tensor deep = toward_ == Toward::Space ? call.input(0) : call.output(0);
    Tensor wide = toward_ == Toward::Space ? call.output(0) : call.input(0);
    const int64_t channels = wide.shape[1];
    const Strides d = deep.strides;
    const Strides w = wide.strides;
    const int64_t channel = channelsFirst_ ? d[1] * side_ * side_ : d[1];
    const int64_t column = channelsFirst_ ? d[1] : d[1] * channels;
    wide.shape = deep.shape = {deep.shape[0], channels, deep.shape[2], side_, deep.shape[3], side_};
    deep.strides = {d[0], channel, d[2], column * side_, d[3], column};
    wide.strides = {w[0], w[1], w[2] * side_, w[2], w[3] * side_, w[3]};
    kernels::copy(toward_ == Toward::Space ? deep : wide, toward_ == Toward::Space ? wide : deep);
  }

 private:
  Toward toward_;
  int64_t side_;
  bool channelsFirst_;
};

constexpr OperatorEntry kOperators[] = {
    {"DepthToSpace", create<MoveSquares, Toward::Space>},
    {"SpaceToDepth", create<MoveSquares, Toward::Depth>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
