#pragma once

#include "kernels/products/gemm.h"

// The operands of the tiles that multiply 8-bit codes.
//
// A tile of A holds, for each step of four elements along the depth, those four of each of its rows: as
// bytes, or widened to 16 bits. A step of B is one unit of each of a panel's columns.
namespace plateau::kernels::integer_tile {

inline constexpr int kTileRows = 5;
inline constexpr int kStep = 4;
inline constexpr int kTileStepBytes = kStep * kTileRows;
inline constexpr int kPanelStepBytes = kStep * kPanelWidth;
// From one row of sums to the next.
inline constexpr int kSumsStride = 64;

}  // namespace plateau::kernels::integer_tile
