// MatMulNBits: a product with weights of 2, 4 or 8 bits, quantised in blocks.
#include <bit>

#include "ops/framework/registry.h"

namespace plateau {
namespace {

using enum DataType;

class MatMulNBits : public LoweredOperator {
 public:
  explicit MatMulNBits(Setup& setup) : LoweredOperator(setup) {
    setup.arity(3, 6);
    setup.requireTypes({0, 2, 5}, {Float32, Float16});
    setup.requireTypes({1}, {UInt8});
    setup.requireTypes({3}, {UInt8, Float32, Float16});
    if (setup.hasInput(4)) unsupported("g_idx is not supported");
    const Attributes& attributes = setup.attributes();
    const int64_t bits = attributes.integer("bits", 4);
    if (bits != 2 && bits != 4 && bits != 8) unsupported("codes of {} bits are not supported", bits);
    for (const std::string_view name : {"K", "N", "block_size"}) {
      const int64_t value = attributes.integer(name);
      require(value > 0 && value <= limits::kElements, "{} cannot be {}", name, value);
    }
    const auto blockSize = static_cast<uint32_t>(attributes.integer("block_size"));
    require(blockSize >= 16 && std::has_single_bit(blockSize), "block_size cannot be {}", blockSize);
  }
};

constexpr OperatorEntry kOperators[] = {
    {"com.microsoft.MatMulNBits", create<MatMulNBits>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
