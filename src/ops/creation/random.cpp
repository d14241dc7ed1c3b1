// Operators that draw random numbers.
#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/creation/random_source.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class Drawing : public Operator {
 protected:
  explicit Drawing(Setup& setup) {
    setup.neverFold();
    if (setup.attributes().has("seed")) {
      source_ = RandomSource(std::bit_cast<uint32_t>(setup.attributes().real("seed", 0)));
    }
  }

  RandomSource source_;
};

enum class Distribution : uint8_t { Uniform, Normal };

class Random : public Drawing {
 public:
  Random(Setup& setup, Distribution distribution) : Drawing(setup), distribution_(distribution) {
    const Attributes& attributes = setup.attributes();
    const bool isLike = setup.op().ends_with("Like");
    setup.arity(isLike ? 1 : 0, isLike ? 1 : 0);
    setup.readsShapeOnly({0});
    require(isLike || attributes.has("shape"), "the attribute 'shape' is missing");
    shape_ = Shape(attributes.integers("shape"));
    setup.outputType(
        0, typeAttribute(setup, "dtype", isLike ? setup.inputType(0) : DataType::Float32, kFloatTypes));
    const bool isNormal = distribution == Distribution::Normal;
    offset_ = attributes.real(isNormal ? "mean" : "low", 0);
    scale_ = isNormal ? attributes.real("scale", 1) : attributes.real("high", 1) - offset_;
  }

  void prepare(Prepare& call) override { call.output(0, call.hasInput(0) ? call.input(0).shape : shape_); }

  void compute(Compute& call) override {
    const Tensor& out = call.output(0);
    for (size_t i = 0, count = out.count(); i < count; ++i) {
      if (distribution_ == Distribution::Normal) {
        storeReal(out, i, offset_ + scale_ * source_.normal());
        continue;
      }
      storeReal(out, i, offset_ + scale_ * source_.uniform());
      // Rounding can reach `high`, which is outside the range.
      if (scale_ > 0 && out.realAt(i) >= offset_ + scale_) storeReal(out, i, offset_);
    }
  }

 private:
  Distribution distribution_;
  Shape shape_;
  double offset_;
  double scale_;
};

class Bernoulli : public Drawing {
 public:
  explicit Bernoulli(Setup& setup) : Drawing(setup) {
    setup.arity(1, 1);
    setup.requireTypes({0}, kFloatTypes);
    setup.outputType(
        0, typeAttribute(setup, "dtype", setup.inputType(0), kNumberTypes | TypeSet{DataType::Bool}));
  }

  void prepare(Prepare& call) override { call.output(0, call.input(0).shape); }

  void compute(Compute& call) override {
    const Tensor& chances = call.input(0);
    for (size_t i = 0, count = chances.count(); i < count; ++i) {
      storeReal(call.output(0), i, source_.uniform() < chances.realAt(i) ? 1 : 0);
    }
  }
};

class Multinomial : public Drawing {
 public:
  explicit Multinomial(Setup& setup)
      : Drawing(setup), samples_(setup.attributes().integer("sample_size", 1)) {
    setup.arity(1, 1);
    setup.requireTypes({0}, kFloatTypes);
    setup.outputType(0, typeAttribute(setup, "dtype", DataType::Int32, kIndexTypes));
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    require(shape.rank() == 2 && shape[1] > 0, "its input must be [batch, classes], not {}", shape);
    call.output(0, {shape[0], samples_});
    totals_ = call.scratch<double>(shape[1]);
  }

  void compute(Compute& call) override {
    const Tensor& logits = call.input(0);
    const auto classes = static_cast<size_t>(logits.shape[1]);
    double* totals = call.scratch(totals_);
    for (int64_t row = 0; row < logits.shape[0]; ++row) {
      for (size_t i = 0; i < classes; ++i) totals[i] = logits.realAt(row * classes + i);
      const double largest = *std::max_element(totals, totals + classes);
      double total = 0;
      for (size_t i = 0; i < classes; ++i) totals[i] = total += std::exp(totals[i] - largest);
      require(total > 0, "row {} gives no probabilities", row);
      for (int64_t sample = 0; sample < samples_; ++sample) {
        const double* drawn = std::upper_bound(totals, totals + classes - 1, source_.uniform() * total);
        storeReal(call.output(0), row * samples_ + sample, static_cast<double>(drawn - totals));
      }
    }
  }

 private:
  int64_t samples_;
  Scratch<double> totals_;
};

constexpr OperatorEntry kOperators[] = {
    {"Bernoulli", create<Bernoulli>},
    {"Multinomial", create<Multinomial>},
    {"RandomNormal", create<Random, Distribution::Normal>},
    {"RandomNormalLike", create<Random, Distribution::Normal>},
    {"RandomUniform", create<Random, Distribution::Uniform>},
    {"RandomUniformLike", create<Random, Distribution::Uniform>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
