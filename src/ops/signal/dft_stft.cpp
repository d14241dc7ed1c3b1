// Fourier transforms. They compute in float64 whatever their type.
#include <algorithm>

#include "core/element_store.h"
#include "kernels/signal/fourier.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

using kernels::Complex;
using kernels::Fourier;

// A tensor whose last axis holds one part of each number, or two.
struct Samples {
  const Tensor& tensor;
  bool isComplex;

  // Both take `count` numbers that are `step` apart, from number `at`.
  void load(size_t at, size_t step, size_t count, Complex* to) const {
    const size_t parts = isComplex ? 2 : 1;
    if (tensor.type == DataType::Float32)
      return kernels::widenSamples(tensor.as<float>() + at * parts, step * parts, isComplex, count, to);
    for (size_t k = 0; k < count; ++k, at += step)
      to[k] = Complex{tensor.realAt(at * parts), isComplex ? tensor.realAt(2 * at + 1) : 0};
  }

  void store(const Complex* from, Complex factors, size_t at, size_t step, size_t count) const {
    const size_t parts = isComplex ? 2 : 1;
    if (tensor.type == DataType::Float32) {
      return kernels::narrowSamples(from, factors, count, isComplex, step * parts,
                                    tensor.as<float>() + at * parts);
    }
    for (size_t k = 0; k < count; ++k, at += step) {
      const Complex value = from[k] * factors;
      storeReal(tensor, at * parts, value[0]);
      if (isComplex) storeReal(tensor, 2 * at + 1, value[1]);
    }
  }
};

Scratch<Complex> transformScratch(Prepare& call, int64_t length) {
  require(length > 0, "a transform cannot have the length {}", length);
  return call.scratch<Complex>(Fourier::memoryNeeded(Shape{length}.count()));
}

class Dft : public Operator {
 public:
  explicit Dft(Setup& setup)
      : defaultAxis_(setup.opset() >= 20 ? -2 : setup.attributes().integer("axis", 1)),
        isInverse_(setup.attributes().flag("inverse")),
        isOneSided_(setup.attributes().flag("onesided")) {
    setup.arity(1, setup.opset() >= 20 ? 3 : 2);
    setup.requireTypes({0}, kFloatTypes);
    setup.requireTypes({1, 2}, kIndexTypes);
    setup.readsValues({1, 2});
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(0).shape;
    require(shape.rank() >= 2 && (shape.back() == 1 || shape.back() == 2),
            "the shape {} must end in 1 for real numbers or 2 for complex ones", shape);
    axis_ = normalizeAxis(call.hasInput(2) ? call.integer(2) : defaultAxis_, shape.rank());
    require(axis_ < shape.rank() - 1, "its axis cannot be the last");
    require(!isOneSided_ || isInverse_ || shape.back() == 1, "a one-sided transform needs real numbers");
    const int64_t defaultLength = givesReals() ? 2 * (shape[axis_] - 1) : shape[axis_];
    length_ = call.hasInput(1) ? call.integer(1) : defaultLength;
    memory_ = transformScratch(call, length_);
    shape[axis_] = isOneSided_ && !isInverse_ ? length_ / 2 + 1 : length_;
    shape.back() = givesReals() ? 1 : 2;
    call.output(0, shape);
  }

  void compute(Compute& call) override {
    const Shape& shape = call.input(0).shape;
    const Samples in{call.input(0), shape.back() == 2};
    const Samples out{call.output(0), !givesReals()};
    const auto length = static_cast<size_t>(length_);
    const auto inSize = static_cast<size_t>(shape[axis_]);
    const auto outSize = static_cast<size_t>(out.tensor.shape[axis_]);
    const auto inner = static_cast<size_t>(shape.count(axis_ + 1, shape.rank() - 1));
    const size_t given = std::min(inSize, givesReals() ? length / 2 + 1 : length);
    // The inverse is the forward transform between two conjugations.
    const Complex before{1, isInverse_ ? -1.0 : 1.0};
    const Complex after = isInverse_ ? before / static_cast<double>(length) : before;
    const Fourier fourier(length, call.scratch(memory_));
    Complex* signal = fourier.signal();
    for (size_t line = 0, lines = shape.count(0, axis_) * inner; line < lines; ++line) {
      const auto start = [&](size_t size) { return line / inner * size * inner + line % inner; };
      in.load(start(inSize), inner, given, signal);
      for (size_t k = 0; isInverse_ && k < given; ++k) signal[k] *= before;
      std::fill(signal + given, signal + length, Complex{});
      for (size_t k = 1; givesReals() && 2 * k < length; ++k) signal[length - k] = signal[k] * Complex{1, -1};
      const Complex* spectrum = fourier.transform(!in.isComplex && !givesReals());
      out.store(spectrum, after, start(outSize), inner, outSize);
    }
  }

 private:
  bool givesReals() const { return isInverse_ && isOneSided_; }

  int64_t defaultAxis_;
  bool isInverse_;
  bool isOneSided_;
  int axis_ = 0;
  int64_t length_ = 0;
  Scratch<Complex> memory_;
};

class Stft : public Operator {
 public:
  explicit Stft(Setup& setup) : isOneSided_(setup.attributes().flag("onesided", true)) {
    setup.arity(2, 4);
    if (!setup.hasInput(kWindow) && !setup.hasInput(kLength))
      unsupported("it needs a window or a frame_length");
    setup.requireTypes({kSignal, kWindow}, kFloatTypes);
    setup.requireTypes({kStep, kLength}, kIndexTypes);
    setup.readsValues({kStep, kLength});
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(kSignal).shape;
    // PyTorch leaves out the last axis of a real signal.
    isComplex_ = shape.rank() == 3 && shape[2] == 2;
    require(shape.rank() == 2 || isComplex_ || (shape.rank() == 3 && shape[2] == 1),
            "its signal must be [batch, samples, 1 or 2], not {}", shape);
    require(!isOneSided_ || !isComplex_, "a one-sided transform needs real numbers");
    length_ = call.hasInput(kLength) ? call.integer(kLength) : call.input(kWindow).count();
    require(!call.hasInput(kWindow) || call.input(kWindow).count() == length_,
            "its window does not have the frame_length {}", length_);
    step_ = call.integer(kStep);
    require(step_ > 0, "its frame_step cannot be {}", step_);
    require(length_ <= shape[1], "{} samples are fewer than a frame of {}", shape[1], length_);
    memory_ = transformScratch(call, length_);
    call.output(0, {shape[0], (shape[1] - length_) / step_ + 1, isOneSided_ ? length_ / 2 + 1 : length_, 2});
  }

  void compute(Compute& call) override {
    const Samples in{call.input(kSignal), isComplex_};
    const Samples out{call.output(0), true};
    const Tensor* window = call.hasInput(kWindow) ? &call.input(kWindow) : nullptr;
    const Shape& shape = out.tensor.shape;
    const Fourier fourier(length_, call.scratch(memory_));
    for (int64_t frame = 0; frame < shape[0] * shape[1]; ++frame) {
      const int64_t first = frame / shape[1] * in.tensor.shape[1] + frame % shape[1] * step_;
      in.load(first, 1, length_, fourier.signal());
      for (int64_t k = 0; window != nullptr && k < length_; ++k) fourier.signal()[k] *= window->realAt(k);
      out.store(fourier.transform(!isComplex_), Complex{1, 1}, frame * shape[2], 1, shape[2]);
    }
  }

 private:
  enum : uint8_t { kSignal, kStep, kWindow, kLength };

  bool isOneSided_;
  bool isComplex_ = false;
  int64_t length_ = 0;
  int64_t step_ = 0;
  Scratch<Complex> memory_;
};

constexpr OperatorEntry kOperators[] = {
    {"DFT", create<Dft>},
    {"STFT", create<Stft>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
