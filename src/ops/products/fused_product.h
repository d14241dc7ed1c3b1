#pragma once

#include "kernels/products/weight_format.h"
#include "ops/framework/operator.h"

// What plateau.Product and plateau.Conv share. Both compute
//   activation(X * W + bias + residual) * scale + shift
// or, with the attribute late_residual, add the residual last of all.
namespace plateau::fused {

enum Input : uint8_t {
  kData,
  kWeights,
  kBias,      // One for each output channel.
  kResidual,  // Of any shape that broadcasts with the product.
  kScale,     // One for each output channel, as is the shift. Never with an early residual.
  kShift,
  kWeightScale,  // One for each output channel. Packing multiplies the weights by it and removes it.
  kPacked,       // The weights, packed. Only the shape of kWeights is then read.
  kInputCount,
};

inline constexpr std::string_view kProduct = "plateau.Product";
inline constexpr std::string_view kConv = "plateau.Conv";
inline constexpr std::string_view kPack = "plateau.PackPanels";
inline constexpr std::string_view kPackChannels = "plateau.PackChannels";

// Types that products have kernels for. Only float32 has an epilogue.
inline constexpr TypeSet kKernelTypes{DataType::Float32, DataType::Float64, DataType::Int32, DataType::Int64,
                                      DataType::UInt64};

class FusedOperator : public Operator {
 public:
  void infer(Inference& call) override;

 protected:
  explicit FusedOperator(Setup& setup);

  // The format of kPacked, which must be present.
  const kernels::WeightFormat& packedFormat() const { return *packedFormat_; }

  // Declares the output, given the product's own shape and the order of its axes in memory.
  void prepareResult(Prepare& call, const Shape& shape, const Shape& order, int64_t channels);

  // The residual's share of Operator::reach. False if it broadcasts the product along the axis that is cut.
  static bool reachResidual(Cut& cut, const Shape& product);

  // Compute writes the product to `product` through `epilogue`, and then calls finishResult.
  struct Target {
    float* product;
    kernels::Epilogue epilogue;
  };
  Target beginResult(Compute& call) const;
  void finishResult(Compute& call) const;

 private:
  enum class Residual : uint8_t {
    None,
    Alike,    // Laid out as the product.
    Spread,   // Has to be copied to that layout.
    Widening  // Broadcasts the product itself to a larger shape.
  };

  const kernels::WeightFormat* packedFormat_ = nullptr;
  kernels::Activation activation_;
  bool isLate_;
  bool mayWiden_;
  Residual residual_ = Residual::None;
  Tensor product_;
  Scratch<float> productScratch_;
  Scratch<float> residualScratch_;
};

}  // namespace plateau::fused
