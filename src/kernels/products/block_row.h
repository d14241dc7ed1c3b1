#pragma once

#include <cstdint>

#include "kernels/products/block_gemm.h"
#include "kernels/simd/simd.h"

// One row times a BlockMatrix of 4 or 8 bits, which is most of a decoder's time.
namespace plateau::kernels {

// One value for each column of a panel.
struct Lanes {
  simd::F32x4 left;
  simd::F32x4 right;

  static Lanes at(const float* values) { return {simd::load(values), simd::load(values + 4)}; }
};

// The parameters of consecutive blocks of a panel.
struct BlockRun {
  int blocks;
  const float* scales;
  const float* zeros;
  int zeroStep;  // From block to block: kPanelWidth or 0.
};

// The row in the form that its kernel reads.
class BlockRow {
 public:
  static int64_t scratchCount(int64_t depth) { return 2 * roundUp(depth, 8); }

  BlockRow(const float* row, int depth, const BlockMatrix& b, float* scratch);

  // Adds the product with the blocks from `firstBlock` of a panel to its kPanelWidth sums.
  void addProduct(const uint32_t* panel, int firstBlock, const BlockRun& run, float* sums) const {
    (this->*kernel_)(panel, firstBlock, run, sums);
  }

 private:
  struct Block {
    float sum;   // For the zero points.
    float step;  // What 1 stands for, if the row is rounded.
  };

  template <int kBits, bool kIsRounded>
  void multiply(const uint32_t* panel, int firstBlock, const BlockRun& run, float* sums) const;

  void (BlockRow::*kernel_)(const uint32_t*, int, const BlockRun&, float*) const;
  int units_;
  int blockUnits_;
  // Floats or 16-bit integers, filled up with zeros to a whole unit.
  float* values_;
  Block* blocks_;
};

}  // namespace plateau::kernels
