// The operators that read packed weights which are quantised in blocks: products, convolutions and gathers.
#include "ops/products/block_product.h"

#include <bit>

#include "kernels/convolution/conv.h"
#include "ops/convolution/window.h"
#include "ops/elementwise/activation_attributes.h"
#include "ops/framework/inference.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"
#include "ops/products/gather_columns.h"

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
    weights_ = {*kernels::findWeightFormat(attributes.text("format", "")), depth_, columns_,
                integer("block_size"), attributes.flag("pads_blocks")};
    weights_.defaultZero = static_cast<float>(integer("default_zero"));
    weights_.scales.type = static_cast<DataType>(integer("scale_type"));
    weights_.zeros.type = static_cast<DataType>(integer("zero_type"));
  }

  void checkWeights(const Call& call) const {
    const kernels::PackedBytes bytes = weights_.format->bytes(weights_);
    requireBytes(call, In::Codes, "weights", bytes.elements);
    requireBytes(call, In::Scales, "scales", bytes.scales);
    if (call.hasInput(In::Zeros)) requireBytes(call, In::Zeros, "zero points", bytes.zeros);
    if (call.hasInput(In::Bias)) {
      const Shape& bias = call.input(In::Bias).shape;
      require(bias.count() == columns_, "a bias of the shape {} does not have {} values", bias, columns_);
    }
  }

  kernels::Epilogue bindWeights(const Compute& call) {
    weights_.elements = call.input(In::Codes).data;
    weights_.scales.data = call.input(In::Scales).data;
    if (call.hasInput(In::Zeros)) weights_.zeros.data = call.input(In::Zeros).data;
    return {.bias = call.in<float>(In::Bias), .activation = activation_};
  }

  int depth_;
  int columns_;
  kernels::PackedMatrix weights_;

 private:
  void requireBytes(const Call& call, int input, std::string_view name, int64_t bytes) const {
    require(static_cast<int64_t>(call.input(input).bytes()) == bytes,
            "the {} do not suit K = {}, N = {} and blocks of {}", name, depth_, columns_, weights_.blockSize);
  }

  kernels::Activation activation_;
};

class BlockMatMul : public BlockProduct {
 public:
  explicit BlockMatMul(Setup& setup)
      : BlockProduct(setup),
        isGemm_(setup.attributes().flag("gemm")),
        rounding_(static_cast<kernels::Rounding>(setup.attributes().integer("rounding"))) {}

  void prepare(Prepare& call) override {
    Shape shape = call.input(In::A).shape;
    require((isGemm_ ? shape.rank() == 2 : !shape.empty()) && shape.back() == depth_,
            "it cannot multiply the shapes {} and {}", shape, Shape{depth_, columns_});
    checkWeights(call);
    rows_ = static_cast<int>(shape.count(0, shape.rank() - 1));
    shape.back() = columns_;
    call.output(0, shape);
    work_ = call.scratch<std::byte>(kernels::packedGemmScratchBytes(weights_, rows_, rounding_));
  }

  bool reach(Cut& cut) override { return cut.axisFromEnd() < -1 && cut.sameRows(In::A, cut.axis); }

  void compute(Compute& call) override {
    const kernels::Epilogue epilogue = bindWeights(call);
    kernels::packedGemm(
        {rows_, columns_, depth_, call.in<float>(In::A), depth_, {}, call.out<float>(0), columns_, epilogue},
        weights_, call.scratch(work_), rounding_);
  }

 private:
  bool isGemm_;
  kernels::Rounding rounding_;
  int rows_ = 0;
  Scratch<std::byte> work_;
};

// A convolution of one group. The attribute `filters` is the shape that the weights have in the file.
class BlockConv : public BlockProduct {
 public:
  explicit BlockConv(Setup& setup)
      : BlockProduct(setup),
        attributes_(setup.attributes()),
        filters_(setup.attributes().integers("filters")) {
    setup.acceptsStrides({In::A});
    conv_.inputChannels = static_cast<int>(filters_[1]);
    conv_.outputChannels = columns_;
    conv_.weights = weights_;
  }

  void prepare(Prepare& call) override {
    const Shape shape = call.input(In::A).shape;
    Window window = attributes_.over(wholeSpatialDims(call), spatialDims(filters_));
    window.narrow(call, false);
    require(shape[1] == filters_[1], "weights of the shape {} do not suit the input {}", filters_, shape);
    checkWeights(call);
    call.requireChannelsLast(In::A);
    call.output(0, window.outputShape(shape[0], columns_), channelsLastOrder(shape.rank()));
    conv_.window = window.to3d();
    conv_.batch = static_cast<int>(shape[0]);
    work_ = call.scratch<std::byte>(kernels::convolutionScratchBytes(conv_));
  }

  bool reach(Cut& cut) override {
    return attributes_.reach(
        cut, attributes_.over(spatialDims(cut.input(In::A).shape), spatialDims(filters_)), false);
  }

  void compute(Compute& call) override {
    conv_.epilogue = bindWeights(call);
    conv_.weights = weights_;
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

// Rows of an embedding table that is packed as a product's weights, whose columns they are.
class BlockGather : public BlockProduct {
 public:
  explicit BlockGather(Setup& setup) : BlockProduct(setup) { setup.outputType(0, DataType::Float32); }

  void prepare(Prepare& call) override {
    checkWeights(call);
    panel_ = prepareColumns(call, weights_);
  }

  bool reach(Cut& cut) override { return cut.axisFromEnd() < -1 && cut.sameRows(0, cut.axis); }

  void compute(Compute& call) override {
    bindWeights(call);
    gatherColumns(call, weights_, panel_);
  }

 private:
  Scratch<float> panel_;
};

constexpr OperatorEntry kOperators[] = {
    {"plateau.BlockConv", create<BlockConv>},
    {"plateau.BlockGather", create<BlockGather>},
    {"plateau.BlockMatMul", create<BlockMatMul>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace

void NamedBlockMatMul::infer(Inference& call) {
  Exprs dims = call.input(0).dims;
  require(!dims.empty(), "it cannot multiply a scalar");
  dims.back() = static_cast<double>(weights_.columns);
  call.freshOutput(std::move(dims));
}

NamedBlockMatMul::NamedBlockMatMul(Setup& setup, int mostInputs) : LoweredOperator(setup) {
  using enum DataType;
  setup.arity(3, mostInputs);
  setup.requireTypes({0, 2, 5}, {Float32, Float16});
  setup.requireTypes({1}, {UInt8});
  setup.requireTypes({3}, {UInt8, Float32, Float16});
  weights_.depth = countAttribute(setup, "K", 0, 1);
  weights_.columns = countAttribute(setup, "N", 0, 1);
  weights_.blockSize = countAttribute(setup, "block_size", 0, 1);
  require(weights_.blockSize >= 16 && std::has_single_bit(static_cast<uint32_t>(weights_.blockSize)),
          "block_size cannot be {}", weights_.blockSize);
}

}  // namespace plateau
