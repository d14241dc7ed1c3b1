#include "ops/quantization/granularity.h"

namespace plateau {

using kernels::Numbers;

Granularity::Granularity(int64_t axis, int64_t blockSize) : axis_(axis), blockSize_(blockSize) {
  require(blockSize >= 0 && blockSize <= INT32_MAX, "block_size cannot be {}", blockSize);
}

Granularity::Granularity(const Attributes& attributes)
    : Granularity(attributes.integer("axis", 1), attributes.integer("block_size", 0)) {}

kernels::Quantization Granularity::over(const Shape& shape, const Shape& scales, const Shape* zeros,
                                        int zerosPerByte) const {
  kernels::Quantization result;
  Shape expected = scales;
  if (!isPerTensor(scales)) {
    const int axis = normalizeAxis(axis_, shape.rank());
    result.axis = static_cast<int>(shape[axis]);
    result.inner = static_cast<int>(shape.count(axis + 1, shape.rank()));
    result.blockSize = static_cast<int>(blockSize_);
    expected = {shape[axis]};
    if (blockSize_ > 0) {
      expected = shape;
      expected[axis] = ceilDiv(shape[axis], blockSize_);
      result.scaleBlocks = result.zeroBlocks = static_cast<int>(expected[axis]);
    }
    require(scales == expected, "the scales have the shape {}, not {}", scales, expected);
    if (zerosPerByte > 1) {
      expected.back() = roundUp(expected.back(), zerosPerByte);
      expected.count();  // Fails if that is too many.
      result.zeroBlocks = static_cast<int>(expected.back());
    }
  }
  if (zeros != nullptr && !(isPerTensor(*zeros) && isPerTensor(scales))) {
    require(*zeros == expected, "the zero points have the shape {}, not {}", *zeros, expected);
  }
  return result;
}

void bindParameters(kernels::Quantization& quantization, const Call& call, int first) {
  quantization.scales = Numbers::of(call.input(first));
  if (call.hasInput(first + 1)) quantization.zeros = Numbers::of(call.input(first + 1));
}

DataType chosenType(const Setup& setup, DataType fallback, TypeSet allowed) {
  const int64_t code = setup.attributes().integer("output_dtype", 0);
  const DataType type = code == 0 ? fallback : typeFromOnnx(code);
  require(allowed.contains(type), "its output cannot be {}", type);
  return type;
}

}  // namespace plateau
