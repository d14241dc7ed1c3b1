#include "ops/framework/registry.h"

#include <utility>

namespace plateau {
namespace {

const OperatorFamily* firstFamily = nullptr;

}  // namespace

OperatorFamily::OperatorFamily(std::span<const OperatorEntry> entries) noexcept
    : entries_(entries), next_(std::exchange(firstFamily, this)) {}

const OperatorFamily* OperatorFamily::first() { return firstFamily; }

const OperatorEntry* findOperator(std::string_view name) {
  for (const OperatorFamily* family = firstFamily; family != nullptr; family = family->next()) {
    for (const OperatorEntry& entry : family->entries()) {
      if (entry.name == name) return &entry;
    }
  }
  return nullptr;
}

}  // namespace plateau
