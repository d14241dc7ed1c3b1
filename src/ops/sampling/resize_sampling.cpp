#include "ops/sampling/resize_sampling.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/sampling/cubic.h"

namespace plateau {

Sampling::Sampling(const Attributes& attributes, bool isOldForm)
    : mode_(static_cast<Mode>(attributes.choice("mode", {"nearest", "linear", "cubic"}))),
      cubicCoefficient_(attributes.real("cubic_coeff_a", -0.75F)),
      excludesOutside_(attributes.flag("exclude_outside")),
      antialiases_(attributes.flag("antialias")) {
  if (isOldForm) return;
  transform_ = static_cast<Transform>(
      attributes.choice("coordinate_transformation_mode",
                        {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                         "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
  rounding_ = static_cast<Rounding>(
      attributes.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
}

bool Sampling::keeps(const AxisMapping& axis) const {
  return axis.scale == 1 && axis.inputSize == axis.outputSize && axis.start == 0 && axis.end == 1;
}

float Sampling::filterScale(const AxisMapping& axis) const {
  return antialiases_ ? std::min(axis.scale, 1.0F) : 1;
}

int64_t Sampling::tapsPerOutput(const AxisMapping& axis) const {
  if (isNearest() || keeps(axis)) return 1;
  const float reach = (mode_ == Mode::Linear ? 1.0F : 2.0F) / filterScale(axis);
  return 2 * static_cast<int64_t>(std::ceil(reach));
}

// In float, as other runtimes do it: the rounding here decides ties between nearest neighbours.
float Sampling::sourceOf(const AxisMapping& axis, float position) const {
  const auto size = static_cast<float>(axis.inputSize);
  const auto outputSize = static_cast<float>(axis.outputSize);
  const float halfPixel = (position + 0.5F) / axis.scale - 0.5F;
  switch (transform_) {
    case Transform::HalfPixel:
      return halfPixel;
    case Transform::HalfPixelSymmetric:
      return size / 2 * (1 - outputSize / axis.length) + (position + 0.5F) / axis.scale - 0.5F;
    case Transform::PytorchHalfPixel:
      return axis.outputSize > 1 ? halfPixel : 0;
    case Transform::AlignCorners:
      return axis.outputSize > 1 ? position * (size - 1) / (outputSize - 1) : 0;
    case Transform::Asymmetric:
      return position / axis.scale;
    case Transform::HalfPixelForNearest:
      return (position + 0.5F) / axis.scale;
    case Transform::CropAndResize:
      if (axis.outputSize == 1) return (axis.start + axis.end) / 2 * (size - 1);
      return axis.start * (size - 1) + position * (axis.end - axis.start) * (size - 1) / (outputSize - 1);
  }
  return 0;
}

float Sampling::rounded(const AxisMapping& axis, float source) const {
  const float below = std::floor(source);
  const float fraction = source - below;
  // Rounding in sourceOf can move a position that lies halfway. onnxruntime allows for it by the same amount.
  const bool isTie = std::fabs(fraction - 0.5F) <= 1e-6F;
  const bool goesUp[] = {fraction > 0.5F && !isTie, fraction > 0.5F || isTie, false, fraction > 0,
                         fraction > 0 && axis.scale < 1};
  return goesUp[static_cast<int>(rounding_)] ? below + 1 : below;
}

// The ratio of the sizes is the slope. Rounding and the transform only move the taps about that line.
Reach Sampling::reachOf(const AxisMapping& axis) const {
  if (keeps(axis)) return {};
  const int common = std::gcd(axis.inputSize, axis.outputSize);
  Reach reach{Reach::kWhole, axis.inputSize / common, axis.outputSize / common, INT64_MAX, INT64_MIN};
  const int64_t count = tapsPerOutput(axis);
  for (int position = 0; position < axis.outputSize; ++position) {
    const float source = sourceOf(axis, static_cast<float>(position));
    const auto last =
        static_cast<int64_t>(isNearest() ? rounded(axis, source) : std::floor(source)) + count / 2;
    reach.first = std::min(reach.first, (last + 2 - count) * reach.per - 1 - position * reach.step);
    reach.last = std::max(reach.last, last * reach.per - position * reach.step);
  }
  reach.first = std::min(reach.first, reach.last);
  return reach;
}

void Sampling::writeTaps(const AxisMapping& axis, kernels::ResizeTap* taps) const {
  const auto count = static_cast<int>(tapsPerOutput(axis));
  const int last = axis.inputSize - 1;
  const float stretch = filterScale(axis);
  const bool isKept = keeps(axis);
  const auto inside = [&](int64_t index) {
    return static_cast<int32_t>(std::clamp<int64_t>(index, 0, last)) - axis.firstInput;
  };
  for (int position = axis.firstOutput; position < axis.firstOutput + axis.outputs;
       ++position, taps += count) {
    if (isKept) {
      *taps = {inside(position), 1};
      continue;
    }
    const float source = sourceOf(axis, static_cast<float>(position));
    if (crops() && !(source >= 0 && source <= static_cast<float>(last))) {
      taps->index = kernels::ResizeTap::kOutside;
      continue;
    }
    if (isNearest()) {
      *taps = {inside(static_cast<int64_t>(rounded(axis, source))), 1};
      continue;
    }
    const float below = std::floor(source);
    float total = 0;
    for (int tap = 0; tap < count; ++tap) {
      const int offset = tap + 1 - count / 2;
      const int64_t index = static_cast<int64_t>(below) + offset;
      const float distance = (static_cast<float>(offset) - (source - below)) * stretch;
      float weight = mode_ == Mode::Linear ? std::max(1 - std::fabs(distance), 0.0F)
                                           : kernels::cubicWeight(distance, cubicCoefficient_);
      if (excludesOutside_ && (index < 0 || index > last)) weight = 0;
      taps[tap] = {inside(index), weight};
      total += weight;
    }
    if (!excludesOutside_ && stretch == 1) continue;
    for (int tap = 0; tap < count && total != 0; ++tap) taps[tap].weight /= total;
  }
}

}  // namespace plateau
