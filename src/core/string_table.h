#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace plateau {

// Every string that a model can put in a tensor. A string tensor holds indices, so equal strings are
// equal integers. Index 0 is the empty string; the caller numbers its own strings from size() up.
class StringTable {
 public:
  StringTable() { intern(""); }

  uint32_t intern(std::string_view text) {
    const auto [entry, added] = indices_.try_emplace(std::string(text), size());
    if (added) texts_.push_back(entry->first);
    return entry->second;
  }
  uint32_t size() const { return static_cast<uint32_t>(texts_.size()); }
  std::string_view operator[](uint32_t index) const { return texts_[index]; }

 private:
  std::unordered_map<std::string, uint32_t> indices_;
  std::vector<std::string_view> texts_;
};

}  // namespace plateau
