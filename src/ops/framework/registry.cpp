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

std::unique_ptr<Operator> constructOperator(Setup& setup) {
  const OperatorEntry* entry = findOperator(setup.op());
  if (entry == nullptr) unsupported("it needs the operator {}", setup.op());
  std::unique_ptr<Operator> instance(entry->create(setup));
  instance->traits = setup.traits();
  for (int input = 0; input < setup.inputCount(); ++input) {
    const DataType type = setup.inputType(input);
    if ((isSequence(type) || kSubByteTypes.contains(type)) && !setup.traits().acceptsSpecial.contains(input))
      unsupported("input {} is of type {}, which is not supported there", input, type);
  }
  for (int output = 0; output < setup.outputCount(); ++output)
    require(setup.outputTypes()[output] != DataType::Undefined, "output {} has no type", output);
  return instance;
}

void requireAttributesRead(const Attributes& attributes) {
  Message names;
  int count = 0;
  for (const Attribute& attribute : attributes) {
    if (attribute.isUnread) names.format(count++ == 0 ? "'{}'" : ", '{}'", {attribute.name});
  }
  if (count == 1) unsupported("the attribute {} is not supported", names.text());
  if (count > 1) unsupported("the attributes {} are not supported", names.text());
}

}  // namespace plateau
