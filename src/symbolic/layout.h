#pragma once

#include <cstdint>

#include "core/tensor.h"

namespace plateau {

// How a tensor lies in memory, whatever its dimensions are. Whether an operator copies its input or takes
// it as it is depends on no more than this.
struct Layout {
  // From the most to the least that is known.
  enum class Certainty : uint8_t { Exact, GapsMayClose, Unknown };

  // The axes from outermost to innermost, without those of size 1 and those that repeat.
  Shape order;
  // A bit for each axis whose stride is more than the axes inside it take, as after a Slice.
  uint16_t gaps = 0;
  // A bit for each axis whose stride is 0.
  uint16_t repeats = 0;
  Certainty certainty = Certainty::Exact;

  static Layout of(const Shape& shape, const Strides& strides);
  static Layout of(const Tensor& tensor) { return of(tensor.shape, tensor.strides); }
  // Every axis in reverse and with a gap, which is what suits operators least.
  static Layout unknown(int rank);

  bool operator==(const Layout& other) const = default;
  bool isExact() const { return certainty == Certainty::Exact; }
  bool isDense() const { return isExact() && gaps == 0 && repeats == 0; }
  bool isContiguous() const;
  // Some strides that have this layout.
  Strides stridesFor(const Shape& shape) const;
  // Widens this layout so that it also describes `other`, the same tensor as another run has it.
  void include(const Tensor& other);
  void doubt(Certainty atBest);
};

}  // namespace plateau
