#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/products/gemm.h"
#include "kernels/quantization/quantize.h"

// The table of the forms in which a product's weights stay in the heap. Its rows are in src/formats/.
namespace plateau::kernels {

struct FloatKernel;
struct IntegerKernel;
struct WeightFormat;

// The B of a product, `depth` x `columns`, in some format. It does not own its arrays, and has none until the
// product is computed.
struct PackedMatrix {
  PackedMatrix() = default;
  // With `padsBlocks`, a column's last block has all of its elements, even those past the depth.
  PackedMatrix(const WeightFormat& format, int depth, int columns, int blockSize = 0,
               bool padsBlocks = false);

  // For the float32 tile. This matrix must outlive the product.
  Panels panels() const;

  const WeightFormat* format = nullptr;
  int depth = 0;
  int columns = 0;
  const std::byte* elements = nullptr;
  int units = 0;  // In each column.

  // The rest is for formats that are quantised in blocks: runs of elements that share a scale.
  int blockSize = 0;
  int blocks = 0;  // In each column.
  Numbers scales;
  Numbers zeros;          // Without data if there are none.
  float defaultZero = 0;  // Every block's zero point, if there are none.
};

// The sizes of a PackedMatrix's arrays.
struct PackedBytes {
  int64_t elements = 0;
  int64_t scales = 0;
  int64_t zeros = 0;
};

// The size of elements that are packed in panels.
PackedBytes bytesInPanels(const PackedMatrix& b);

// A gather for any format that can be unpacked: it unpacks the column's panel into the scratch.
void gatherByUnpacking(const PackedMatrix& b, int column, float* to, float* scratch);

struct WeightFormat {
  // A format of plain real numbers is named as their type is.
  std::string_view name;

  // How it is packed. Elements go in panels of kPanelWidth columns, as [panel][unit][column]. A unit holds
  // the elements of one or more consecutive rows, the first in its lowest bits. With a `unitBits` of 0 the
  // arrays are not packed: they stay as the file has them.
  int elementBits = 0;
  int unitBits = 0;
  // Packing flips the top bit of codes that have the other signedness.
  bool hasSignedCodes = false;

  // How large it is.
  PackedBytes (*bytes)(const PackedMatrix& b) = bytesInPanels;

  // Writes the float32 panels of `columns` columns from `firstColumn`, a multiple of kPanelWidth. It is
  // called from any thread. Null if the elements are such panels already, or are multiplied only as integers.
  void (*unpack)(const PackedMatrix& b, int firstColumn, int columns, float* panels) = nullptr;

  // Writes one column as `depth` floats. Where the weights are also an embedding table, that is one of the
  // table's rows. The scratch has room for one float32 panel.
  void (*gather)(const PackedMatrix& b, int column, float* to, float* scratch) = gatherByUnpacking;

  // Its products with floats and with 8-bit codes, fastest first. The last of a list must need nothing.
  std::span<const FloatKernel* const> floatKernels;
  std::span<const IntegerKernel* const> integerKernels;
};

// Each file of src/formats/ defines one of these at namespace scope, which adds its rows to the table.
class WeightFormatRows {
 public:
  explicit WeightFormatRows(std::span<const WeightFormat> rows) noexcept;

 private:
  friend const WeightFormat* findWeightFormat(std::string_view name);

  std::span<const WeightFormat> rows_;
  const WeightFormatRows* next_;
};

// Null if there is none.
const WeightFormat* findWeightFormat(std::string_view name);
// The format that keeps plain real numbers of this type, or null.
const WeightFormat* formatOfReals(DataType type);
// The format of codes of so many bits, with a scale and a zero point for each block, or null.
const WeightFormat* formatOfBlocks(int64_t bits);
// The format of 8-bit codes that are multiplied by 8-bit codes.
const WeightFormat& formatOfIntegers();

}  // namespace plateau::kernels
