#pragma once

#include <cstdint>

namespace plateau::kernels {

enum class Cell : uint8_t { Rnn, Gru, Lstm };

constexpr int gateCount(Cell cell) { return cell == Cell::Rnn ? 1 : cell == Cell::Gru ? 3 : 4; }

struct GateFunction {
  enum class Kind : uint8_t {
    Sigmoid,
    Tanh,
    Relu,
    Softsign,
    Softplus,
    LeakyRelu,
    ThresholdedRelu,
    Elu,
    HardSigmoid,
    Affine,
    ScaledTanh
  };

  Kind kind = Kind::Sigmoid;
  float alpha = 0;
  float beta = 0;
};

// One direction's W or R with its bias, in whatever form it is packed.
class GateWeights {
 public:
  // Writes the gates from `firstGate` up to `endGate` of each row of `gates`, which has room for all of
  // them. Only a GRU asks for fewer than all. `inputs` is dense.
  virtual void multiply(const float* inputs, int rows, int firstGate, int endGate, float* gates) const = 0;

 protected:
  ~GateWeights() = default;
};

// Vectors of `width` floats, one for each step and sample.
struct StateView {
  float* data = nullptr;
  int sampleStride = 0;
  int stepStride = 0;
};

// One direction of a recurrent layer.
struct Recurrence {
  Cell cell = Cell::Rnn;
  int steps = 0;
  int samples = 0;
  int depth = 0;
  int width = 0;
  bool isReversed = false;
  GateFunction functions[3];
  // If positive, it bounds what goes into each gate's function.
  float clip = 0;
  bool couplesInputAndForget = false;
  bool resetsAfterProduct = false;

  const float* inputs = nullptr;  // [steps, samples, depth]
  const GateWeights* inputWeights = nullptr;
  const GateWeights* recurrentWeights = nullptr;
  // Any of these may be null.
  const float* peepholes = nullptr;
  const int32_t* lengths = nullptr;
  StateView initialHidden;
  StateView initialCell;
  StateView outputs;
  StateView finalHidden;
  StateView finalCell;
};

// The most rows that go through the input weights at once.
int64_t recurrenceInputRows(const Recurrence& recurrence);
// In floats.
int64_t recurrenceScratchCount(const Recurrence& recurrence);
void recur(const Recurrence& recurrence, float* scratch);

}  // namespace plateau::kernels
