#include "ops/products/expert_weights.h"

#include "core/narrow_types.h"
#include "kernels/elementwise/elementwise.h"
#include "ops/framework/shape_checks.h"

namespace plateau {

ExpertWeights::ExpertWeights(Setup& setup) : bits_(static_cast<int>(setup.attributes().integer("bits", 0))) {
  if (!setup.attributes().has("bits")) {
    setup.requireTypes({kWeights}, kFloatTypes);
    return;
  }
  if (bits_ != 2 && bits_ != 4 && bits_ != 8) unsupported("weights of {} bits are not supported", bits_);
  require(setup.hasInput(kScales), "its scales are missing");
  setup.requireTypes({kWeights, kZeros}, {DataType::UInt8});
  setup.requireTypes({kScales}, kFloatTypes);
}

void ExpertWeights::prepare(const Prepare& call, int64_t depth) {
  const Shape& weights = call.input(kWeights).shape;
  require(bits_ == 0 ? weights[2] == depth : weights[2] * 8 == depth * bits_,
          "weights of the shape {} do not suit rows of {}", weights, depth);
  depth_ = static_cast<int>(depth);
  if (bits_ == 0) return;
  Shape scales = weights.slice(0, 2);
  if (call.input(kScales).rank() == 3) scales.push(call.input(kScales).shape[2]);
  requireShape(call, kScales, scales, "the scales");
  blocks_ = scales.rank() == 3 ? static_cast<int>(scales[2]) : 1;
  require(blocks_ > 0 && depth % blocks_ == 0, "rows of {} do not divide into {} blocks", depth, blocks_);
  scales.back() = ceilDiv(scales.back() * bits_, 8);
  requireShape(call, kZeros, scales, "the zero points");
}

void ExpertWeights::expand(const Compute& call, int expert, int firstColumn, int count, float* to) const {
  const Tensor& weights = call.input(kWeights);
  const int64_t firstRow = expert * weights.shape[1] + firstColumn;
  std::byte* first = weights.data + byteSize(weights.type, firstRow * weights.shape[2]);
  if (depth_ == 0) return;
  if (bits_ == 0) {
    const Tensor halves = Tensor::contiguous(weights.type, {count, depth_}, first);
    const Tensor* input = &halves;
    kernels::ElementStep steps[2];
    const int stepCount = kernels::conversionSteps(weights.type, DataType::Float32, steps);
    return kernels::runSteps({steps, steps + stepCount}, {&input, 1},
                             Tensor::contiguous(DataType::Float32, halves.shape, to));
  }
  const Tensor& scales = call.input(kScales);
  const auto zeroOf = [&](int column, int block) -> int {
    if (!call.hasInput(kZeros)) return 1 << (bits_ - 1);
    const Tensor& zeros = call.input(kZeros);
    const bool hasBlocks = zeros.rank() == 3;
    const int64_t row = hasBlocks ? firstRow + column : expert;
    return static_cast<int>(
        loadBits(zeros.data + row * zeros.shape.back(), hasBlocks ? block : firstColumn + column, bits_));
  };
  const auto* codes = reinterpret_cast<const uint8_t*>(first);
  const int mask = (1 << bits_) - 1;
  size_t bit = 0;
  for (int column = 0; column < count; ++column) {
    for (int block = 0; block < blocks_; ++block) {
      const auto scale = static_cast<float>(scales.realAt((firstRow + column) * blocks_ + block));
      const int zero = zeroOf(column, block);
      for (int left = depth_ / blocks_; left > 0; --left, bit += bits_)
        *to++ = scale * static_cast<float>(((codes[bit / 8] >> (bit % 8)) & mask) - zero);
    }
  }
}

}  // namespace plateau
