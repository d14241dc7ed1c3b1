#include "core/tensor.h"

#include <cmath>
#include <utility>

#include "core/error.h"
#include "core/narrow_types.h"

namespace plateau {

Tensor Tensor::contiguous(DataType type, const Shape& shape, void* data) {
  return {type, shape, contiguousStrides(shape), static_cast<std::byte*>(data)};
}

bool Tensor::hasStrides(const Strides& other) const {
  bool same = true;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == 0) return true;
    same &= shape[axis] == 1 || strides[axis] == other[axis];
  }
  return same;
}

bool Tensor::isContiguous() const {
  bool dense = true;
  int64_t expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 0) return true;
    dense &= shape[axis] == 1 || strides[axis] == expected;
    expected *= shape[axis];
  }
  return dense;
}

Shape Tensor::memoryOrder() const {
  Shape order = Shape::iota(rank());
  const auto decides = [&](int position) { return shape[position] > 1 && strides[position] != 0; };
  // An insertion sort among the deciding axes; the others keep their places.
  for (int i = 1; i < rank(); ++i) {
    if (!decides(i)) continue;
    for (int inner = i, outer = i - 1; outer >= 0; --outer) {
      if (!decides(outer)) continue;
      if (strides[static_cast<int>(order[outer])] >= strides[static_cast<int>(order[inner])]) break;
      std::swap(order[outer], order[inner]);
      inner = outer;
    }
  }
  return order;
}

Strides Tensor::broadcastStrides(const Shape& target) const {
  const int added = target.rank() - rank();
  require(added >= 0, "the shape {} does not broadcast to {}", shape, target);
  Strides result = Strides::filled(target.rank(), 0);
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == 1) continue;
    require(shape[axis] == target[added + axis], "the shape {} does not broadcast to {}", shape, target);
    result[added + axis] = strides[axis];
  }
  return result;
}

int64_t Tensor::integerAt(int64_t offset) const {
  switch (type) {
    case DataType::Int64:
    case DataType::UInt64:
      return as<int64_t>()[offset];
    case DataType::Int32:
      return as<int32_t>()[offset];
    case DataType::UInt32:
    case DataType::String:
      return as<uint32_t>()[offset];
    case DataType::Int16:
      return as<int16_t>()[offset];
    case DataType::UInt16:
      return as<uint16_t>()[offset];
    case DataType::Int8:
      return as<int8_t>()[offset];
    case DataType::UInt8:
      return as<uint8_t>()[offset];
    case DataType::Bool:
      return as<uint8_t>()[offset] != 0 ? 1 : 0;
    case DataType::UInt2:
    case DataType::UInt4:
      return loadBits(data, offset, elementBits(type));
    case DataType::Int2:
    case DataType::Int4: {
      const int64_t sign = 1 << (elementBits(type) - 1);
      return (loadBits(data, offset, elementBits(type)) ^ sign) - sign;
    }
    default: {
      require((kFloatTypes | kTinyFloatTypes).contains(type), "expected numbers, got {}", type);
      const double value = realAt(offset);
      if (std::fabs(value) < 0x1p63) return static_cast<int64_t>(value);
      if (std::isnan(value)) return 0;
      return value < 0 ? INT64_MIN : INT64_MAX;
    }
  }
}

double Tensor::realAt(int64_t offset) const {
  switch (type) {
    case DataType::Float32:
      return as<float>()[offset];
    case DataType::Float64:
      return as<double>()[offset];
    case DataType::Float16:
      return halfToFloat(as<uint16_t>()[offset]);
    case DataType::UInt64:
      return static_cast<double>(as<uint64_t>()[offset]);
    default:
      if (kNarrowFloatTypes.contains(type))
        return narrowFloatValue(type, loadBits(data, offset, elementBits(type)));
      return static_cast<double>(integerAt(offset));
  }
}

}  // namespace plateau
