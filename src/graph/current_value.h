#pragma once

#include "graph/graph.h"

namespace plateau {

// What stands for a value after all that passes have replaced so far. Null stays null.
template <typename MaybeConstValue>
MaybeConstValue* current(MaybeConstValue* value) {
  while (value != nullptr && value->replacement != nullptr) value = value->replacement;
  return value;
}

}  // namespace plateau
