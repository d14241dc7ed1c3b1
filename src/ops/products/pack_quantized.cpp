// plateau.PackQuantized, which lays codes, scales or zero points out for the quantised products.
#include "kernels/products/pack_quantized.h"

#include <algorithm>
#include <cstring>

#include "kernels/products/gemm.h"
#include "ops/framework/partwise.h"
#include "ops/framework/registry.h"
#include "ops/products/quantized_product.h"

namespace plateau {
namespace {

// The output is bytes, as [matrix, panel, unit, the bytes of a unit of each column].
class PackQuantized : public PartwiseOperator {
 public:
  explicit PackQuantized(Setup& setup)
      : layout_(static_cast<WeightLayout>(setup.attributes().integer("layout"))),
        parts_(setup.attributes().integer("parts")),
        typeBits_(kNibbleTypes.contains(setup.inputType(0)) ? 4 : 8 * elementSize(setup.inputType(0))),
        unitBits_(std::max(static_cast<int>(setup.attributes().integer("unit_bits")), typeBits_)),
        flips_(setup.attributes().flag("flip")) {
    setup.streams({0});
    setup.acceptsSpecial({0});
    setup.outputType(0, DataType::UInt8);
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    const int rank = shape.rank();
    int64_t matrices = 1;
    taps_ = 1;
    if (layout_ == WeightLayout::RowByRow) {
      require(rank > 0, "it cannot multiply by a scalar");
      matrices = shape.count(0, std::max(rank - 2, 0));
      depth_ = shape[std::max(rank - 2, 0)];
      columns_ = rank == 1 ? 1 : shape.back();
    } else if (layout_ == WeightLayout::ColumnByColumn) {
      require(rank > 0 || parts_ > 0, "it cannot multiply by a scalar");
      columns_ = parts_ > 0 ? parts_ : shape[0];
      depth_ = parts_ > 0 ? shape.count() / parts_ : shape.count(1, rank);
      require(depth_ * columns_ == shape.count(), "the shape {} does not make {} columns", shape, columns_);
    } else {
      require(rank >= 3 && shape[0] % parts_ == 0, "weights of the shape {} do not make {} groups", shape,
              parts_);
      matrices = isDepthwise(shape, parts_) ? 1 : parts_;
      columns_ = shape[0] / matrices;
      depth_ = shape.count(1, rank);
      taps_ = shape.count(2, rank);
    }
    call.output(0, {matrices, ceilDiv(columns_, kernels::kPanelWidth), ceilDiv(depth_ * typeBits_, unitBits_),
                    kernels::kPanelWidth * unitBits_ / 8});
    chunk_ = call.scratch<std::byte>(std::min<int64_t>(call.input(0).bytes(), kChunkBytes));
  }

  int64_t partUnitBytes() const override { return kChunkBytes; }

  void computePart(Compute& call, Part part) override {
    const Tensor& output = call.output(0);
    if (part.begin == 0) std::memset(output.data, 0, output.bytes());
    const bool isByRow = layout_ == WeightLayout::RowByRow;
    // Where the file has whole units already, they are moved as one element each.
    const bool movesUnits = !isByRow && taps_ == 1 && !flips_ && depth_ * typeBits_ % unitBits_ == 0;
    const int bits = movesUnits ? unitBits_ : typeBits_;
    const auto depth = static_cast<int>(depth_ * typeBits_ / bits);
    const auto columns = static_cast<int>(columns_);
    const auto taps = static_cast<int>(taps_);
    const auto total = static_cast<int>(output.shape[0]) * depth * columns;
    std::byte* chunk = call.scratch(chunk_);
    kernels::QuantizedPanels panels{nullptr, bits, unitBits_, static_cast<int>(output.shape[2]),
                                    static_cast<uint8_t>(flips_ ? 1U << (bits - 1) : 0)};
    for (auto done = static_cast<int>(part.begin * 8 / bits);
         done < total && int64_t{done} * bits / 8 < part.end;) {
      const int held = std::min(total - done, kChunkBytes * 8 / bits);
      call.read(0, uint64_t{1} * done * bits / 8, {chunk, static_cast<size_t>(ceilDiv(held * bits, 8))});
      // Each turn places one evenly spaced run: the rest of a row, of a column, or of a channel's taps.
      for (int first = 0, count = 0; first < held; first += count, done += count) {
        const int within = done % (depth * columns);
        const int position = within % depth;
        kernels::MatrixLine line{position, 1, within / depth, 0};
        count = depth - position;
        if (isByRow) {
          line = {within / columns, 0, within % columns, 1};
          count = columns - line.column;
        } else if (taps > 1) {
          line.rowStep = depth / taps;
          line.row = position % taps * line.rowStep + position / taps;
          count = taps - position % taps;
        }
        count = std::min(count, held - first);
        panels.data = output.data + done / (depth * columns) * output.strides[0];
        kernels::scatterToPanels(chunk, first, count, line, panels);
      }
    }
  }

 private:
  static constexpr int kChunkBytes = 65536;

  WeightLayout layout_;
  int64_t parts_;
  int typeBits_;
  int unitBits_;
  bool flips_;

  int64_t depth_ = 0;
  int64_t columns_ = 0;
  int64_t taps_ = 1;
  Scratch<std::byte> chunk_;
};

constexpr OperatorEntry kOperators[] = {{"plateau.PackQuantized", create<PackQuantized>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
