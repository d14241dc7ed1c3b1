#pragma once

#include <cstdint>

#include "kernels/sampling/resize.h"
#include "ops/framework/reach.h"

namespace plateau {

// How Resize maps one axis.
struct AxisMapping {
  int inputSize = 1;
  int outputSize = 1;
  float scale = 1;
  // The output's size before it was rounded down.
  float length = 1;
  // The region of interest, as fractions of the axis.
  float start = 0;
  float end = 1;
  // The positions that one call computes, and those of the input that it is given: all, unless it is a part.
  int firstOutput = 0;
  int outputs = 1;
  int firstInput = 0;
  int inputs = 1;
};

// The attributes of Resize and Upsample that decide which inputs make an output, and their weights.
class Sampling {
 public:
  // The forms before opset 11 have only a mode.
  Sampling(const Attributes& attributes, bool isOldForm);

  bool isNearest() const { return mode_ == Mode::Nearest; }
  bool crops() const { return transform_ == Transform::CropAndResize; }
  bool keeps(const AxisMapping& axis) const;
  int64_t tapsPerOutput(const AxisMapping& axis) const;
  void writeTaps(const AxisMapping& axis, kernels::ResizeTap* taps) const;
  // What each position's taps reach. Not for a sampling that crops.
  Reach reachOf(const AxisMapping& axis) const;

 private:
  enum class Mode : uint8_t { Nearest, Linear, Cubic };
  enum class Transform : uint8_t {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    HalfPixelForNearest,
    CropAndResize,
  };
  enum class Rounding : uint8_t { PreferFloor, PreferCeil, Floor, Ceil, CeilIfShrinking };

  float sourceOf(const AxisMapping& axis, float position) const;
  float rounded(const AxisMapping& axis, float source) const;
  // Below 1 where antialiasing widens the filter.
  float filterScale(const AxisMapping& axis) const;

  Mode mode_;
  Transform transform_ = Transform::Asymmetric;
  Rounding rounding_ = Rounding::CeilIfShrinking;
  float cubicCoefficient_;
  bool excludesOutside_;
  bool antialiases_;
};

}  // namespace plateau
