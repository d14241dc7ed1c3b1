#pragma once

#include "ops/products/fused_product.h"
#include "passes/framework/rewriter.h"

namespace plateau::fused {

// A plateau.Product or plateau.Conv that a pass is putting together.
struct Draft {
  Draft(std::string_view op, Value* data, Value* weights, const Attributes& attributes);
  explicit Draft(const Node& node);

  Value* emit(Rewriter& rewriter) const { return rewriter.emit(op, inputs, attributes); }

  bool hasActivation() const;
  // The number of output channels, if the weights are constant; otherwise -1.
  int64_t channels() const;
  // The rank of the result, or -1 where unknown.
  int rank() const;
  // `value` as one element for each output channel, if it is a constant that broadcasts so and can
  // change no shape. Otherwise null.
  Value* perChannel(Rewriter& rewriter, Value* value) const;

  std::string_view op;
  Rewriter::Values inputs;
  Attributes attributes;
};

}  // namespace plateau::fused
