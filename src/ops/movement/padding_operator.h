#pragma once

#include "ops/framework/operator.h"

namespace plateau {

// In the order of Pad's attribute.
enum class Border : uint8_t { Constant, Reflect, Edge, Wrap };

// What Pad, Tile and CenterCropPad share. The output is input 0 with `before` more slices at the start of
// each axis (fewer, if it is negative), cut or filled up to `shape`.
class PaddingOperator : public Operator {
 public:
  void compute(Compute& call) final;

 protected:
  explicit PaddingOperator(Setup& setup) { setup.acceptsStrides({0}); }

  void preparePadding(Prepare& call, const Shape& before, const Shape& shape);

  virtual const std::byte* constant(const Compute& /*call*/) const;

  Border border_ = Border::Constant;
  uint64_t value_ = 0;

 private:
  // Slices, counted from the first of the interior.
  struct Band {
    int64_t begin;
    int64_t end;
  };

  // Writes an output that is whole copies of the input as a broadcast, which reads only the input. Returns
  // false for any other.
  bool repeatWhole(const Tensor& data, const Tensor& out) const;
  // `dense` is the output with its axes in memory order. A row is the innermost padded axis, with all inside
  // it.
  size_t paddedRowBytes(const Tensor& dense) const;
  // Fills the borders of one axis a slice at a time, down all rows. The interior is `size` slices from
  // `first` on.
  void fillColumns(const Tensor& dense, int axis, int64_t first, int64_t size, const std::byte* value) const;
  // Fills one border of one row.
  void fillBand(std::byte* interior, int64_t size, int64_t sliceBytes, Band band, const std::byte* value,
                int valueBytes) const;

  Shape before_;
  Shape inside_;
  Shape order_;
};

}  // namespace plateau
