// The weights of a MatMulNBits with g_idx, as floats. GPTQ quantises the depth in an order of its own, so a
// block's weights are scattered, and g_idx gives the block of each. No product kernel reads that form.
#include "ops/framework/registry.h"

namespace plateau {
namespace {

enum Input : uint8_t { Codes, Scales, Zeros, BlockIndices };

// Its attributes are MatMulNBits', which has checked them. The result is N x K.
class DequantizeScattered : public Operator {
 public:
  explicit DequantizeScattered(Setup& setup)
      : depth_(setup.attributes().integer("K")),
        columns_(setup.attributes().integer("N")),
        bits_(static_cast<int>(setup.attributes().integer("bits", 4))),
        blocks_(ceilDiv(depth_, setup.attributes().integer("block_size"))),
        columnBytes_(blocks_ * setup.attributes().integer("block_size") * bits_ / 8) {
    setup.outputType(0, DataType::Float32);
    // So that the heap holds the floats only while their product runs.
    setup.neverFold();
  }

  void prepare(Prepare& call) override {
    const bool hasZeros = call.hasInput(Zeros);
    packsZeros_ = hasZeros && call.input(Zeros).type == DataType::UInt8;
    require(call.input(Codes).count() == columns_ * columnBytes_ &&
                call.input(Scales).count() == columns_ * blocks_ &&
                call.input(BlockIndices).count() >= depth_ &&
                (!hasZeros || call.input(Zeros).count() == columns_ * (packsZeros_ ? zeroBytes() : blocks_)),
            "the weights, scales, zero points and g_idx do not suit K = {} and N = {}", depth_, columns_);
    call.output(0, {columns_, depth_});
    blocksOfColumn_ = call.scratch<Block>(blocks_);
  }

  void compute(Compute& call) override {
    const int32_t* indices = call.in<int32_t>(BlockIndices);
    for (int at = 0; at < depth_; ++at)
      require(indices[at] >= 0 && indices[at] < blocks_, "g_idx names block {} of {}", indices[at], blocks_);
    Block* blocks = call.scratch(blocksOfColumn_);
    float* weight = call.out<float>(0);
    for (int64_t column = 0; column < columns_; ++column) {
      for (int block = 0; block < blocks_; ++block) {
        blocks[block] = {static_cast<float>(call.input(Scales).realAt(column * blocks_ + block)),
                         zeroOf(call, column, block)};
      }
      const uint8_t* codes = call.in<uint8_t>(Codes) + column * columnBytes_;
      for (int at = 0; at < depth_; ++at) {
        const Block& block = blocks[indices[at]];
        *weight++ = (codeAt(codes, at) - block.zero) * block.scale;
      }
    }
  }

 private:
  struct Block {
    float scale;
    float zero;
  };

  int64_t zeroBytes() const { return ceilDiv(blocks_ * bits_, 8); }

  float codeAt(const uint8_t* codes, int64_t index) const {
    const int64_t bit = index * bits_;
    return static_cast<float>((codes[bit >> 3] >> (bit & 7)) & ((1 << bits_) - 1));
  }

  float zeroOf(const Compute& call, int64_t column, int block) const {
    if (packsZeros_) return codeAt(call.in<uint8_t>(Zeros) + column * zeroBytes(), block);
    if (call.hasInput(Zeros)) return static_cast<float>(call.input(Zeros).realAt(column * blocks_ + block));
    return static_cast<float>(1 << (bits_ - 1));
  }

  int64_t depth_;
  int64_t columns_;
  int bits_;
  int64_t blocks_;
  int64_t columnBytes_;
  bool packsZeros_ = false;
  Scratch<Block> blocksOfColumn_;
};

constexpr OperatorEntry kOperators[] = {{"plateau.DequantizeScattered", create<DequantizeScattered>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
