#include "kernels/attention/row_products.h"

#include <type_traits>

#include "kernels/simd/vector_math.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;
using simd::I32x4;

// So many rows are read several times over, and stay in the first-level cache meanwhile.
constexpr int kStripRows = 64;
// Float32 rows are used faster than one stream of them comes from memory. So their dot products go through
// two halves side by side, and fetch the upcoming matrix as they go.
constexpr int kFloatStreams = 2;

// Each form of a row has a reader, which loads four elements as floats, short of a factor: see applyFactors.
struct Floats {
  using Element = float;
  F32x4 load(const float* from) const { return simd::load(from); }
};

// Moves a float16's bits to their places in a float32, and leaves the exponent's bias as it is. That gives
// the value over 2^112, exactly, for all but infinities and NaN.
struct Halves {
  using Element = int16_t;
  static constexpr float kFactor = 0x1p112F;
  // Queries are multiplied by this much of it. The whole would make the large ones overflow.
  static constexpr float kQueryFactor = 0x1p96F;

  I32x4 keptBits = simd::constant<static_cast<int32_t>(0x8FFFE000)>();

  F32x4 load(const int16_t* from) const {
    using I16x4 = int16_t __attribute__((vector_size(8)));
    return reinterpret_cast<F32x4>((__builtin_convertvector(simd::load<I16x4>(from), I32x4) << 13) &
                                   keptBits);
  }
};

struct Codes {
  using Element = int8_t;
  F32x4 load(const int8_t* from) const {
#ifdef __wasm_simd128__
    const v128_t codes =
        wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(wasm_v128_load32_zero(from)));
    return reinterpret_cast<F32x4>(wasm_f32x4_convert_i32x4(codes));
#else
    return __builtin_convertvector((I32x4{from[0], from[1], from[2], from[3]}), F32x4);
#endif
  }
};

// `columns` is a multiple of 4.
bool areHalvesFinite(const MatrixView& matrix, int rows, int columns) {
  constexpr int16_t kInfinity = 0x7C00;
  if (matrix.rowStride == columns) {
    columns *= rows;
    rows = 1;
  }
  // Doubling the bits drops the sign.
  simd::U16x8 largest{};
  for (int row = 0; row < rows; ++row) {
    const uint16_t* at = matrix.at<uint16_t>(row, 0);
    const uint16_t* const end = at + columns;
    const auto include = [&](simd::U16x8 bits) { largest = __builtin_elementwise_max(largest, bits + bits); };
    for (; end - at >= 32; at += 32) {
      for (int i = 0; i < 32; i += 8) include(simd::load<simd::U16x8>(at + i));
    }
    PLATEAU_PLAIN_LOOP
    for (; at != end; at += 4) include(simd::U16x8{at[0], at[1], at[2], at[3]});
  }
  return __builtin_reduce_max(largest) < 2 * kInfinity;
}

// Rows that a reader cannot take, or would get wrong, are decoded one by one.
bool suitsReader(const MatrixView& matrix, int columns) {
  return matrix.columnStride == 1 && columns % 4 == 0;
}

bool readsExactly(const MatrixView& matrix, int rows, int columns) {
  return storedType(matrix.type) != DataType::Float16 || areHalvesFinite(matrix, rows, columns);
}

// The sum of each vector's lanes.
F32x4 sumEach(F32x4 a, F32x4 b, F32x4 c, F32x4 d) {
  const F32x4 ab = __builtin_shufflevector(a, b, 0, 4, 1, 5) + __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const F32x4 cd = __builtin_shufflevector(c, d, 0, 4, 1, 5) + __builtin_shufflevector(c, d, 2, 6, 3, 7);
  return __builtin_shufflevector(ab, cd, 0, 1, 4, 5) + __builtin_shufflevector(ab, cd, 2, 3, 6, 7);
}

// Rows that lie one after another. None if their size is 0.
struct Upcoming {
  const std::byte* data = nullptr;
  int rowBytes = 0;

  // WebAssembly has no prefetch, so this reads a byte of each cache line.
  [[gnu::always_inline]] void fetch(int first, int rows) const {
    const volatile std::byte* at = data + first * rowBytes;
    PLATEAU_PLAIN_LOOP
    for (int offset = 0; offset < rows * rowBytes; offset += 64) static_cast<void>(at[offset]);
  }
};

// `vectors` holds four columns of each head in turn.
template <typename Reader, int kHeads>
[[gnu::noinline]] void dotStrip(const MatrixView& matrix, int rows, int columns, const float* vectors,
                                HeadVectors dots, Upcoming upcoming) {
  // As many as leave the sums in registers.
  constexpr int kRows = kHeads <= 2 ? 4 : 2;
  constexpr unsigned kStreams = std::is_same_v<Reader, Floats> ? kFloatStreams : 1;
  const Reader reader;
  const unsigned turnsEach = (rows + kRows * kStreams - 1) / (kRows * kStreams);
  for (unsigned turn = 0; turn < turnsEach * kStreams; ++turn) {
    const auto first = static_cast<int>(turn % kStreams * turnsEach + turn / kStreams) * kRows;
    if (first >= rows) continue;
    if constexpr (kStreams > 1) upcoming.fetch(first, std::min(kRows, rows - first));
    // Past the last row, that one is read again.
    const typename Reader::Element* row[kRows];
    for (int i = 0; i < kRows; ++i)
      row[i] = matrix.at<typename Reader::Element>(std::min(first + i, rows - 1), 0);
    const float* vector = vectors;
    F32x4 sums[kHeads][kRows] = {};
    const auto addStep = [&](int step) {
      F32x4 parts[kRows];
      for (int i = 0; i < kRows; ++i) simd::pin(parts[i] = reader.load(row[i] + 4 * step));
      for (int head = 0; head < kHeads; ++head) {
        const F32x4 factor = simd::load(vector + 4 * (step * kHeads + head));
        for (int i = 0; i < kRows; ++i)
          simd::pin(sums[head][i] = simd::multiplyAdd(parts[i], factor, sums[head][i]));
      }
    };
    // An exit after every step keeps engines from loading all four steps first, which spills.
#pragma nounroll
    for (int left = columns; left > 0; left -= 16, vector += 16 * kHeads) {
      simd::pin(vector);
      for (auto& pointer : row) simd::pin(pointer);
      addStep(0);
      if (left == 4) break;
      addStep(1);
      if (left == 8) break;
      addStep(2);
      if (left == 12) break;
      addStep(3);
      for (auto& pointer : row) pointer += 16;
    }
    for (int head = 0; head < kHeads; ++head) {
      const F32x4* sum = sums[head];
      const F32x4 each = sumEach(sum[0], sum[1], sum[kRows - 2], sum[kRows - 1]);
      // The next rows' results may be there already.
      if constexpr (kStreams > 1 && kRows < 4) {
        simd::storeFirst(dots[head] + first, each, kRows);
      } else {
        simd::store(dots[head] + first, each);
      }
    }
  }
}

// Adds the weighted rows to the sums, 4 * kVectors columns at a time. Returns the first column left over.
template <typename Reader, int kHeads, int kVectors>
[[gnu::noinline]] int sumStrip(const MatrixView& matrix, int rows, int column, int columns,
                               HeadVectors weights, HeadVectors sums) {
  const Reader reader;
  const int rowStride = matrix.rowStride;
  for (; columns - column >= 4 * kVectors; column += 4 * kVectors) {
    F32x4 tile[kHeads][kVectors];
    const float* weight[kHeads];
    for (int head = 0; head < kHeads; ++head) {
      weight[head] = weights[head];
      for (int i = 0; i < kVectors; ++i) tile[head][i] = simd::load(sums[head] + column + 4 * i);
    }
    const auto* row = matrix.at<typename Reader::Element>(0, column);
    const auto addStep = [&](int step) {
      simd::pin(row);
      if constexpr (kHeads <= 2) {
        F32x4 factors[kHeads];
        for (int head = 0; head < kHeads; ++head) factors[head] = simd::splat(weight[head][step]);
        for (int i = 0; i < kVectors; ++i) {
          const F32x4 part = reader.load(row + 4 * i);
          for (int head = 0; head < kHeads; ++head)
            simd::pin(tile[head][i] = simd::multiplyAdd(part, factors[head], tile[head][i]));
        }
      } else {
        F32x4 parts[kVectors];
        for (int i = 0; i < kVectors; ++i) simd::pin(parts[i] = reader.load(row + 4 * i));
        for (int head = 0; head < kHeads; ++head) {
          const F32x4 factor = simd::splat(weight[head][step]);
          for (int i = 0; i < kVectors; ++i)
            simd::pin(tile[head][i] = simd::multiplyAdd(parts[i], factor, tile[head][i]));
        }
      }
      row += rowStride;
    };
#pragma nounroll
    for (int left = rows; left > 0; left -= 4) {
      for (auto& pointer : weight) simd::pin(pointer);
      addStep(0);
      if (left == 1) break;
      addStep(1);
      if (left == 2) break;
      addStep(2);
      if (left == 3) break;
      addStep(3);
      for (auto& pointer : weight) pointer += 4;
    }
    for (int head = 0; head < kHeads; ++head) {
      for (int i = 0; i < kVectors; ++i) simd::store(sums[head] + column + 4 * i, tile[head][i]);
    }
  }
  return column;
}

// The loops for one form of a row. The arrays go by the number of heads.
struct Loops {
  using Dot = void (*)(const MatrixView&, int, int, const float*, HeadVectors, Upcoming);
  using Sum = int (*)(const MatrixView&, int, int, int, HeadVectors, HeadVectors);

  Dot dot[AttentionTask::kMostHeads];
  Sum sum[AttentionTask::kMostHeads];
  Sum sumLastColumns;
};

template <typename Reader>
constexpr Loops kLoops{
    {dotStrip<Reader, 1>, dotStrip<Reader, 2>, dotStrip<Reader, 3>, dotStrip<Reader, 4>},
    {sumStrip<Reader, 1, 8>, sumStrip<Reader, 2, 4>, sumStrip<Reader, 3, 2>, sumStrip<Reader, 4, 2>},
    sumStrip<Reader, 1, 1>};

const Loops& loopsFor(DataType stored) {
  return stored == DataType::Float32   ? kLoops<Floats>
         : stored == DataType::Float16 ? kLoops<Halves>
                                       : kLoops<Codes>;
}

// Multiplies each head's number for a row by what that row's reader leaves out. For float16 that is `factor`.
void applyFactors(const MatrixView& matrix, int rows, int columns, int heads, HeadVectors numbers,
                  float factor) {
  const DataType stored = storedType(matrix.type);
  if (stored == DataType::Float32) return;
  float factors[kStripRows];
  PLATEAU_PLAIN_LOOP
  for (int row = 0; row < rows; ++row)
    factors[row] = stored == DataType::Int8 ? rowScale(matrix.at<std::byte>(row, 0), columns) : factor;
  for (int head = 0; head < heads; ++head) {
    float* number = numbers[head];
    PLATEAU_VECTOR_LOOP
    for (int row = 0; row < rows; ++row) number[row] *= factors[row];
  }
}

// Adds to the sums. `columns` is a multiple of 4.
void addRows(const MatrixView& matrix, int rows, int columns, int heads, HeadVectors weights,
             HeadVectors sums) {
  const Loops& loops = loopsFor(storedType(matrix.type));
  const int column = loops.sum[heads - 1](matrix, rows, 0, columns, weights, sums);
  for (int head = 0; head < heads && column < columns; ++head)
    loops.sumLastColumns(matrix, rows, column, columns, {weights[head], 0}, {sums[head], 0});
}

void clear(int heads, int count, HeadVectors vectors) {
  for (int head = 0; head < heads; ++head) std::fill_n(vectors[head], count, 0.0F);
}

}  // namespace

void dotRows(const MatrixView& matrix, int rows, int columns, int heads, HeadVectors vectors,
             HeadVectors dots, const MatrixView& next, int nextColumns, float* scratch) {
  int first = 0;
  if (matrix.type == DataType::Float32 && matrix.rowStride == 1) {
    // The matrix lies column by column, so the dot products are a weighted sum of its columns.
    first = rows & ~3;
    clear(heads, first, dots);
    addRows(matrix.transposed(), columns, first, heads, vectors, dots);
  }

  const DataType stored = storedType(matrix.type);
  float* const decoded = scratch;
  float* const interleaved = scratch + columns;
  const float factor = stored == DataType::Float16 ? Halves::kQueryFactor : 1;
  for (int head = 0; head < heads; ++head) {
    PLATEAU_PLAIN_LOOP
    for (int column = 0; columns - column >= 4; column += 4)
      simd::store(interleaved + column * heads + 4 * head, simd::load(vectors[head] + column) * factor);
  }

  if (stored == DataType::Float32 && suitsReader(matrix, columns)) {
    const bool isDense = next.columnStride == 1 && next.rowStride == nextColumns;
    const Upcoming upcoming{next.from(first, 0).data, isDense ? nextColumns * next.elementBytes : 0};
    return kLoops<Floats>.dot[heads - 1](matrix.from(first, 0), rows - first, columns, interleaved,
                                         dots.from(first), upcoming);
  }
  for (int count = 0; first < rows; first += count) {
    count = std::min(kStripRows, rows - first);
    const MatrixView strip = matrix.from(first, 0);
    if (suitsReader(strip, columns)) {
      loopsFor(stored).dot[heads - 1](strip, count, columns, interleaved, dots.from(first), {});
      applyFactors(strip, count, columns, heads, dots.from(first), Halves::kFactor / Halves::kQueryFactor);
      // Checked last, so that waiting for memory overlaps with the arithmetic.
      if (readsExactly(strip, count, columns)) continue;
    }
    for (int row = 0; row < count; ++row) {
      strip.decode(row, columns, decoded);
      for (int head = 0; head < heads; ++head) {
        float sum = 0;
        PLATEAU_PLAIN_LOOP
        for (int column = 0; column < columns; ++column) sum += decoded[column] * vectors[head][column];
        dots[head][first + row] = sum;
      }
    }
  }
}

void sumRows(const MatrixView& matrix, int rows, int columns, int heads, HeadVectors weights,
             HeadVectors sums, float* scratch) {
  clear(heads, columns, sums);
  for (int first = 0, count = 0; first < rows; first += count) {
    count = std::min(kStripRows, rows - first);
    const MatrixView strip = matrix.from(first, 0);
    if (suitsReader(strip, columns) && readsExactly(strip, count, columns)) {
      applyFactors(strip, count, columns, heads, weights.from(first), Halves::kFactor);
      addRows(strip, count, columns, heads, weights.from(first), sums);
      continue;
    }
    for (int row = 0; row < count; ++row) {
      strip.decode(row, columns, scratch);
      for (int head = 0; head < heads; ++head) {
        const float weight = weights[head][first + row];
        float* sum = sums[head];
        PLATEAU_VECTOR_LOOP
        for (int column = 0; column < columns; ++column) sum[column] += weight * scratch[column];
      }
    }
  }
}

}  // namespace plateau::kernels
