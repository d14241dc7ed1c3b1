#pragma once

#include <cstddef>
#include <cstdint>

// The inner loops of gathers and scatters, on the calling thread. Offsets count elements.
namespace plateau::kernels {

// `count` indices of 32 or 64 bits, `step` apart, into an axis of size `dim`. Negative ones count from its
// end.
struct AxisIndices {
  const void* first;
  bool isWide;
  int step;
  int dim;
  uint32_t stride;
};

// offsets[i] = first + i * step.
void spaceOffsets(uint32_t first, uint32_t step, int count, uint32_t* offsets);
// Adds each index's position times the axis's stride. Returns false if one is out of range.
bool addIndices(const AxisIndices& indices, int count, uint32_t* offsets);

// to[i] = row[i * step + position i * stride] in one pass, for elements of 4 or 8 bytes and 64-bit indices
// that follow one another. Returns false if one is out of range.
bool gatherRow(const std::byte* row, int elementSize, uint32_t step, const AxisIndices& indices, int count,
               std::byte* to);

// These move a run of `bytes` at each offset, from or to a dense array.
void gatherRuns(const std::byte* data, int elementSize, const uint32_t* offsets, int count, size_t bytes,
                std::byte* to);
void scatterRuns(const std::byte* from, int elementSize, const uint32_t* offsets, int count, size_t bytes,
                 std::byte* data);
// Adds a run of `length` floats at each offset, in order.
void scatterSums(const float* from, const uint32_t* offsets, int count, int length, float* data);

// to[i] = table[from[i]], on all threads.
void lookUpBytes(const uint8_t* table, const uint8_t* from, int count, uint8_t* to);

}  // namespace plateau::kernels
