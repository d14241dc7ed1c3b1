// MatMulNBits: a product with weights of 2, 4 or 8 bits, quantised in blocks.
#include "ops/framework/registry.h"
#include "ops/products/block_product.h"

namespace plateau {
namespace {

class MatMulNBits : public NamedBlockMatMul {
 public:
  explicit MatMulNBits(Setup& setup) : NamedBlockMatMul(setup, 6) {
    setup.requireTypes({4}, {DataType::Int32});
    if (setup.attributes().flag("weight_prepacked"))
      unsupported("weights that are packed for a GPU are not supported");
    const int64_t bits = setup.attributes().integer("bits", 4);
    weights_.format = kernels::formatOfBlocks(bits);
    if (weights_.format == nullptr) unsupported("codes of {} bits are not supported", bits);
    weights_.padsBlocks = true;
    weights_.defaultZero = 1 << (bits - 1);
    // The level names the coarsest form that the file accepts for A: 2 is float16, 3 bfloat16 and 4 int8.
    const int64_t level = setup.attributes().integer("accuracy_level", 0);
    if (level >= 2 || setup.inputType(0) == DataType::Float16) weights_.rounding = kernels::Rounding::Int16;
    if (level == 4) weights_.rounding = kernels::Rounding::Int8;
  }
};

constexpr OperatorEntry kOperators[] = {{"com.microsoft.MatMulNBits", create<MatMulNBits>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
