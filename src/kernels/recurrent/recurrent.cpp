#include "kernels/recurrent/recurrent.h"

#include <algorithm>
#include <cmath>

#include "kernels/elementwise/activation.h"
#include "kernels/normalization/normalization.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;

// The inputs of about this many rows are multiplied at once, so that scratch does not grow with the length.
constexpr int kInputRows = 96;

float applyRare(const GateFunction& function, float x) {
  using enum GateFunction::Kind;
  const float alpha = function.alpha;
  switch (function.kind) {
    case Softsign:
      return x / (1 + std::fabs(x));
    case Softplus:
      return std::max(x, 0.0F) + std::log1p(std::exp(-std::fabs(x)));
    case LeakyRelu:
      return x < 0 ? alpha * x : x;
    case ThresholdedRelu:
      return x > alpha ? x : 0;
    case Elu:
      return x < 0 ? alpha * std::expm1(x) : x;
    case ScaledTanh:
      return alpha * std::tanh(function.beta * x);
    default:
      return alpha * x + function.beta;
  }
}

[[gnu::noinline]] void apply(const GateFunction& function, const float* from, float* to, int count) {
  using enum GateFunction::Kind;
  switch (function.kind) {
    case Sigmoid:
      return activate({Activation::Kind::Sigmoid}, from, to, count);
    case Tanh:
      return activate({Activation::Kind::Tanh}, from, to, count);
    case Relu:
      return activate({Activation::Kind::Relu}, from, to, count);
    case HardSigmoid:
      return activate({Activation::Kind::HardSigmoid, function.alpha, function.beta}, from, to, count);
    default:
      for (int i = 0; i < count; ++i) to[i] = applyRare(function, from[i]);
  }
}

[[gnu::noinline]] void multiply(const float* a, const float* b, float* to, int count) {
  PLATEAU_VECTOR_LOOP
  for (int i = 0; i < count; ++i) to[i] = a[i] * b[i];
}

[[gnu::noinline]] void addProduct(const float* a, const float* b, float* to, int count) {
  PLATEAU_VECTOR_LOOP
  for (int i = 0; i < count; ++i) to[i] += a[i] * b[i];
}

[[gnu::noinline]] void complement(const float* from, float* to, int count) {
  simd::transform(from, to, count, [](F32x4 x) { return 1.0F - x; });
}

// Null stands for zeros.
[[gnu::noinline]] void copyVector(const float* from, float* to, int count) {
  if (from == nullptr) return static_cast<void>(std::fill_n(to, count, 0.0F));
  simd::transform(from, to, count, [](F32x4 x) { return x; });
}

float* vectorOf(const StateView& view, int sample, int step = 0) {
  return view.data == nullptr ? nullptr : view.data + sample * view.sampleStride + step * view.stepStride;
}

class Layer {
 public:
  Layer(const Recurrence& layer, float* scratch)
      : layer_(layer),
        width_(layer.width),
        rowWidth_(gateCount(layer.cell) * width_),
        hidden_(scratch),
        memory_(hidden_ + layer.samples * width_),
        recurrent_(memory_ + layer.samples * width_),
        projected_(recurrent_ + layer.samples * rowWidth_) {}

  void run() {
    const int samples = layer_.samples;
    for (int sample = 0; sample < samples; ++sample) {
      copyVector(vectorOf(layer_.initialHidden, sample), hidden_ + sample * width_, width_);
      copyVector(vectorOf(layer_.initialCell, sample), memory_ + sample * width_, width_);
    }
    for (int done = 0, steps = 0; done < layer_.steps; done += steps) {
      steps = std::min(std::max(kInputRows / samples, 1), layer_.steps - done);
      const int first = layer_.isReversed ? layer_.steps - done - steps : done;
      layer_.inputWeights->multiply(layer_.inputs + first * samples * layer_.depth, steps * samples, 0,
                                    gateCount(layer_.cell), projected_);
      for (int i = 0; i < steps; ++i) {
        const int offset = layer_.isReversed ? steps - 1 - i : i;
        advance(first + offset, projected_ + offset * samples * rowWidth_);
      }
    }
    for (int sample = 0; sample < samples; ++sample) {
      emit(hidden_, sample, 0, vectorOf(layer_.finalHidden, sample));
      emit(memory_, sample, 0, vectorOf(layer_.finalCell, sample));
    }
  }

 private:
  bool isActive(int sample, int step) const {
    return layer_.lengths == nullptr || step < layer_.lengths[sample];
  }

  // A sample whose sequence is too short for this step gives zeros.
  void emit(const float* states, int sample, int step, float* to) const {
    if (to != nullptr) copyVector(isActive(sample, step) ? states + sample * width_ : nullptr, to, width_);
  }

  [[gnu::noinline]] void open(int function, float* gate, int count) const {
    if (layer_.clip > 0) activate({Activation::Kind::Clip, -layer_.clip, layer_.clip}, gate, gate, count);
    apply(layer_.functions[function], gate, gate, count);
  }

  // `gates` has the step's products with the input weights, and is overwritten.
  void advance(int step, float* gates) {
    const int samples = layer_.samples;
    const bool isGru = layer_.cell == Cell::Gru;
    const bool resetsFirst = isGru && !layer_.resetsAfterProduct;
    layer_.recurrentWeights->multiply(hidden_, samples, 0, resetsFirst ? 2 : gateCount(layer_.cell),
                                      recurrent_);
    for (int sample = 0; sample < samples; ++sample) {
      float* row = gates + sample * rowWidth_;
      addRows(row, recurrent_ + sample * rowWidth_, row, isGru ? 2 * width_ : rowWidth_);
      if (isGru) open(0, row, 2 * width_);
      if (resetsFirst) multiply(row + width_, hidden_ + sample * width_, memory_ + sample * width_, width_);
    }
    if (resetsFirst) layer_.recurrentWeights->multiply(memory_, samples, 2, 3, recurrent_);

    for (int sample = 0; sample < samples; ++sample) {
      float* row = gates + sample * rowWidth_;
      float* hidden = hidden_ + sample * width_;
      if (isActive(sample, step)) {
        if (layer_.cell == Cell::Lstm) {
          finishLstm(row, hidden, memory_ + sample * width_);
        } else if (isGru) {
          finishGru(row, recurrent_ + sample * rowWidth_ + 2 * width_, hidden);
        } else {
          open(0, row, width_);
          copyVector(row, hidden, width_);
        }
      }
      emit(hidden_, sample, step, vectorOf(layer_.outputs, sample, step));
    }
  }

  void finishGru(float* gates, float* recurrent, float* hidden) const {
    float* update = gates;
    const float* reset = update + width_;
    float* candidate = gates + 2 * width_;
    if (layer_.resetsAfterProduct) multiply(recurrent, reset, recurrent, width_);
    addRows(candidate, recurrent, candidate, width_);
    open(1, candidate, width_);
    multiply(hidden, update, hidden, width_);
    complement(update, update, width_);
    addProduct(update, candidate, hidden, width_);
  }

  void finishLstm(float* gates, float* hidden, float* memory) const {
    float* input = gates;
    float* output = input + width_;
    float* forget = output + width_;
    float* candidate = forget + width_;
    // The peepholes are in the order of the gates.
    const auto openPeeping = [&](float* gate) {
      if (layer_.peepholes != nullptr) addProduct(layer_.peepholes + (gate - gates), memory, gate, width_);
      open(0, gate, width_);
    };
    openPeeping(input);
    layer_.couplesInputAndForget ? complement(input, forget, width_) : openPeeping(forget);
    open(1, candidate, width_);
    multiply(memory, forget, memory, width_);
    addProduct(input, candidate, memory, width_);
    openPeeping(output);
    apply(layer_.functions[2], memory, hidden, width_);
    multiply(hidden, output, hidden, width_);
  }

  const Recurrence& layer_;
  int width_;
  int rowWidth_;
  float* hidden_;
  // An LSTM's cell, or a GRU's hidden state after its reset.
  float* memory_;
  float* recurrent_;
  float* projected_;
};

}  // namespace

int64_t recurrenceInputRows(const Recurrence& recurrence) {
  return std::min<int64_t>(int64_t{recurrence.steps} * recurrence.samples,
                           std::max(kInputRows, recurrence.samples));
}

int64_t recurrenceScratchCount(const Recurrence& recurrence) {
  const int64_t rows = recurrence.samples + recurrenceInputRows(recurrence);
  return (int64_t{2} * recurrence.samples + rows * gateCount(recurrence.cell)) * recurrence.width;
}

void recur(const Recurrence& recurrence, float* scratch) { Layer(recurrence, scratch).run(); }

}  // namespace plateau::kernels
