// Operators that move every element to another place.
#include "kernels/movement/copy.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

enum class Toward : uint8_t { Space, Depth };

// DepthToSpace and SpaceToDepth: one copy between two views of [N, C, H, block, W, block].
class MoveBlocks : public Operator {
 public:
  MoveBlocks(Setup& setup, Toward toward)
      : toward_(toward),
        block_(setup.attributes().integer("blocksize")),
        channelsFirst_(setup.attributes().choice("mode", {"DCR", "CRD"}) == 1) {
    setup.arity(1, 1);
    require(block_ > 0 && block_ <= INT16_MAX, "its blocksize cannot be {}", block_);
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    const Shape& in = call.input(0).shape;
    const int64_t area = block_ * block_;
    require(
        in.rank() == 4 && (toward_ == Toward::Space ? in[1] % area : in[2] % block_ + in[3] % block_) == 0,
        "the shape {} does not divide into blocks of {}", in, block_);
    const Shape shape = toward_ == Toward::Space ? Shape{in[0], in[1] / area, in[2] * block_, in[3] * block_}
                                                 : Shape{in[0], in[1] * area, in[2] / block_, in[3] / block_};
    call.output(0, shape, call.input(0).memoryOrder());
  }

  void compute(Compute& call) override {
    Tensor deep = toward_ == Toward::Space ? call.input(0) : call.output(0);
    Tensor wide = toward_ == Toward::Space ? call.output(0) : call.input(0);
    const int64_t channels = wide.shape[1];
    const Strides d = deep.strides;
    const Strides w = wide.strides;
    const int64_t channel = channelsFirst_ ? d[1] * block_ * block_ : d[1];
    const int64_t column = channelsFirst_ ? d[1] : d[1] * channels;
    wide.shape = deep.shape = {deep.shape[0], channels, deep.shape[2], block_, deep.shape[3], block_};
    deep.strides = {d[0], channel, d[2], column * block_, d[3], column};
    wide.strides = {w[0], w[1], w[2] * block_, w[2], w[3] * block_, w[3]};
    kernels::copy(toward_ == Toward::Space ? deep : wide, toward_ == Toward::Space ? wide : deep);
  }

 private:
  Toward toward_;
  int64_t block_;
  bool channelsFirst_;
};

class ReverseSequence : public Operator {
 public:
  explicit ReverseSequence(Setup& setup) {
    setup.arity(2, 2);
    setup.requireTypes({1}, kIndexTypes);
    const int64_t batchAxis = setup.attributes().integer("batch_axis", 1);
    const int64_t timeAxis = setup.attributes().integer("time_axis", 0);
    require((batchAxis == 0 && timeAxis == 1) || (batchAxis == 1 && timeAxis == 0),
            "its batch_axis and time_axis must be 0 and 1, in either order");
    batchAxis_ = static_cast<int>(batchAxis);
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    require(shape.rank() >= 2 && call.input(1).count() == shape[batchAxis_],
            "lengths of shape {} do not fit the shape {}", call.input(1).shape, shape);
    call.output(0, shape);
  }

  void compute(Compute& call) override {
    const Tensor& out = call.output(0);
    const int timeAxis = 1 - batchAxis_;
    const int64_t steps = out.shape[timeAxis];
    const size_t size = elementSize(out.type);
    for (int64_t item = 0; item < out.shape[batchAxis_]; ++item) {
      const int64_t length = call.input(1).integerAt(item);
      require(length >= 0 && length <= steps, "the length {} is out of range for {} steps", length, steps);
      const auto offset = [&](int64_t step) {
        return (item * out.strides[batchAxis_] + step * out.strides[timeAxis]) * size;
      };
      for (int64_t step = 0; step < steps; ++step) {
        kernels::copyBytes(call.input(0).data + offset(step < length ? length - 1 - step : step),
                           out.data + offset(step), out.strides[1] * size);
      }
    }
  }

 private:
  int batchAxis_;
};

constexpr OperatorEntry kOperators[] = {
    {"DepthToSpace", create<MoveBlocks, Toward::Space>},
    {"ReverseSequence", create<ReverseSequence>},
    {"SpaceToDepth", create<MoveBlocks, Toward::Depth>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
