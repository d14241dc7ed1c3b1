// The two operators that every product and convolution of 8-bit codes is lowered to.
#include <algorithm>

#include "kernels/products/product_kernels.h"
#include "kernels/quantization/quantize.h"
#include "ops/convolution/window.h"
#include "ops/elementwise/activation_attributes.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/products/quantized_product.h"

namespace plateau {
namespace {

using enum DataType;
using In = IntegerInput;

// Where a parameter's values for one product start, and whether there is more than one.
struct Slice {
  int first = 0;
  bool varies = false;
};

class IntegerProduct : public Operator {
 protected:
  explicit IntegerProduct(Setup& setup) {
    setup.requireTypes({In::A, In::B, In::CZero}, kByteTypes);
    product_.a.isSigned = setup.requireSameType({In::A, In::AZero}) == Int8;
    isBSigned_ = setup.requireSameType({In::B, In::BZero}) == Int8;
    setup.requireTypes({In::AScale, In::BScale, In::Bias, In::CScale}, {Float32, Float16});
    setup.requireTypes({In::IntegerBias}, {Int32});
    setup.readsShapeOnly({In::B});
    product_.activation = getActivation(setup.attributes());
    product_.cType = setup.hasInput(In::BScale) ? Float32 : Int32;
    if (setup.hasInput(In::CScale))
      product_.cType = setup.hasInput(In::CZero) ? setup.inputType(In::CZero) : UInt8;
    setup.outputType(0, product_.cType);
  }

  static void requireCount(const Call& call, int input, std::string_view name, int64_t count) {
    if (!call.hasInput(input)) return;
    const Shape& shape = call.input(input).shape;
    require(shape.count() == 1 || shape.count() == count, "a {} of the shape {} does not have 1 or {} values",
            name, shape, count);
  }

  // `columns` counts those of every group.
  void prepareProduct(Prepare& call, int64_t rows, int64_t depth, int64_t columns) {
    requireCount(call, In::IntegerBias, "bias", columns);
    requireCount(call, In::Bias, "bias", columns);
    requireCount(call, In::CScale, "result scale", 1);
    requireCount(call, In::CZero, "result zero point", 1);
    product_.rows = static_cast<int>(rows);
    product_.depth = static_cast<int>(depth);
    product_.cStride = static_cast<int>(columns);
    work_ = call.scratch<std::byte>(kernels::integerGemmScratchBytes(product_, format_));
    integers_ = call.scratch<int32_t>(2 * (columns + kernels::kPanelWidth));
    reals_ = call.scratch<float>(2 * (columns + kernels::kPanelWidth));
  }

  // Fills product_.perColumn. The kernel wants a zero point, a scale and a bias for each column, even where
  // the file has one for all.
  void spreadColumns(const Compute& call, float aScale, Slice zeros, Slice scales) {
    const int columns = product_.cStride;
    const size_t pitch = static_cast<size_t>(columns) + kernels::kPanelWidth;
    const auto spread = [&](int input, Slice slice, float* to) {
      const int given = slice.varies ? columns : 1;
      kernels::widen(kernels::Numbers::of(call.input(input)), slice.first, given, to);
      std::fill(to + given, to + pitch, to[0]);
    };
    int32_t* integers = call.scratch(integers_);
    float* reals = call.scratch(reals_);
    product_.perColumn = {.zeros = integers};

    // Unsigned weights were packed less 128.
    const int flip = isBSigned_ ? 0 : 128;
    const uint8_t* given = call.in<uint8_t>(In::BZero);
    const auto zeroAt = [&](int at) {
      return static_cast<int8_t>((given != nullptr ? given[at] : 0) ^ flip);
    };
    std::fill_n(integers, pitch, zeroAt(zeros.first));
    for (int i = 0; zeros.varies && i < columns; ++i) integers[i] = zeroAt(zeros.first + i);

    if (const int32_t* bias = call.in<int32_t>(In::IntegerBias)) {
      product_.perColumn.integerBias = integers + pitch;
      std::fill_n(integers + pitch, pitch, bias[0]);
      std::copy_n(bias, call.input(In::IntegerBias).count(), integers + pitch);
    }
    if (!call.hasInput(In::BScale)) return;
    const float cScale = call.hasInput(In::CScale) ? static_cast<float>(call.real(In::CScale)) : 1;
    product_.cZero = call.hasInput(In::CZero) ? static_cast<int>(call.integer(In::CZero)) : 0;
    product_.perColumn.scales = reals;
    spread(In::BScale, scales, reals);
    for (float& scale : std::span(reals, columns)) scale = aScale * scale / cScale;
    if (!call.hasInput(In::Bias)) return;
    product_.perColumn.bias = reals + pitch;
    spread(In::Bias, wholeOf(call, In::Bias), reals + pitch);
    for (float& bias : std::span(reals + pitch, cScale == 1 ? 0 : columns)) bias /= cScale;
  }

  static Slice wholeOf(const Call& call, int input) {
    return {.varies = call.hasInput(input) && call.input(input).count() > 1};
  }

  int64_t packedBytes(int depth, int columns) const {
    return format_.bytes({format_, depth, columns}).elements;
  }

  const kernels::WeightFormat& format_ = kernels::formatOfIntegers();
  kernels::IntegerGemm product_;
  Scratch<std::byte> work_;

 private:
  bool isBSigned_;
  Scratch<int32_t> integers_;
  Scratch<float> reals_;
};

class IntegerMatMul : public IntegerProduct {
 public:
  explicit IntegerMatMul(Setup& setup)
      : IntegerProduct(setup),
        isGemm_(setup.attributes().flag("gemm")),
        isTransposed_(setup.attributes().flag("transB")) {}

  void prepare(Prepare& call) override {
    const Shape& aShape = call.input(In::A).shape;
    const Shape& bShape = call.input(In::B).shape;
    require(isGemm_ ? aShape.rank() == 2 && bShape.rank() == 2 : !aShape.empty() && !bShape.empty(),
            "it cannot multiply the shapes {} and {}", aShape, bShape);
    Shape a = aShape;
    Shape b = isTransposed_ ? bShape.permuted({1, 0}) : bShape;
    if (a.rank() == 1) a.insert(0, 1);
    if (b.rank() == 1) b.push(1);
    const int64_t depth = a.back();
    require(b[b.rank() - 2] == depth, "it cannot multiply the shapes {} and {}", aShape, bShape);
    rows_ = a[a.rank() - 2];
    product_.columns = static_cast<int>(b.back());
    aBatch_ = a.slice(0, a.rank() - 2);
    bBatch_ = b.slice(0, b.rank() - 2);
    batch_ = broadcastShapes(aBatch_, bBatch_);
    Shape shape = batch_;
    if (aShape.rank() > 1) shape.push(rows_);
    if (bShape.rank() > 1) shape.push(b.back());
    call.output(0, shape);

    // With one B and one set of parameters, the whole batch is one tall matrix.
    bool isOneProduct = bBatch_.empty();
    for (const int input : {In::AZero, In::AScale, In::BZero, In::BScale}) {
      if (!sliceOf(call, input, 0).varies && (!call.hasInput(input) || call.input(input).count() == 1))
        continue;
      isOneProduct &= !isOfRows(input) && call.input(input).rank() == 1;
    }
    products_ = isOneProduct ? 1 : static_cast<int>(batch_.count());
    prepareProduct(call, isOneProduct ? a.count(0, a.rank() - 1) : rows_, depth, b.back());
    if (wholeOf(call, In::AScale).varies) rowScales_ = call.scratch<float>(rows_);
  }

  // Only where every row has the same weights and parameters.
  bool reach(Cut& cut) override {
    for (const int input : {In::AZero, In::AScale, In::BZero, In::BScale}) {
      if (wholeOf(cut, input).varies && (isOfRows(input) || cut.input(input).rank() > 1)) return false;
    }
    return cut.input(In::B).rank() == 2 && cut.axisFromEnd() < -1 && cut.sameRows(In::A, cut.axis);
  }

  void compute(Compute& call) override {
    const Tensor& output = call.output(0);
    const auto rows = static_cast<size_t>(product_.rows);
    product_.a.stride = product_.depth;
    for (int index = 0; index < products_; ++index) {
      const Slice aZero = sliceOf(call, In::AZero, index);
      const uint8_t* zeros = call.in<uint8_t>(In::AZero);
      product_.a.zero = zeros != nullptr ? zeros[aZero.first] : 0;
      product_.a.rowZeros = aZero.varies ? zeros + aZero.first : nullptr;

      float aScale = 1;
      product_.rowScales = nullptr;
      if (call.hasInput(In::AScale)) {
        const Slice slice = sliceOf(call, In::AScale, index);
        float* to = slice.varies ? call.scratch(rowScales_) : &aScale;
        kernels::widen(kernels::Numbers::of(call.input(In::AScale)), slice.first,
                       slice.varies ? product_.rows : 1, to);
        if (slice.varies) product_.rowScales = to;
      }
      spreadColumns(call, aScale, sliceOf(call, In::BZero, index), sliceOf(call, In::BScale, index));
      product_.a.data = call.in<uint8_t>(In::A) + matrixOf(aBatch_, index) * rows * product_.depth;
      product_.b = call.in<int8_t>(In::PackedB) +
                   matrixOf(bBatch_, index) * packedBytes(product_.depth, product_.columns);
      product_.c = output.data + index * rows * product_.columns * elementSize(output.type);
      kernels::integerGemm(product_, format_, call.scratch(work_));
    }
  }

 private:
  static bool isOfRows(int input) { return input == In::AZero || input == In::AScale; }

  // Which matrix of an operand takes part in product `index`, given the operand's batch axes, which
  // broadcast.
  int matrixOf(const Shape& batch, int index) const {
    int matrix = 0;
    for (int back = 1, stride = 1; back <= batch.rank() && index > 0; ++back) {
      const auto size = static_cast<int>(batch[batch.rank() - back]);
      const auto whole = static_cast<int>(batch_[batch_.rank() - back]);
      if (size > 1) matrix += index % whole * stride;
      index /= whole;
      stride *= size;
    }
    return matrix;
  }

  // A parameter is one value, a list, or broadcasts to [batch, rows, 1] for A and [batch, 1, columns] for B.
  Slice sliceOf(const Call& call, int input, int index) const {
    if (!call.hasInput(input) || call.input(input).count() == 1) return {};
    const Tensor& parameter = call.input(input);
    const int64_t size = isOfRows(input) ? rows_ : product_.columns;
    if (parameter.rank() == 1) {
      requireCount(call, input, "scale or zero point", size);
      return {0, true};
    }
    Shape full = batch_;
    full.append(isOfRows(input) ? Shape{size, 1} : Shape{1, size});
    parameter.broadcastStrides(full);
    const int batchRank = parameter.rank() - 2;
    const auto each = static_cast<int>(parameter.shape.count(batchRank, parameter.rank()));
    return {matrixOf(parameter.shape.slice(0, batchRank), index) * each, each > 1};
  }

  bool isGemm_;
  bool isTransposed_;

  Shape aBatch_;
  Shape bBatch_;
  Shape batch_;
  int64_t rows_ = 0;
  int products_ = 0;
  Scratch<float> rowScales_;
};

class IntegerConv : public IntegerProduct {
 public:
  explicit IntegerConv(Setup& setup)
      : IntegerProduct(setup),
        attributes_(setup.attributes()),
        groups_(setup.attributes().integer("group", 1)) {
    setup.acceptsStrides({In::A});
  }

  void prepare(Prepare& call) override {
    const Shape filters = call.input(In::B).shape;
    const Shape shape = call.input(In::A).shape;
    Window window = attributes_.over(wholeSpatialDims(call), spatialDims(filters));
    window.narrow(call, false);
    require(shape[1] == filters[1] * groups_ && filters[0] % groups_ == 0,
            "weights of the shape {} in {} groups do not suit an input of the shape {}", filters, groups_,
            shape);
    requireCount(call, In::AZero, "zero point", 1);
    requireCount(call, In::AScale, "scale", 1);
    requireCount(call, In::BZero, "zero point", filters[0]);
    requireCount(call, In::BScale, "scale", filters[0]);
    call.requireChannelsLast(In::A);
    call.output(0, window.outputShape(shape[0], filters[0]), channelsLastOrder(shape.rank()));
    window_ = window.to3d();
    product_.isDepthwise = isDepthwise(filters, groups_);
    product_.a.stride = static_cast<int>(shape[1]);
    product_.a.window = window_.isIdentity() ? nullptr : &window_;
    product_.columns = static_cast<int>(filters[0] / (product_.isDepthwise ? 1 : groups_));
    prepareProduct(call, shape[0] * window.output.count(),
                   filters.count(product_.isDepthwise ? 0 : 1, filters.rank()), filters[0]);
  }

  bool reach(Cut& cut) override {
    const Window window =
        attributes_.over(spatialDims(cut.input(In::A).shape), spatialDims(cut.input(In::B).shape));
    return attributes_.reach(cut, window, false);
  }

  void compute(Compute& call) override {
    const float aScale = call.hasInput(In::AScale) ? static_cast<float>(call.real(In::AScale)) : 1;
    spreadColumns(call, aScale, wholeOf(call, In::BZero), wholeOf(call, In::BScale));
    kernels::IntegerGemm group = product_;
    group.a.zero = call.hasInput(In::AZero) ? *call.in<uint8_t>(In::AZero) : 0;
    group.a.data = call.in<uint8_t>(In::A);
    group.b = call.in<int8_t>(In::PackedB);
    const auto advance = [&](auto*& values) { values += values != nullptr ? group.columns : 0; };
    for (size_t first = 0; first < static_cast<size_t>(group.cStride); first += group.columns) {
      group.c = call.output(0).data + first * elementSize(group.cType);
      kernels::integerGemm(group, format_, call.scratch(work_));
      if (group.isDepthwise) return;
      group.a.data += group.depth / window_.taps();
      group.b += packedBytes(group.depth, group.columns);
      advance(group.perColumn.zeros);
      advance(group.perColumn.integerBias);
      advance(group.perColumn.scales);
      advance(group.perColumn.bias);
    }
  }

 private:
  WindowAttributes attributes_;
  int64_t groups_;
  kernels::Window3d window_;
};

constexpr OperatorEntry kOperators[] = {
    {"plateau.IntegerConv", create<IntegerConv>},
    {"plateau.IntegerMatMul", create<IntegerMatMul>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
