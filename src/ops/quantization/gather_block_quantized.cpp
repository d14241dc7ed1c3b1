// GatherBlockQuantized, and our own form of it for a Gather from a DequantizeLinear.
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"
#include "ops/quantization/granularity.h"

namespace plateau {
namespace {

using enum DataType;
using kernels::Numbers;

// Gathers from a quantised table and dequantises only what it takes. Our own form has the attributes of
// DequantizeLinear, and gather_axis.
class GatherQuantized : public Operator {
 public:
  GatherQuantized(Setup& setup, bool isBlockForm)
      : granularity_(setup.attributes()), axisAttribute_(setup.attributes().integer("gather_axis", 0)) {
    const Attributes& attributes = setup.attributes();
    setup.arity(3, 4);
    codeType_ = setup.requireSameType({0, 3});
    setup.requireTypes({1}, kIndexTypes);
    setup.requireTypes({2}, kRealTypes);
    setup.acceptsSpecial({0, 3});
    setup.outputType(0, chosenType(setup, setup.inputType(2), kRealTypes));
    if (!isBlockForm) return;
    setup.requireTypes({0}, kNibbleTypes | TypeSet{UInt8});
    blockAxis_ = attributes.integer("quantize_axis", 1);
    const int64_t blockSize = attributes.integer("block_size", 128);
    require(blockSize > 0, "block_size cannot be {}", blockSize);
    granularity_ = Granularity(blockAxis_, blockSize);
    // The other types say their own width.
    const int64_t bits = attributes.integer("bits", 4);
    if (codeType_ != UInt8) return;
    if (bits != 2 && bits != 4 && bits != 8) unsupported("codes of {} bits are not supported", bits);
    defaultZero_ = static_cast<float>(1 << (bits - 1));
    codesPerByte_ = static_cast<int>(8 / bits);
    if (bits < 8) codeType_ = bits == 4 ? UInt4 : UInt2;
  }

  void prepare(Prepare& call) override {
    table_ = call.input(0).shape;
    axis_ = normalizeAxis(axisAttribute_, table_.rank());
    Shape zeros = call.hasInput(3) ? call.input(3).shape : Shape{};
    if (codesPerByte_ > 1) {
      if (normalizeAxis(blockAxis_, table_.rank()) != table_.rank() - 1)
        unsupported("codes that share bytes must be quantised along the last axis");
      table_.back() *= codesPerByte_;
      table_.count();  // Fails if that is too many.
      if (!zeros.empty() && !Granularity::isPerTensor(call.input(2).shape)) zeros.back() *= codesPerByte_;
    }
    quantization_ =
        granularity_.over(table_, call.input(2).shape, call.hasInput(3) ? &zeros : nullptr, codesPerByte_);
    Shape shape = table_.slice(0, axis_);
    shape.append(call.input(1).shape);
    shape.append(table_.slice(axis_ + 1, table_.rank()));
    call.output(0, shape);
  }

  bool reach(Cut& cut) override {
    const int axis = cut.axis - normalizeAxis(axisAttribute_, cut.input(0).rank());
    return axis >= 0 && axis < cut.input(1).rank() && cut.sameRows(1, axis);
  }

  void compute(Compute& call) override {
    bindParameters(quantization_, call, 2);
    quantization_.zeros.type = codeType_;
    quantization_.defaultZero = defaultZero_;
    const Integers indices(call.input(1));
    const auto slice = static_cast<int>(table_.count(axis_ + 1, table_.rank()));
    int target = 0;
    for (int64_t run = 0, runs = table_.count(0, axis_); run < runs; ++run) {
      for (int i = 0; i < indices.size(); ++i, target += slice) {
        const auto first =
            static_cast<int>((run * table_[axis_] + indices.position(i, table_[axis_])) * slice);
        kernels::dequantizeRange(quantization_, {codeType_, call.input(0).data}, first, slice,
                                 Numbers::of(call.output(0)), target);
      }
    }
  }

 private:
  Granularity granularity_;
  int64_t axisAttribute_;
  int64_t blockAxis_ = 0;
  DataType codeType_;
  float defaultZero_ = 0;
  // More than 1 where the table's type is uint8 but its codes are smaller.
  int codesPerByte_ = 1;

  Shape table_;
  int axis_ = 0;
  kernels::Quantization quantization_;
};

constexpr OperatorEntry kOperators[] = {
    {"com.microsoft.GatherBlockQuantized", create<GatherQuantized, true>},
    {"plateau.GatherDequantized", create<GatherQuantized, false>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
