#include "ops/classical_ml/dictionary.h"

#include <bit>
#include <utility>

namespace plateau {

uint32_t Dictionary::add(uint64_t key, uint32_t number) {
  if (const uint32_t known = find(key); known != kAbsent) return known;
  if (++size_ > entries_.size() / 2) {
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(2 * entries_.size()))) {
      if (entry.number != kAbsent) entries_[placeOf(entry.key)] = entry;
    }
  }
  entries_[placeOf(key)] = {key, number};
  return number;
}

size_t Dictionary::placeOf(uint64_t key) const {
  // Multiples of the golden ratio spread evenly, so consecutive keys seldom meet.
  const size_t size = entries_.size();
  auto place = static_cast<size_t>((key ^ key >> 32) * 0x9E3779B97F4A7C15 >> (64 - std::countr_zero(size)));
  while (entries_[place].number != kAbsent && entries_[place].key != key) place = (place + 1) & (size - 1);
  return place;
}

}  // namespace plateau
