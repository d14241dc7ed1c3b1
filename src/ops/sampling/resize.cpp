// Resize and its forerunner Upsample. The output keeps the input's order in memory.
#include "kernels/sampling/resize.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/element_store.h"
#include "kernels/threads/thread_pool.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"
#include "ops/sampling/resize_sampling.h"

namespace plateau {
namespace {

class Resize : public Operator {
 public:
  Resize(Setup& setup, bool isUpsample)
      : isOldForm_(isUpsample || setup.opset() < 11),
        sampling_(setup.attributes(), isOldForm_),
        policy_(static_cast<Policy>(
            setup.attributes().choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}))),
        axes_(setup.attributes().integers("axes")),
        fill_(setup.attributes().real("extrapolation_value", 0)) {
    if (isUpsample && setup.opset() < 9) {
      setup.arity(1, 1);
      const std::span<const float> scales = setup.attributes().reals("scales");
      fixedScales_.assign(scales.begin(), scales.end());
    } else {
      setup.arity(isOldForm_ ? 2 : 1, isOldForm_ ? 2 : 4);
    }
    setup.requireTypes({1, 2}, kFloatTypes);
    setup.requireTypes({3}, kIndexTypes);
    setup.readsValues(isOldForm_ || sampling_.crops() ? InputSet::from(1) : InputSet::from(2));
    setup.acceptsStrides({0});
    if (!sampling_.isNearest() && kIntegerTypes.contains(setup.inputType(0))) {
      setup.neverFold();  // passes/expand/integer_resize.cpp replaces it.
    } else if (!sampling_.isNearest()) {
      if (!kFloatTypes.contains(setup.inputType(0)))
        unsupported("{} inputs cannot be blended", setup.inputType(0));
      setup.computeIn({0}, {DataType::Float32, DataType::Float64});
    }
    if (sampling_.crops() && setup.inputType(0) == DataType::String)
      unsupported("strings cannot be cropped, as they have no extrapolation value");
  }

  void prepare(Prepare& call) override {
    const PartRows* part = call.part();
    const Shape inputShape = part != nullptr ? part->wholeInput : call.input(0).shape;
    if (inputShape.rank() == 0) unsupported("it cannot resize a scalar");
    order_ = call.input(0).memoryOrder();
    const Tensor& input = call.requireOrder(0, order_);
    Shape shape = mapAxes(call, inputShape);
    if (part != nullptr) {
      shape = part->outputShape();
      mappings_[part->axis].firstOutput = static_cast<int>(part->begin);
      mappings_[part->axis].firstInput = static_cast<int>(part->inputBegin);
    }
    for (int axis = 0; axis < shape.rank(); ++axis) {
      mappings_[axis].outputs = static_cast<int>(shape[axis]);
      mappings_[axis].inputs = static_cast<int>(input.shape[axis]);
    }
    call.output(0, shape, order_);
    if (shape.count() == 0) return;

    const int rank = shape.rank();
    // An image's last axis keeps its size for some inputs only. Taking it as a run makes a row a whole plane,
    // so that is done only for a short one, and every size counts the room for it.
    const int64_t innermost = inMemory(rank - 1).inputs;
    const bool isChannels = order_.back() < std::min(2, rank - 1);
    hasInnerRun_ = rank > 1 && sampling_.keeps(inMemory(rank - 1)) &&
                   (isChannels || innermost <= kLongestRun || sampling_.isNearest());
    int64_t taps = 0;
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t each = sampling_.tapsPerOutput(mappings_[axis]);
      taps = checkedAdd(taps, checkedMultiply(each, shape[axis]));
    }
    taps_ = call.scratch<kernels::ResizeTap>(taps);
    if (sampling_.isNearest()) return;
    const int64_t run = isChannels ? innermost : std::min(innermost, kLongestRun);
    const int64_t row = std::max(innermost, rank > 1 ? run * inMemory(rank - 2).inputs : 0);
    rows_ = call.scratch<std::byte>(row * elementSize(input.type) * kernels::threadCount());
  }

  bool reach(Cut& cut) override {
    mapAxes(cut, cut.input(0).shape);
    const AxisMapping& mapping = mappings_[cut.axis];
    if (sampling_.crops() || mapping.outputSize == 0) return false;
    cut.reaches[0] = sampling_.reachOf(mapping);
    cut.reaches[0].axis = cut.axis;
    cut.mayShift = !sampling_.keeps(mapping);
    return true;
  }

  void compute(Compute& call) override {
    const Tensor& input = call.input(0);
    kernels::Resize resize{.rank = input.rank(), .inner = 1};
    if (hasInnerRun_) resize.inner = inMemory(--resize.rank).inputs;
    kernels::ResizeTap* taps = call.scratch(taps_);
    for (int axis = 0; axis < resize.rank; ++axis) {
      const AxisMapping& mapping = inMemory(axis);
      const auto count = static_cast<int>(sampling_.tapsPerOutput(mapping));
      resize.axes[axis] = {mapping.inputs, mapping.outputs, count, taps};
      sampling_.writeTaps(mapping, taps);
      taps += static_cast<size_t>(count) * mapping.outputs;
    }
    if (sampling_.isNearest()) {
      uint64_t fill = 0;
      if (sampling_.crops()) storeReal(Tensor::contiguous(input.type, {}, &fill), 0, fill_);
      kernels::resizeNearest(resize, elementSize(input.type), input.data, &fill, call.output(0).data);
    } else if (input.type == DataType::Float32) {
      blend<float>(call, resize);
    } else {
      blend<double>(call, resize);
    }
  }

 private:
  enum class Policy : uint8_t { Stretch, NotLarger, NotSmaller };

  static constexpr int64_t kLongestRun = 64;

  const AxisMapping& inMemory(int position) const { return mappings_[order_[position]]; }

  template <typename T>
  void blend(const Compute& call, const kernels::Resize& resize) const {
    T* output = call.out<T>(0);
    kernels::resizeBlended<T>(resize, call.in<T>(0), fill_, reinterpret_cast<T*>(call.scratch(rows_)),
                              output);
  }

  static void setOutputSize(AxisMapping& mapping, double size) {
    require(size >= 0, "an output size is negative");
    if (size > limits::kElements) fail(ErrorCode::Limit, "an output size of {} is above the limit", size);
    mapping.outputSize = static_cast<int>(size);
    require(mapping.inputSize > 0 || mapping.outputSize == 0, "an empty axis cannot grow");
  }

  Shape mapAxes(const Call& call, Shape shape) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const auto size = static_cast<int>(shape[axis]);
      mappings_[axis] = {.inputSize = size, .outputSize = size, .length = static_cast<float>(size)};
    }
    const Shape axes = distinctAxes(Integers(axes_), shape.rank());

    const auto isGiven = [&](int input) { return call.hasInput(input) && call.input(input).count() > 0; };
    const int scalesInput = isOldForm_ ? 1 : 2;
    require((isGiven(scalesInput) || !fixedScales_.empty()) != isGiven(3),
            "it needs either scales or sizes, and not both");
    if (isGiven(3)) {
      mapBySizes(axes, call.integers(3));
    } else if (fixedScales_.empty()) {
      mapByScales(axes, call.input(scalesInput));
    } else {
      mapByScales(axes,
                  Tensor::contiguous(DataType::Float32, {std::ssize(fixedScales_)}, fixedScales_.data()));
    }

    if (sampling_.crops() && isGiven(1)) {
      const Tensor& roi = call.input(1);
      require(roi.count() == 2 * axes.rank(), "roi has {} values for {} axes", roi.count(), axes.rank());
      for (int i = 0; i < axes.rank(); ++i) {
        mappings_[axes[i]].start = static_cast<float>(roi.realAt(i));
        mappings_[axes[i]].end = static_cast<float>(roi.realAt(axes.rank() + i));
      }
    }
    for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = mappings_[axis].outputSize;
    return shape;
  }

  void mapByScales(const Shape& axes, const Tensor& scales) {
    require(scales.count() == axes.rank(), "there are {} scales for {} axes", scales.count(), axes.rank());
    for (int i = 0; i < axes.rank(); ++i) {
      AxisMapping& mapping = mappings_[axes[i]];
      mapping.scale = static_cast<float>(scales.realAt(i));
      require(mapping.scale > 0 && std::isfinite(mapping.scale), "a scale of {} is not positive and finite",
              mapping.scale);
      if (mapping.scale == 1) continue;
      mapping.length *= mapping.scale;
      setOutputSize(mapping, std::floor(mapping.length));
    }
  }

  void mapBySizes(const Shape& axes, const Shape& sizes) {
    require(sizes.rank() == axes.rank(), "there are {} sizes for {} axes", sizes.rank(), axes.rank());
    float common = policy_ == Policy::NotLarger ? INFINITY : 0;
    for (int i = 0; i < axes.rank(); ++i) {
      AxisMapping& mapping = mappings_[axes[i]];
      setOutputSize(mapping, static_cast<double>(sizes[i]));
      mapping.length = static_cast<float>(sizes[i]);
      if (mapping.inputSize > 0) mapping.scale = mapping.length / static_cast<float>(mapping.inputSize);
      common =
          policy_ == Policy::NotLarger ? std::min(common, mapping.scale) : std::max(common, mapping.scale);
    }
    if (policy_ == Policy::Stretch) return;
    for (const int64_t axis : axes) {
      AxisMapping& mapping = mappings_[axis];
      mapping.scale = common;
      mapping.length = common * static_cast<float>(mapping.inputSize);
      setOutputSize(mapping, std::round(mapping.length));
    }
  }

  bool isOldForm_;
  Sampling sampling_;
  Policy policy_;
  Shape axes_;
  float fill_;
  std::vector<float> fixedScales_;

  AxisMapping mappings_[limits::kRank];
  Shape order_;
  bool hasInnerRun_ = false;
  Scratch<kernels::ResizeTap> taps_;
  Scratch<std::byte> rows_;
};

constexpr OperatorEntry kOperators[] = {
    {"Resize", create<Resize, false>},
    {"Upsample", create<Resize, true>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
