#pragma once

#include <vector>

#include "ops/framework/operator.h"

namespace plateau {

constexpr TypeSet kStringType{DataType::String};

// Gives keys a number each. A string is its index, so it is looked up as a number is.
class Dictionary {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  // A key keeps its first number, which is returned.
  uint32_t add(uint64_t key, uint32_t number);
  uint32_t find(uint64_t key) const { return entries_[placeOf(key)].number; }
  uint32_t size() const { return size_; }

 private:
  struct Entry {
    uint64_t key = 0;
    uint32_t number = kAbsent;
  };

  // Where the key is, or else where it would go.
  size_t placeOf(uint64_t key) const;

  // A hash table with open addressing. Its size is a power of two, and it is at most half full.
  std::vector<Entry> entries_ = std::vector<Entry>(2);
  uint32_t size_ = 0;
};

}  // namespace plateau
