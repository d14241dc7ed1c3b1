#pragma once

#include <cstdint>
#include <string_view>

#include "passes/framework/rewriter.h"

namespace plateau {

// Passes run in this order, and by name within a stage. Those marked optional only make a model faster
// or smaller, and tests compare results with and without them.
enum class Stage : uint8_t {
  Expand,        // Operators that are defined as other operators.
  Precision,     // Optional: casts around float16 and quantised values.
  Simplify,      // Optional: nodes that do nothing, or that repeat another.
  Recognize,     // Optional: GELU, HardSwish, LayerNormalization and the like, from their pieces.
  FuseBlocks,    // Optional: attention and quantised products, while they are still plain MatMuls.
  Lower,         // Products and convolutions become our own operators over packed weights.
  FuseEpilogue,  // Optional: what follows a product moves into its weights and its store.
  Pack,          // For lowerings that wait to pack their weights until those are final.
  FuseChains,    // Optional: the elementwise operators that are left.
};

// Each pass's file defines one of these at namespace scope. The rule is shown every node once, in
// order, subgraphs included; it looks back through the node's producers, and may replace its outputs.
// It is not shown the nodes that it emits, but sees them as the producers of later ones.
class Pass {
 public:
  using Rule = void (*)(Rewriter& rewriter, const Node& node);

  Pass(Stage stage, std::string_view name, Rule rule) noexcept;

  static const Pass* first();
  const Pass* next() const { return next_; }
  bool isOptional() const {
    return stage_ != Stage::Expand && stage_ != Stage::Lower && stage_ != Stage::Pack;
  }
  Rule rule() const { return rule_; }

 private:
  Stage stage_;
  std::string_view name_;
  Rule rule_;
  mutable const Pass* next_;
};

}  // namespace plateau
