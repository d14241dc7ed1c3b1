#include "ops/recurrent/recurrent_weights.h"

#include <algorithm>

#include "kernels/products/gemm.h"
#include "kernels/products/product_kernels.h"
#include "kernels/quantization/quantize.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"

namespace plateau {
namespace {

using kernels::kPanelWidth;

// Weights of [directions, gates * width, depth] as panels, for each direction in `parts` runs of gates that
// can be multiplied on their own.
class PackGates : public Operator {
 public:
  explicit PackGates(Setup& setup) : parts_(setup.attributes().integer("parts")) { setup.streams({0}); }

  void prepare(Prepare& call) override {
    const Shape& shape = requireRank(call, 0, 3, "a recurrent layer's weight");
    require(shape[1] % parts_ == 0, "a weight of the shape {} does not have {} gates", shape, parts_);
    columns_ = static_cast<int>(shape[1] / parts_);
    depth_ = static_cast<int>(shape[2]);
    call.output(0, {shape[0] * parts_, kernels::packedCount(depth_, columns_)});
    rows_ = call.scratch<float>(int64_t{depth_} * kPanelWidth);
  }

  void compute(Compute& call) override {
    float* rows = call.scratch(rows_);
    float* panel = call.out<float>(0);
    uint64_t offset = 0;
    for (int64_t left = call.output(0).shape[0]; left > 0; --left) {
      for (int first = 0; first < columns_; first += kPanelWidth, panel += depth_ * kPanelWidth) {
        const int count = std::min(kPanelWidth, columns_ - first);
        const auto bytes = std::as_writable_bytes(std::span(rows, static_cast<size_t>(count) * depth_));
        call.read(0, offset, bytes);
        offset += bytes.size();
        kernels::packPanels({rows, 1, depth_}, depth_, count, panel);
      }
    }
  }

 private:
  int64_t parts_;
  int depth_ = 0;
  int columns_ = 0;
  Scratch<float> rows_;
};

constexpr OperatorEntry kOperators[] = {{"plateau.PackGates", create<PackGates>}};
const OperatorFamily kFamily(kOperators);

}  // namespace

void PackedGates::prepare(Prepare& call, int directions, int width, int depth, int64_t rows) {
  width_ = width;
  depth_ = depth;
  isQuantized_ = call.hasInput(scaleInput());
  const char* name = input_ == RecurrentInput::W ? "W" : "R";
  if (!isQuantized_) return requireShape(call, input_, {directions, columns(), depth}, name);

  requireShape(call, input_, {directions, depth, columns()}, name);
  for (const int input : {scaleInput(), scaleInput() + 1}) {
    if (call.input(input).shape != Shape{directions})
      requireShape(call, input, {directions, columns()}, "a scale or zero point");
  }
  const int64_t padded = int64_t{columns()} + kPanelWidth;
  zeros_ = call.scratch<int32_t>(padded);
  scales_ = call.scratch<float>(padded);
  paddedBias_ = call.scratch<float>(padded);
  rowScales_ = call.scratch<float>(rows);
  codes_ = call.scratch<uint8_t>(rows * depth);
  productScratch_ = call.scratch<std::byte>(kernels::integerGemmScratchBytes(
      {.rows = static_cast<int>(rows), .columns = columns(), .depth = depth}, kernels::formatOfIntegers()));
}

void PackedGates::select(const Compute& call, int direction) {
  const int which = input_ - RecurrentInput::W;
  const Tensor& packed = call.input(RecurrentInput::PackedW + which);
  call_ = &call;
  // A second direction is the second half.
  packed_ = packed.data + direction * (packed.bytes() / 2);
  bias_ = call.in<float>(RecurrentInput::Bias);
  if (bias_ != nullptr) bias_ += (2 * direction + which) * columns();
  if (isQuantized_) selectQuantized(call, direction);
}

void PackedGates::selectQuantized(const Compute& call, int direction) {
  const Tensor& scales = call.input(scaleInput());
  const Tensor& zeros = call.input(scaleInput() + 1);
  for (int column = 0; column < columns(); ++column) {
    const auto at = [&](const Tensor& tensor) {
      return tensor.rank() == 1 ? direction : direction * columns() + column;
    };
    call.scratch(scales_)[column] = scales.as<float>()[at(scales)];
    call.scratch(zeros_)[column] =
        zeros.type == DataType::UInt8 ? zeros.as<uint8_t>()[at(zeros)] - 128 : zeros.as<int8_t>()[at(zeros)];
    call.scratch(paddedBias_)[column] = bias_ != nullptr ? bias_[column] : 0;
  }
  if (input_ != RecurrentInput::W) return;
  const Tensor& x = call.input(RecurrentInput::X);
  const kernels::DynamicScale shared = kernels::chooseScale(x.as<float>(), static_cast<int>(x.count()));
  sharedScale_ = shared.scale;
  sharedZero_ = shared.zero;
}

void PackedGates::multiply(const float* inputs, int rows, int firstGate, int endGate, float* gates) const {
  if (isQuantized_) return multiplyQuantized(inputs, rows, gates);
  const bool isInParts = cell_ == kernels::Cell::Gru;
  for (int part = firstGate; part < (isInParts ? endGate : 1); ++part) {
    const float* panels =
        reinterpret_cast<const float*>(packed_) + part * kernels::packedCount(depth_, width_);
    kernels::gemm({.rows = rows,
                   .columns = isInParts ? width_ : columns(),
                   .depth = depth_,
                   .a = inputs,
                   .aStride = depth_,
                   .b = kernels::Panels::packed(panels),
                   .c = gates + part * width_,
                   .cStride = columns(),
                   .epilogue = {.bias = bias_ != nullptr ? bias_ + part * width_ : nullptr}});
  }
}

void PackedGates::multiplyQuantized(const float* inputs, int rows, float* gates) const {
  const Compute& call = *call_;
  const int count = rows * depth_;
  const kernels::DynamicScale chosen = input_ == RecurrentInput::W
                                           ? kernels::DynamicScale{sharedScale_, sharedZero_}
                                           : kernels::chooseScale(inputs, count);
  kernels::quantizeBytes(inputs, count, chosen.scale, chosen.zero, false, call.scratch(codes_));
  std::fill_n(call.scratch(rowScales_), rows, chosen.scale);
  kernels::integerGemm({.rows = rows,
                        .columns = columns(),
                        .depth = depth_,
                        .a = {.data = call.scratch(codes_), .stride = depth_, .zero = chosen.zero},
                        .b = reinterpret_cast<const int8_t*>(packed_),
                        .perColumn = {.zeros = call.scratch(zeros_),
                                      .scales = call.scratch(scales_),
                                      .bias = call.scratch(paddedBias_)},
                        .rowScales = call.scratch(rowScales_),
                        .c = gates,
                        .cType = DataType::Float32,
                        .cStride = columns()},
                       kernels::formatOfIntegers(), call.scratch(productScratch_));
}

}  // namespace plateau
