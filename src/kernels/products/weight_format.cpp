#include "kernels/products/weight_format.h"

#include <algorithm>
#include <utility>

#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

constinit const WeightFormatRows* firstRows = nullptr;

void supplyUnpacked(const void* source, int /*depth*/, int firstColumn, int columns, float* panels) {
  const PackedMatrix& b = *static_cast<const PackedMatrix*>(source);
  b.format->unpack(b, firstColumn, columns, panels);
}

}  // namespace

PackedMatrix::PackedMatrix(const WeightFormat& format, int depth, int columns, int blockSize, bool padsBlocks)
    : format(&format), depth(depth), columns(columns), blockSize(blockSize) {
  if (blockSize > 0) blocks = static_cast<int>(ceilDiv(depth, blockSize));
  const int64_t rows = padsBlocks ? int64_t{blocks} * blockSize : depth;
  if (format.unitBits > 0) units = static_cast<int>(ceilDiv(rows * format.elementBits, format.unitBits));
}

Panels PackedMatrix::panels() const {
  if (format->unpack == nullptr) return Panels::packed(reinterpret_cast<const float*>(elements));
  return {this, supplyUnpacked};
}

PackedBytes bytesInPanels(const PackedMatrix& b) {
  return {.elements = packedCount(b.units, b.columns) * (b.format->unitBits / 8)};
}

void gatherByUnpacking(const PackedMatrix& b, int column, float* to, float* scratch) {
  const int first = column - column % kPanelWidth;
  b.format->unpack(b, first, std::min(kPanelWidth, b.columns - first), scratch);
  PLATEAU_PLAIN_LOOP
  for (int k = 0; k < b.depth; ++k) to[k] = scratch[k * kPanelWidth + column - first];
}

WeightFormatRows::WeightFormatRows(std::span<const WeightFormat> rows) noexcept
    : rows_(rows), next_(std::exchange(firstRows, this)) {}

[[gnu::noinline]] const WeightFormat* findWeightFormat(std::string_view name) {
  for (const WeightFormatRows* file = firstRows; file != nullptr; file = file->next_) {
    for (const WeightFormat& format : file->rows_) {
      if (format.name == name) return &format;
    }
  }
  return nullptr;
}

const WeightFormat* formatOfReals(DataType type) { return findWeightFormat(typeName(type)); }

const WeightFormat* formatOfBlocks(int64_t bits) {
  if (bits < 1 || bits > 8) return nullptr;
  char name[] = "0-bit blocks";
  name[0] = static_cast<char>('0' + bits);
  return findWeightFormat(name);
}

const WeightFormat& formatOfIntegers() { return *findWeightFormat("8-bit integers"); }

}  // namespace plateau::kernels
