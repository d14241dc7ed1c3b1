#pragma once

#include "kernels/products/gemm_strip.h"

namespace plateau::kernels {

// Products of a few rows by one panel, with no epilogue: the inner work of the methods that multiply
// transformed operands. A result is dense, with kPanelWidth columns.
struct PanelProducts {
  int rows = 0;  // One that paddedPanelRows gives.
  int depth = 0;
  const float* a = nullptr;
  int aStride = 0;
  const float* panel = nullptr;
  float* c = nullptr;
  bool addsToC = false;

  // Each further product's operands and result lie so many elements on.
  int count = 1;
  int aStep = 0;
  int panelStep = 0;
  int cStep = 0;
};

// The rows are divided among tiles of two heights, which add up to any such number.
constexpr int paddedPanelRows(int rows) { return rows < 4 ? 4 : (rows + 1) & ~1; }

// On the calling thread.
void multiplyPanelProducts(const PanelProducts& products);

}  // namespace plateau::kernels
