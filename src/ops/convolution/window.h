#pragma once

#include <cstdint>

#include "core/shape.h"
#include "graph/attributes.h"
#include "kernels/convolution/window.h"
#include "ops/framework/reach.h"

namespace plateau {

// A sliding window over one input, with one entry for each spatial axis. Every figure fits an int, and
// so does every position that the window visits.
struct Window {
  Shape input;
  Shape output;
  Shape kernel;
  Shape strides;
  Shape dilations;
  Shape padsBegin;
  Shape padsEnd;  // As asked for: with ceil_mode the last window may reach past it.

  int rank() const { return input.rank(); }
  // Batch, channels, then `output`.
  Shape outputShape(int64_t batch, int64_t channels) const;
  // The same window on three axes, for kernels. Fails with Unsupported if it has more.
  kernels::Window3d to3d() const;
  // For a window over wholeSpatialDims: if the call is for a part, makes it the one over the rows that it
  // has.
  void narrow(const Prepare& call, bool isTransposed);
};

// kernel_shape, strides, dilations, pads, auto_pad and ceil_mode, as convolutions and pools share them,
// and output_padding and output_shape of their transposes.
class WindowAttributes {
 public:
  explicit WindowAttributes(const Attributes& attributes);

  // Empty where the attribute is missing.
  const Shape& kernelShape() const { return kernel_; }

  // `input` and `kernel` have the spatial axes only. Fails if they do not suit the attributes.
  Window over(const Shape& input, const Shape& kernel) const;
  // The same for a pool. As in onnxruntime, its window may be larger than the padded input: one that
  // overhangs by less than a stride pools what there is, and by less than two gives an empty output.
  Window poolOver(const Shape& input) const;
  // For ConvTranspose: input position i and tap k meet at output i * stride + k * dilation - padsBegin.
  // padsEnd is negative where output_shape asks for more than the input reaches.
  Window transposedOver(const Shape& input, const Shape& kernel) const;

  // Operator::reach for input 0 of an operator with that window, along the batch or a spatial axis.
  bool reach(Cut& cut, const Window& window, bool isTransposed) const;

 private:
  enum class AutoPad : uint8_t { NotSet, Valid, SameUpper, SameLower };

  Window start(const Shape& input, const Shape& kernel) const;
  Window slide(const Shape& input, const Shape& kernel, bool mayOverhang) const;

  Shape kernel_;
  Shape strides_;
  Shape dilations_;
  Shape padsBegin_;
  Shape padsEnd_;
  Shape outputPadding_;
  Shape outputShape_;
  AutoPad autoPad_;
  bool ceilMode_;
};

// The axes after batch and channels. Fails if there are none.
Shape spatialDims(const Shape& shape);
// Those of input 0, or of all of it if the call is for a part.
Shape wholeSpatialDims(const Prepare& call);

}  // namespace plateau
