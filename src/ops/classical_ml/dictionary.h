#pragma once

#include <unordered_map>

#include "ops/framework/operator.h"

namespace plateau {

constexpr TypeSet kStringType{DataType::String};

// Gives keys a number each. A string is its index, so it is looked up as a number is.
class Dictionary {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  // A key keeps its first number, which is returned.
  uint32_t add(uint64_t key, uint32_t number) { return numbers_.try_emplace(key, number).first->second; }
  uint32_t find(uint64_t key) const {
    const auto found = numbers_.find(key);
    return found != numbers_.end() ? found->second : kAbsent;
  }
  uint32_t size() const { return numbers_.size(); }

 private:
  std::unordered_map<uint64_t, uint32_t> numbers_;
};

}  // namespace plateau
