// plateau.BlockMatMul: floats times weights that are quantised in blocks.
#include "kernels/block_gemm.h"
#include "ops/activation_attributes.h"
#include "ops/quantized_product.h"
#include "ops/registry.h"

namespace plateau {
namespace {

using In = BlockInput;

class BlockMatMul : public Operator {
 public:
  explicit BlockMatMul(Setup& setup) : isGemm_(setup.attributes().flag("gemm")) {
    const Attributes& attributes = setup.attributes();
    const auto integer = [&](std::string_view name) { return static_cast<int>(attributes.integer(name)); };
    product_.depth = product_.aStride = integer("K");
    product_.columns = product_.cStride = integer("N");
    product_.epilogue.activation = getActivation(attributes);
    weights_.bits = integer("bits");
    weights_.blockSize = integer("block_size");
    weights_.blocks = static_cast<int>(ceilDiv(product_.depth, weights_.blockSize));
    weights_.defaultZero = static_cast<float>(integer("default_zero"));
    weights_.scales.type = static_cast<DataType>(integer("scale_type"));
    weights_.zeros.type = static_cast<DataType>(integer("zero_type"));
    padsBlocks_ = attributes.flag("pads_blocks");
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(In::A).shape;
    require((isGemm_ ? shape.rank() == 2 : !shape.empty()) && shape.back() == product_.depth,
            "it cannot multiply the shapes {} and {}", shape, Shape{product_.depth, product_.columns});
    const int64_t blocks = weights_.blocks;
    const int64_t codes = padsBlocks_ ? blocks * weights_.blockSize : product_.depth;
    weights_.codeUnits = requireUnits(call, In::Codes, "weights", ceilDiv(codes * weights_.bits, 32));
    requireUnits(call, In::Scales, "scales", blocks);
    if (call.hasInput(In::Zeros)) {
      const bool areCodes = weights_.zeros.type == DataType::UInt8;
      requireUnits(call, In::Zeros, "zero points", areCodes ? ceilDiv(blocks * weights_.bits, 8) : blocks);
    }
    if (call.hasInput(In::Bias)) {
      const Shape& bias = call.input(In::Bias).shape;
      require(bias.count() == product_.columns, "a bias of the shape {} does not have {} values", bias,
              product_.columns);
    }
    product_.rows = static_cast<int>(shape.count(0, shape.rank() - 1));
    shape.back() = product_.columns;
    call.output(0, shape);
    work_ = call.scratch<float>(
        kernels::blockGemmScratchCount(product_.rows, product_.depth, product_.columns, weights_.bits));
  }

  void compute(Compute& call) override {
    product_.a = call.in<float>(In::A);
    product_.c = call.out<float>(0);
    product_.epilogue.bias = call.in<float>(In::Bias);
    weights_.codes = call.in<uint32_t>(In::Codes);
    weights_.scales.data = call.input(In::Scales).data;
    if (call.hasInput(In::Zeros)) weights_.zeros.data = call.input(In::Zeros).data;
    kernels::blockGemm(product_, weights_, call.scratch(work_));
  }

 private:
  int requireUnits(const Call& call, int input, std::string_view name, int64_t units) const {
    const Shape& packed = call.input(input).shape;
    require(
        packed[0] == 1 && packed[1] == ceilDiv(product_.columns, kernels::kPanelWidth) && packed[2] == units,
        "the {} do not suit K = {}, N = {} and blocks of {}", name, product_.depth, product_.columns,
        weights_.blockSize);
    return static_cast<int>(units);
  }

  bool isGemm_;
  // The last block has all of its codes, even those past the depth.
  bool padsBlocks_;
  kernels::Gemm product_;
  kernels::BlockMatrix weights_;
  Scratch<float> work_;
};

constexpr OperatorEntry kOperators[] = {{"plateau.BlockMatMul", create<BlockMatMul>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
