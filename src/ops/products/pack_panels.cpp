// Packs weights of plain real numbers into the panels that products and convolutions read.
#include <algorithm>
#include <cstring>

#include "ops/framework/partwise.h"
#include "ops/framework/registry.h"
#include "ops/products/fused_product.h"

namespace plateau {
namespace {

using kernels::kPanelWidth;

// The weights are [rows, inner, taps...], and are read a few rows at a time. With rows_are_outputs, as
// in Conv or a transposed matrix, each row is a column of B. Otherwise each is one of its input
// channels. Input 1, if given, is a factor for each output channel.
class PackPanels : public PartwiseOperator {
 public:
  explicit PackPanels(Setup& setup)
      : groups_(setup.attributes().integer("group", 1)),
        rowsAreOutputs_(setup.attributes().flag("rows_are_outputs")) {
    setup.streams({0});
  }

  void prepare(Prepare& call) override {
    const Tensor& weights = call.input(0);
    const Shape& shape = weights.shape;
    require(shape.rank() >= 2 && shape[0] % groups_ == 0, "weights of the shape {} cannot form {} groups",
            shape, groups_);
    inner_ = static_cast<int>(shape[1]);
    taps_ = static_cast<int>(shape.count(2, shape.rank()));
    const bool isDepthwise = rowsAreOutputs_ && inner_ == 1 && shape[0] == groups_;
    const int64_t groups = isDepthwise ? 1 : groups_;
    groupRows_ = static_cast<int>(shape[0] / groups);
    depth_ = taps_ * (rowsAreOutputs_ ? inner_ : groupRows_);
    columns_ = rowsAreOutputs_ ? groupRows_ : inner_;
    call.output(0, {checkedMultiply(groups, kernels::packedCount(depth_, columns_))});
    rowBytes_ = int64_t{inner_} * taps_ * elementSize(weights.type);
    chunk_ = call.scratch<std::byte>(std::min<int64_t>(weights.bytes(), std::max(kChunkBytes, rowBytes_)));
  }

  int64_t partUnitBytes() const override { return rowBytes_; }

  void computePart(Compute& call, Part part) override {
    const Tensor& packed = call.output(0);
    if (part.begin == 0 && columns_ % kPanelWidth != 0) std::memset(packed.data, 0, packed.bytes());
    const int64_t rows = std::min(call.input(0).shape[0], part.end / rowBytes_);
    const int64_t chunkRows = std::max<int64_t>(kChunkBytes / rowBytes_, 1);
    std::byte* chunk = call.scratch(chunk_);
    for (int64_t first = part.begin / rowBytes_; first < rows; first += chunkRows) {
      const int64_t count = std::min(chunkRows, rows - first);
      call.read(0, first * rowBytes_, {chunk, static_cast<size_t>(count * rowBytes_)});
      for (int i = 0; i < count; ++i) {
        const int row = static_cast<int>(first) + i;
        std::byte* from = chunk + i * rowBytes_;
        if (call.hasInput(1)) scaleRow(reinterpret_cast<float*>(from), row, call.in<float>(1));
        if (elementSize(packed.type) == 2) {
          placeRow(reinterpret_cast<const uint16_t*>(from), row, packed.as<uint16_t>());
        } else {
          placeRow(reinterpret_cast<const float*>(from), row, packed.as<float>());
        }
      }
    }
  }

 private:
  static constexpr int64_t kChunkBytes = 128 * 1024;

  void scaleRow(float* values, int row, const float* factors) const {
    for (int i = 0; i < inner_; ++i) {
      const float factor = factors[rowsAreOutputs_ ? row : row / groupRows_ * inner_ + i];
      for (int tap = 0; tap < taps_; ++tap) *values++ *= factor;
    }
  }

  template <typename T>
  void placeRow(const T* values, int row, T* packed) const {
    const auto column = [depth = depth_](int n) {
      return (n & -kPanelWidth) * depth + (n & (kPanelWidth - 1));
    };
    const int inGroup = row % groupRows_;
    const int inner = inner_;
    const int taps = taps_;
    packed += row / groupRows_ * kernels::packedCount(depth_, columns_);
    for (int tap = 0; tap < taps; ++tap) {
      const T* from = values + tap;
      if (rowsAreOutputs_) {
        T* to = packed + column(inGroup) + tap * inner * kPanelWidth;
        for (int i = 0; i < inner; ++i) to[i * kPanelWidth] = from[i * taps];
      } else {
        T* to = packed + (tap * groupRows_ + inGroup) * kPanelWidth;
        for (int i = 0; i < inner; ++i) to[column(i)] = from[i * taps];
      }
    }
  }

  int64_t groups_;
  bool rowsAreOutputs_;
  int inner_ = 0;
  int taps_ = 0;
  int groupRows_ = 0;
  int depth_ = 0;
  int columns_ = 0;
  int64_t rowBytes_ = 0;
  Scratch<std::byte> chunk_;
};

// Makes a vector with a float for each channel, from one float or from that many in any shape. An Expand
// would do the same, but is not always folded at load.
class PackChannels : public Operator {
 public:
  explicit PackChannels(Setup& setup) : channels_(setup.attributes().integer("channels")) {}

  void prepare(Prepare& call) override { call.output(0, {channels_}); }
  void compute(Compute& call) override {
    const int step = call.input(0).count() == 1 ? 0 : 1;
    for (int i = 0; i < channels_; ++i) call.out<float>(0)[i] = call.in<float>(0)[i * step];
  }

 private:
  int64_t channels_;
};

constexpr OperatorEntry kOperators[] = {
    {fused::kPack, create<PackPanels>},
    {fused::kPackChannels, create<PackChannels>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
