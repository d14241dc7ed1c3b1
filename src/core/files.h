#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace plateau {

// A model's bytes, which stay outside the heap. File 0 is the model; file n + 1 is its external data
// location n.
class Files {
 public:
  virtual ~Files() = default;
  virtual uint64_t size(int file) const = 0;
  // The range is inside the file. Throws Error if the bytes cannot be had.
  virtual void read(int file, uint64_t offset, std::span<std::byte> destination) const = 0;
};

struct FileRange {
  int file = 0;
  uint64_t offset = 0;
  uint64_t length = 0;
};

}  // namespace plateau
