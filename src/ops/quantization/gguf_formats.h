#pragma once

#include <cstdint>
#include <string_view>

namespace plateau {

// One of the layouts in which GGUF files store quantised weights: blocks of a fixed size, each with its
// scales.
struct GgufFormat {
  std::string_view name;
  int elements;
  int bytes;
  // Element `index` of a block.
  float (*decode)(const uint8_t* block, int index);
};

// `name` is as in "gguf:q4_0". Null for a format that Plateau lacks.
const GgufFormat* findGgufFormat(std::string_view name);

}  // namespace plateau
