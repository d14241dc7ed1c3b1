#pragma once

#include <cstdint>

#include "kernels/products/product_kernels.h"
#include "ops/framework/operator.h"

// What the products with weights that are quantised in blocks, and the passes that make them, agree on.
namespace plateau {

// The inputs of plateau.BlockMatMul and plateau.BlockConv; the last two may be left out. Codes, scales and
// zero points are packed. plateau.BlockGather has indices in place of A, and no bias.
struct BlockInput {
  enum : uint8_t { A, Codes, Scales, Zeros, Bias, Count };
};

// All that is known of such weights before their arrays are seen.
struct BlockWeights {
  const kernels::WeightFormat* format = nullptr;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t blockSize = 0;
  // A column's last block has all of its codes, even those past the depth.
  bool padsBlocks = false;
  // The zero point of the packed codes where the file gives none.
  int defaultZero = 0;
  // How coarsely the other operand may be rounded.
  kernels::Rounding rounding = kernels::Rounding::None;
};

// A file's operator that multiplies A by an N x K matrix of codes in blocks, such as MatMulNBits. Its inputs
// are A, the codes, the scales and, if it has them, zero points, g_idx and a bias. A pass turns every
// operator of this class without g_idx into a plateau.BlockMatMul.
class NamedBlockMatMul : public LoweredOperator {
 public:
  const BlockWeights& weights() const { return weights_; }
  void infer(Inference& call) override;

 protected:
  // Checks the inputs' types, and reads the attributes K, N and block_size.
  NamedBlockMatMul(Setup& setup, int mostInputs);

  // The derived class sets the format.
  BlockWeights weights_;
};

}  // namespace plateau
