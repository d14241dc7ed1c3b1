// Normalisation over the last axes, alone or with the sums that transformers put before it.
#include <algorithm>

#include "kernels/movement/copy.h"
#include "kernels/normalization/normalization.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

// An input that broadcasts to the normalised tensor, as whole rows. It is expanded only if it must be.
class RowInput {
 public:
  void prepare(Prepare& call, int input, const Shape& shape, int axis) {
    input_ = input;
    if (!call.hasInput(input)) return;
    const Tensor& tensor = call.input(input);
    const Strides strides = tensor.broadcastStrides(shape);
    int first = 0;
    while (first < axis && strides[first] == 0) ++first;
    rows_ = static_cast<int>(shape.count(first, axis));
    expanded_ = {tensor.type, shape.slice(first, shape.rank()), strides.slice(first, shape.rank())};
    const int64_t count = expanded_.count();
    mustExpand_ = count != tensor.count();
    if (mustExpand_) scratch_ = call.scratch<std::byte>(count * elementSize(tensor.type));
  }

  kernels::RepeatedRows rows(const Compute& call) {
    if (!call.hasInput(input_)) return {};
    expanded_.data = call.input(input_).data;
    if (!mustExpand_) return {expanded_.data, rows_};
    kernels::copy(expanded_, Tensor::contiguous(expanded_.type, expanded_.shape, call.scratch(scratch_)));
    return {call.scratch(scratch_), rows_};
  }

 private:
  int input_ = 0;
  int rows_ = 0;
  bool mustExpand_ = false;
  Tensor expanded_;
  Scratch<std::byte> scratch_;
};

// Where one operator has each input and output.
struct Signature {
  static constexpr int kNone = 31;

  int leastInputs = 2;
  int mostInputs = 2;
  int scale = 1;
  int shift = kNone;
  int skip = kNone;
  int bias = kNone;
  int outputs = 1;
  int mean = kNone;
  int inverseDeviation = kNone;
  int sum = kNone;
  float epsilon = 1e-5F;
  bool isCentered = false;
  // The scale and the shift may broadcast the input in turn, as the Mul and Add that they replace could.
  bool broadcastsInput = false;
};

constexpr Signature kLayerNorm{
    .mostInputs = 3, .shift = 2, .outputs = 3, .mean = 1, .inverseDeviation = 2, .isCentered = true};
constexpr Signature kRmsNorm;
constexpr Signature kSimplified{.outputs = 2, .inverseDeviation = 1};
constexpr Signature kSkip{.leastInputs = 3,
                          .mostInputs = 5,
                          .scale = 2,
                          .shift = 3,
                          .skip = 1,
                          .bias = 4,
                          .outputs = 4,
                          .mean = 1,
                          .inverseDeviation = 2,
                          .sum = 3,
                          .epsilon = 1e-12F,
                          .isCentered = true};
constexpr Signature kSkipSimplified{.leastInputs = 3,
                                    .mostInputs = 4,
                                    .scale = 2,
                                    .skip = 1,
                                    .bias = 3,
                                    .outputs = 4,
                                    .mean = 1,
                                    .inverseDeviation = 2,
                                    .sum = 3,
                                    .epsilon = 1e-12F};
constexpr Signature kFusedLayerNorm{
    .leastInputs = 1, .mostInputs = 3, .shift = 2, .isCentered = true, .broadcastsInput = true};
constexpr Signature kFusedRmsNorm{.leastInputs = 1, .mostInputs = 3, .shift = 2, .broadcastsInput = true};

class LayerNorm : public Operator {
 public:
  LayerNorm(Setup& setup, const Signature* signature)
      : signature_(*signature), axis_(setup.attributes().integer("axis", -1)) {
    setup.arity(signature_.leastInputs, signature_.mostInputs, 1, signature_.outputs);
    // stash_type is the precision of the statistics, which is always float32 or better here. It is also the
    // type of the outputs that hold them.
    const int64_t stashType = setup.attributes().integer("stash_type", 1);
    if (stashType != static_cast<int>(DataType::Float32) && setup.outputCount() > 1)
      unsupported("the mean and the deviation can only be given as float32");
    setup.requireTypes(InputSet::all(), kFloatTypes);
    constexpr TypeSet kKernelTypes{DataType::Float32, DataType::Float64};
    if (signature == &kRmsNorm || signature == &kSimplified) {
      // These two may have a scale of another type, which is then the result's.
      if (setup.computeIn({0}, kKernelTypes) != setup.computeIn({1}, kKernelTypes)) {
        unsupported("a scale of {} for an input of {} is not supported", setup.inputType(1),
                    setup.inputType(0));
      }
      setup.outputType(0, setup.inputType(1));
    } else {
      // Before ONNX adopted it, onnxruntime's LayerNormalization allowed a scale of another type.
      if (signature == &kLayerNorm && setup.opset() < 17 && setup.inputType(1) != setup.inputType(0))
        unsupported("a scale of {} for an input of {} is not supported", setup.inputType(1),
                    setup.inputType(0));
      setup.computeIn(InputSet::all(), kKernelTypes);
    }
    setup.outputType(signature_.mean, DataType::Float32);
    setup.outputType(signature_.inverseDeviation, DataType::Float32);
    norm_.epsilon = setup.attributes().real("epsilon", signature_.epsilon);
    norm_.isCentered = signature_.isCentered;
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(0).shape;
    const int axes = shape.rank() - normalizeAxis(axis_, shape.rank());
    for (int input = 1; signature_.broadcastsInput && input < call.inputCount(); ++input) {
      if (call.hasInput(input)) shape = broadcastShapes(shape, call.input(input).shape);
    }
    const int axis = shape.rank() - axes;
    call.output(0, shape);
    call.allowInPlace(0, {0});
    norm_.rows = static_cast<int>(shape.count(0, axis));
    norm_.width = static_cast<int>(shape.count(axis, shape.rank()));
    scale_.prepare(call, signature_.scale, shape, axis);
    shift_.prepare(call, signature_.shift, shape, axis);
    skip_.prepare(call, signature_.skip, shape, axis);
    bias_.prepare(call, signature_.bias, shape, axis);

    if (call.wants(signature_.sum)) call.output(signature_.sum, shape);
    std::fill(shape.begin() + axis, shape.end(), 1);
    for (const int output : {signature_.mean, signature_.inverseDeviation}) {
      if (call.wants(output)) call.output(output, shape);
    }
  }

  bool reach(Cut& cut) override {
    const int rank = cut.input(0).rank();
    return cut.axisFromEnd() < normalizeAxis(axis_, rank) - rank && cut.broadcasts(InputSet::all());
  }

  void compute(Compute& call) override {
    const Tensor& x = call.input(0);
    const Tensor& y = call.output(0);
    norm_.from = x.data;
    norm_.to = y.data;
    // Repeating elements along any axis changes neither the mean nor the variance.
    if (signature_.broadcastsInput && x.count() != y.count()) {
      kernels::copy({x.type, y.shape, x.broadcastStrides(y.shape), x.data}, y);
      norm_.from = y.data;
    }
    norm_.scale = scale_.rows(call);
    norm_.shift = shift_.rows(call);
    norm_.skip = skip_.rows(call);
    norm_.bias = bias_.rows(call);
    norm_.sums = call.out<std::byte>(signature_.sum);
    norm_.means = call.out<float>(signature_.mean);
    norm_.inverseDeviations = call.out<float>(signature_.inverseDeviation);
    x.type == DataType::Float32 ? kernels::layerNorm<float>(norm_) : kernels::layerNorm<double>(norm_);
  }

 private:
  const Signature& signature_;
  int64_t axis_;
  kernels::LayerNorm norm_;
  RowInput scale_;
  RowInput shift_;
  RowInput skip_;
  RowInput bias_;
};

constexpr OperatorEntry kOperators[] = {
    {"LayerNormalization", create<LayerNorm, &kLayerNorm>},
    {"RMSNormalization", create<LayerNorm, &kRmsNorm>},
    {"SimplifiedLayerNormalization", create<LayerNorm, &kSimplified>},
    {"com.microsoft.SimplifiedLayerNormalization", create<LayerNorm, &kSimplified>},
    {"com.microsoft.SkipLayerNormalization", create<LayerNorm, &kSkip>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", create<LayerNorm, &kSkipSimplified>},
    {"plateau.LayerNorm", create<LayerNorm, &kFusedLayerNorm>},
    {"plateau.RmsNorm", create<LayerNorm, &kFusedRmsNorm>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
