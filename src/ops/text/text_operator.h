#pragma once

#include "core/text.h"
#include "ops/framework/operator.h"

namespace plateau {

// An operator that reads or makes text. It is never folded, since texts exist only during a run.
class TextOperator : public Operator {
 protected:
  TextOperator(Setup& setup, int inputs, int outputs = 1) {
    setup.arity(inputs, inputs, outputs, outputs);
    setup.requireTypes(InputSet::all(), {DataType::String});
    setup.neverFold();
  }

  static std::span<const uint32_t> stringsOf(const Tensor& tensor) {
    return {tensor.as<uint32_t>(), static_cast<size_t>(tensor.count())};
  }
};

}  // namespace plateau
