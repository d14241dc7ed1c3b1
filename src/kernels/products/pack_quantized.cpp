#include "kernels/products/pack_quantized.h"

#include <bit>
#include <cstring>

#include "kernels/products/gemm.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {

void scatterToPanels(const std::byte* from, int first, int count, MatrixLine line, QuantizedPanels to) {
  const auto bits = static_cast<size_t>(to.elementBits);
  const auto unitBytes = static_cast<size_t>(to.unitBits / 8);
  const int rowShift = std::countr_zero(to.unitBits / bits);
  const std::byte flip{to.flip};
  size_t row = line.row;
  size_t column = line.column;
  if (bits == 8 && line.rowStep == 0 && line.columnStep == 1) {
    // A row of bytes, as when both operands of a product change in every run.
    const size_t panelBytes = to.units * kPanelWidth * unitBytes;
    std::byte* panel = to.data + column / kPanelWidth * panelBytes +
                       (row >> rowShift) * kPanelWidth * unitBytes + (row & (unitBytes - 1));
    PLATEAU_PLAIN_LOOP
    for (; column % kPanelWidth == 0 && count >= kPanelWidth; panel += panelBytes) {
      for (int i = 0; i < kPanelWidth; ++i) panel[i * unitBytes] = from[first + i] ^ flip;
      first += kPanelWidth;
      column += kPanelWidth;
      count -= kPanelWidth;
    }
  }
  PLATEAU_PLAIN_LOOP
  for (int i = first; i < first + count; ++i, row += line.rowStep, column += line.columnStep) {
    const size_t unit =
        (column / kPanelWidth * to.units + (row >> rowShift)) * kPanelWidth + column % kPanelWidth;
    const size_t bit = (row * bits) & (to.unitBits - 1);
    std::byte* at = to.data + unit * unitBytes + bit / 8;
    if (bits == 8) {
      *at = from[i] ^ flip;
    } else if (bits == 32) {
      std::memcpy(at, from + i * 4, 4);
    } else if (bits == 16) {
      std::memcpy(at, from + i * 2, 2);
    } else {
      *at |= (((from[i / 2] >> (i % 2 * 4)) ^ flip) & std::byte{15}) << bit % 8;
    }
  }
}

}  // namespace plateau::kernels
