#pragma once

#include <cstddef>
#include <cstdint>

namespace plateau::kernels {

// A matrix in the order that the quantised products read: [panel][unit][column], with kPanelWidth
// columns in a panel and the elements of one or more consecutive rows in a unit, the first lowest.
struct QuantizedPanels {
  std::byte* data;  // Starts as zeros.
  int elementBits;  // 4, 8, 16 or 32.
  int unitBits;     // 8, 16 or 32.
  int units;
  // Toggled in each element of up to 8 bits, to turn signed codes into unsigned ones or back.
  uint8_t flip;
};

// Evenly spaced places in a matrix: the first, and the steps to the next.
struct MatrixLine {
  int row;
  int rowStep;
  int column;
  int columnStep;
};

// Puts `count` elements of `from`, starting with the one at `first`, in their places.
void scatterToPanels(const std::byte* from, int first, int count, MatrixLine line, QuantizedPanels to);

}  // namespace plateau::kernels
