#include "core/element_store.h"

#include <cstring>

#include "core/narrow_types.h"

namespace plateau {

void storeReal(const Tensor& tensor, size_t offset, double value) {
  if (kNarrowFloatTypes.contains(tensor.type))
    return storeBits(tensor.data, static_cast<int64_t>(offset), elementBits(tensor.type),
                     narrowFloatBits(tensor.type, value));
  switch (tensor.type) {
    case DataType::Float32:
      tensor.as<float>()[offset] = static_cast<float>(value);
      break;
    case DataType::Float64:
      tensor.as<double>()[offset] = value;
      break;
    case DataType::Float16:
      tensor.as<uint16_t>()[offset] = halfFromDouble(value);
      break;
    case DataType::Bool:
      tensor.as<uint8_t>()[offset] = value != 0 ? 1 : 0;
      break;
    default: {
      const int64_t integer = Tensor::contiguous(DataType::Float64, {}, &value).integerAt(0);
      const int size = elementSize(tensor.type);
      std::memcpy(tensor.data + offset * size, &integer, size);
    }
  }
}

}  // namespace plateau
