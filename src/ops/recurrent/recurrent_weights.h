#pragma once

#include "kernels/recurrent/recurrent.h"
#include "ops/framework/operator.h"

namespace plateau {

// The inputs of RNN, GRU, LSTM and DynamicQuantizeLSTM, and the two that lowering adds.
struct RecurrentInput {
  enum : uint8_t {
    X,
    W,
    R,
    Bias,
    Lengths,
    InitialHidden,
    InitialCell,
    Peepholes,
    WScale,
    WZero,
    RScale,
    RZero,
    PackedW,
    PackedR
  };
};

// W or R, packed: float32, or 8-bit for products with inputs that are quantised as they come.
class PackedGates final : public kernels::GateWeights {
 public:
  PackedGates(int input, kernels::Cell cell) : input_(input), cell_(cell) {}

  // Checks the shapes. A product has at most `rows` rows of `depth`.
  void prepare(Prepare& call, int directions, int width, int depth, int64_t rows);
  void select(const Compute& call, int direction);
  void multiply(const float* inputs, int rows, int firstGate, int endGate, float* gates) const override;

 private:
  int columns() const { return kernels::gateCount(cell_) * width_; }
  int scaleInput() const {
    return input_ == RecurrentInput::W ? RecurrentInput::WScale : RecurrentInput::RScale;
  }
  void selectQuantized(const Compute& call, int direction);
  void multiplyQuantized(const float* inputs, int rows, float* gates) const;

  int input_;
  kernels::Cell cell_;
  int width_ = 0;
  int depth_ = 0;
  const Compute* call_ = nullptr;
  const std::byte* packed_ = nullptr;
  const float* bias_ = nullptr;

  bool isQuantized_ = false;
  // For 8-bit weights, the inputs of W are quantised with one scale for the whole sequence, and those of R
  // with a new one at each step.
  float sharedScale_ = 0;
  int sharedZero_ = 0;
  Scratch<int32_t> zeros_;
  Scratch<float> scales_;
  Scratch<float> paddedBias_;
  Scratch<float> rowScales_;
  Scratch<uint8_t> codes_;
  Scratch<std::byte> productScratch_;
};

}  // namespace plateau
