// Products and convolutions of floats with weights that stay quantised.
#include "kernels/convolution/conv.h"
#include "kernels/products/block_gemm.h"
#include "ops/convolution/window.h"
#include "ops/elementwise/activation_attributes.h"
#include "ops/framework/registry.h"
#include "ops/products/quantized_product.h"

namespace plateau {
namespace {

using In = BlockInput;

class BlockProduct : public Operator {
 protected:
  explicit BlockProduct(Setup& setup) {
    const Attributes& attributes = setup.attributes();
    const auto integer = [&](std::string_view name) { return static_cast<int>(attributes.integer(name)); };
    depth_ = integer("K");
    columns_ = integer("N");
    activation_ = getActivation(attributes);
    weights_.bits = integer("bits");
    weights_.blockSize = integer("block_size");
    weights_.blocks = static_cast<int>(ceilDiv(depth_, weights_.blockSize));
    weights_.defaultZero = static_cast<float>(integer("default_zero"));
    weights_.scales.type = static_cast<DataType>(integer("scale_type"));
    weights_.zeros.type = static_cast<DataType>(integer("zero_type"));
    weights_.mayRoundInput = attributes.flag("may_round");
    padsBlocks_ = attributes.flag("pads_blocks");
  }

  void checkWeights(const Call& call) {
    const int64_t blocks = weights_.blocks;
    const int64_t codes = padsBlocks_ ? blocks * weights_.blockSize : depth_;
    weights_.codeUnits = requireUnits(call, In::Codes, "weights", ceilDiv(codes * weights_.bits, 32));
    requireUnits(call, In::Scales, "scales", blocks);
    if (call.hasInput(In::Zeros)) {
      const bool areCodes = weights_.zeros.type == DataType::UInt8;
      requireUnits(call, In::Zeros, "zero points", areCodes ? ceilDiv(blocks * weights_.bits, 8) : blocks);
    }
    if (call.hasInput(In::Bias)) {
      const Shape& bias = call.input(In::Bias).shape;
      require(bias.count() == columns_, "a bias of the shape {} does not have {} values", bias, columns_);
    }
  }

  kernels::Epilogue bindWeights(const Compute& call) {
    weights_.codes = call.in<uint32_t>(In::Codes);
    weights_.scales.data = call.input(In::Scales).data;
    if (call.hasInput(In::Zeros)) weights_.zeros.data = call.input(In::Zeros).data;
    return {.bias = call.in<float>(In::Bias), .activation = activation_};
  }

  int depth_;
  int columns_;
  kernels::BlockMatrix weights_;

 private:
  int requireUnits(const Call& call, int input, std::string_view name, int64_t units) const {
    const Shape& packed = call.input(input).shape;
    require(packed[0] == 1 && packed[1] == ceilDiv(columns_, kernels::kPanelWidth) && packed[2] == units,
            "the {} do not suit K = {}, N = {} and blocks of {}", name, depth_, columns_, weights_.blockSize);
    return static_cast<int>(units);
  }

  kernels::Activation activation_;
  // The last block has all of its codes, even those past the depth.
  bool padsBlocks_;
};

class BlockMatMul : public BlockProduct {
 public:
  explicit BlockMatMul(Setup& setup) : BlockProduct(setup), isGemm_(setup.attributes().flag("gemm")) {}

  void prepare(Prepare& call) override {
    Shape shape = call.input(In::A).shape;
    require((isGemm_ ? shape.rank() == 2 : !shape.empty()) && shape.back() == depth_,
            "it cannot multiply the shapes {} and {}", shape, Shape{depth_, columns_});
    checkWeights(call);
    rows_ = static_cast<int>(shape.count(0, shape.rank() - 1));
    shape.back() = columns_;
    call.output(0, shape);
    work_ = call.scratch<float>(kernels::blockGemmScratchCount(rows_, depth_, columns_, weights_.bits));
  }

  void compute(Compute& call) override {
    const kernels::Epilogue epilogue = bindWeights(call);
    kernels::blockGemm(
        {rows_, columns_, depth_, call.in<float>(In::A), depth_, {}, call.out<float>(0), columns_, epilogue},
        weights_, call.scratch(work_));
  }

 private:
  bool isGemm_;
  int rows_ = 0;
  Scratch<float> work_;
};

// One group. `filters` is the shape of the weights.
class BlockConv : public BlockProduct {
 public:
  explicit BlockConv(Setup& setup)
      : BlockProduct(setup),
        attributes_(setup.attributes()),
        filters_(setup.attributes().integers("filters")) {
    setup.acceptsStrides({In::A});
    conv_.inputChannels = static_cast<int>(filters_[1]);
    conv_.outputChannels = columns_;
    const kernels::Panels panels = kernels::panelsOf(weights_);
    conv_.weights = panels.source;
    conv_.supplier = panels.supplier;
  }

  void prepare(Prepare& call) override {
    const Shape shape = call.input(In::A).shape;
    const Window window = attributes_.over(spatialDims(shape), spatialDims(filters_));
    require(shape[1] == filters_[1], "weights of the shape {} do not suit the input {}", filters_, shape);
    checkWeights(call);
    call.requireChannelsLast(In::A);
    call.output(0, window.outputShape(shape[0], columns_), channelsLastOrder(shape.rank()));
    conv_.window = window.to3d();
    conv_.batch = static_cast<int>(shape[0]);
    work_ = call.scratch<std::byte>(kernels::convolutionScratchBytes(conv_));
  }

  void compute(Compute& call) override {
    conv_.epilogue = bindWeights(call);
    conv_.input = call.in<float>(In::A);
    conv_.output = call.out<float>(0);
    kernels::convolve(conv_, call.scratch(work_));
  }

 private:
  WindowAttributes attributes_;
  Shape filters_;
  kernels::Convolution conv_;
  Scratch<std::byte> work_;
};

constexpr OperatorEntry kOperators[] = {
    {"plateau.BlockConv", create<BlockConv>},
    {"plateau.BlockMatMul", create<BlockMatMul>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
