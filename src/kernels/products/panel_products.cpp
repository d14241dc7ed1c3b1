#include "kernels/products/panel_products.h"

#include "kernels/products/register_tile.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;

constexpr int kShortRows = kTileRows - 2;

template <int kRows>
[[gnu::noinline]] void multiplyRows(const PanelProducts& products, int firstRow, int endRow) {
  for (int index = 0; index < products.count; ++index) {
    for (int first = firstRow; first < endRow; first += kRows) {
      float* c = products.c + index * products.cStep + first * kPanelWidth;
      simd::pin(c);
      RegisterTile<kRows, 1> tile{};
      if (products.addsToC)
        tile.forEach(
            [&](F32x4& sum, int row, int column) { sum = simd::load(c + row * kPanelWidth + column); });
      const float* a[kRows] = {products.a + index * products.aStep + first * products.aStride};
      for (int row = 1; row < kRows; ++row) a[row] = a[row - 1] + products.aStride;
      const float* b[] = {products.panel + index * products.panelStep};
      tile.add(a, b, products.depth);
      tile.forEach([&](F32x4 sum, int row, int column) { simd::store(c + row * kPanelWidth + column, sum); });
    }
  }
}

}  // namespace

void multiplyPanelProducts(const PanelProducts& products) {
  int tall = products.rows;
  while (tall % kTileRows != 0) tall -= kShortRows;
  if (tall > 0) multiplyRows<kTileRows>(products, 0, tall);
  if (tall < products.rows) multiplyRows<kShortRows>(products, tall, products.rows);
}

}  // namespace plateau::kernels
