#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "ops/framework/operator.h"

namespace plateau {

struct OperatorEntry {
  // As in Node::op. One entry serves every opset: the constructor asks Setup::opset.
  std::string_view name;
  // The caller owns the result.
  Operator* (*create)(Setup& setup);
};

// For entries: create<Relu>, or create<Reduce, Reduction::Sum> to pass constants after the Setup.
template <typename Op, auto... kArguments>
Operator* create(Setup& setup) {
  return new Op(setup, kArguments...);
}

// Each file of operators defines one of these at namespace scope, which makes its operators known.
class OperatorFamily {
 public:
  explicit OperatorFamily(std::span<const OperatorEntry> entries) noexcept;

  static const OperatorFamily* first();
  const OperatorFamily* next() const { return next_; }
  std::span<const OperatorEntry> entries() const { return entries_; }

 private:
  std::span<const OperatorEntry> entries_;
  const OperatorFamily* next_;
};

// Null if there is none.
const OperatorEntry* findOperator(std::string_view name);

// Runs the constructor of the node's operator. Fails with Unsupported if there is no such operator, or if
// it cannot take the type of an input.
std::unique_ptr<Operator> constructOperator(Setup& setup);
// Follows constructOperator. Fails with Unsupported if the constructor did not read one of the file's
// attributes, since whatever that attribute asks for would not be done.
void requireAttributesRead(const Attributes& attributes);

// Our own operators trust the passes that make them, so a file may not name one.
constexpr bool isInternalOperator(std::string_view name) { return name.starts_with("plateau."); }

}  // namespace plateau
