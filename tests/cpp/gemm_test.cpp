#include "kernels/products/gemm.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <vector>

#include "kernels/threads/thread_pool.h"

namespace plateau::kernels {
namespace {

constexpr float kGuard = -12345;
constexpr int kGap = 3;

// Small integers, so that every order of summation gives the same result.
std::vector<float> integers(int count, unsigned seed) {
  std::vector<float> values(count);
  for (float& value : values) {
    seed = seed * 1664525 + 1013904223;
    value = static_cast<float>(seed >> 28) - 8;
  }
  return values;
}

enum class Form : uint8_t { Packed, RowMajor, ColumnMajor };

// C has guard values before it, after it and between its rows.
bool multipliesExactly(int rows, int depth, int columns, Form form, bool hasEpilogue) {
  const int aStride = depth + kGap;
  const int cStride = columns + kGap;
  const std::vector<float> a = integers(rows * aStride, 1);
  const std::vector<float> b = integers(depth * columns, 2);
  const std::vector<float> perColumn = integers(3 * columns, 3);
  const std::vector<float> addends = integers(2 * rows * cStride, 4);
  const StridedMatrix matrix =
      form == Form::ColumnMajor ? StridedMatrix{b.data(), 1, depth} : StridedMatrix{b.data(), columns, 1};
  Epilogue epilogue;
  if (hasEpilogue) {
    epilogue = {perColumn.data(),
                addends.data(),
                {Activation::Kind::Clip, -50, 70},
                perColumn.data() + columns,
                perColumn.data() + 2 * columns,
                addends.data() + rows * cStride};
  }

  std::vector<float> expected(kGap + rows * cStride, kGuard);
  std::vector<float> actual = expected;
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) {
      const int at = row * cStride + column;
      float sum = 0;
      for (int k = 0; k < depth; ++k)
        sum += a[row * aStride + k] * b[k * matrix.depthStride + column * matrix.columnStride];
      if (hasEpilogue) {
        sum = std::clamp(sum + epilogue.bias[column] + epilogue.addend[at], -50.0F, 70.0F);
        sum = sum * epilogue.scale[column] + epilogue.shift[column] + epilogue.lateAddend[at];
      }
      expected[kGap + at] = sum;
    }
  }

  std::vector<float> packed(packedCount(depth, columns) + 1, kGuard);
  std::vector<float> scratch(gemmScratchCount(depth, columns) * threadCount() + 1, kGuard);
  packPanels(matrix, depth, columns, packed.data());
  const Panels panels = form == Form::Packed ? Panels::packed(packed.data()) : Panels::strided(matrix);
  gemm({rows, columns, depth, a.data(), aStride, panels, actual.data() + kGap, cStride, epilogue},
       scratch.data());
  return actual == expected && packed.back() == kGuard && scratch.back() == kGuard;
}

void checkEveryForm(int rows, int depth, int columns) {
  for (const Form form : {Form::Packed, Form::RowMajor, Form::ColumnMajor}) {
    for (const bool hasEpilogue : {false, true}) {
      INFO(rows, " x ", depth, " x ", columns, ", form ", static_cast<int>(form), ", epilogue ", hasEpilogue);
      REQUIRE(multipliesExactly(rows, depth, columns, form, hasEpilogue));
    }
  }
}

TEST_CASE("gemm: every tile and edge is exact and writes only its own elements") {
  for (int rows = 1; rows <= 13; ++rows) {
    for (const int depth : {1, 2, 3, 4, 5, 11}) {
      for (const int columns : {1, 3, 4, 7, 8, 9, 16, 23, 32, 45, 67}) checkEveryForm(rows, depth, columns);
    }
  }
}

TEST_CASE("gemm: a product of several bands is exact") {
  checkEveryForm(1, 700, 150);
  checkEveryForm(31, 1500, 70);
}

}  // namespace
}  // namespace plateau::kernels
