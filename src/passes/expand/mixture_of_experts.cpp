// MoE and QMoE: each token goes through the k experts that its router scores highest, and their results are
// mixed. An expert is a product, an activation that may be gated, and another product.
#include <cmath>
#include <string>

#include "core/error.h"
#include "passes/passes.h"

namespace plateau {
namespace {

using Values = Rewriter::Values;

class Expansion {
 public:
  Expansion(Rewriter& rewriter, const Node& node)
      : rewriter_(rewriter),
        node_(node),
        attributes_(node.attributes),
        isQuantized_(node.op.ends_with("QMoE")) {}

  Value* emit() {
    Value* x = node_.input(0);
    const Values routes = route();
    Value* tokens = rowsOf(x);
    // A row for each token and expert.
    Value* hidden = activate(rowsOf(product(1, tokens, routes[1])),
                             hasThirdLayer() ? rowsOf(product(3, tokens, routes[1])) : nullptr);
    Value* results = product(2, hidden, rewriter_.emit("Flatten", {routes[1]}, {{"axis", 2}}));
    Value* byToken = rewriter_.emit(
        "Concat", {shapeOf(routes[1]), rewriter_.emit("Shape", {x}, {{"start", -1}})}, {{"axis", 0}});
    Value* shares = rewriter_.emit("Unsqueeze", {routes[0], rewriter_.integers({2})});
    Value* weighted = rewriter_.emit("Mul", {reshaped(results, byToken), shares});
    return reshaped(rewriter_.emit("ReduceSum", {weighted, rewriter_.integers({1})}), shapeOf(x));
  }

 private:
  Value* shapeOf(Value* value) { return rewriter_.emit("Shape", {value}); }
  Value* reshaped(Value* value, Value* shape) {
    return rewriter_.emit("Reshape", {value, shape}, {{"allowzero", 1}});
  }
  Value* rowsOf(Value* value) { return rewriter_.emit("Flatten", {value}, {{"axis", -1}}); }
  Value* asFloats(Value* value) {
    return value != nullptr ? rewriter_.cast(value, DataType::Float32) : nullptr;
  }
  bool hasThirdLayer() const { return node_.input(isQuantized_ ? 8 : 6) != nullptr; }

  // Each token's shares, and the experts that they are of.
  Values route() {
    Value* scores = node_.input(1);
    Value* given = node_.input(14);
    Value* k = rewriter_.integers({attributes_.integer("k", 1)});
    Values top = rewriter_.emitMany("TopK", {scores, k}, 2);
    const bool normalizes = attributes_.flag("normalize_routing_weights");
    // Here onnxruntime's QMoE normalises whatever the attribute says.
    if (given == nullptr && (normalizes || isQuantized_))
      return {rewriter_.emit("Softmax", {top[0]}), top[1]};
    Value* all = given != nullptr ? asFloats(given) : rewriter_.emit("Softmax", {scores});
    top[0] = rewriter_.emit("GatherElements", {all, top[1]}, {{"axis", 1}});
    if (normalizes)
      top[0] =
          rewriter_.emit("Div", {top[0], rewriter_.emit("ReduceSum", {top[0], rewriter_.integers({1})})});
    return top;
  }

  // The inputs of layer 1, 2 or 3 are its weights, in QMoE its scales, and its bias. QMoE's zero points come
  // later.
  Value* product(int layer, Value* rows, Value* experts) {
    const int first = 2 + (layer - 1) * (isQuantized_ ? 3 : 2);
    Values inputs{rows, node_.input(first), experts, asFloats(node_.input(first + (isQuantized_ ? 2 : 1)))};
    Attributes attributes{{"transB", 1}};
    if (isQuantized_) {
      inputs.push_back(node_.input(first + 1));
      inputs.push_back(node_.input(10 + layer));
      const std::string own = "fc" + std::to_string(layer) + "_expert_weight_bits";
      attributes.set({"bits", attributes_.integer(own, attributes_.integer("expert_weight_bits", 4))});
    }
    return rewriter_.emit("plateau.ExpertMatMul", inputs, attributes);
  }

  // `linear` is null unless the expert has a third layer.
  Value* activate(Value* gate, Value* linear) {
    const std::string_view type = attributes_.text("activation_type", "relu");
    const int64_t fusion = attributes_.integer("swiglu_fusion", 0);
    if ((type == "swiglu" || type == "geglu") && linear == nullptr) {
      // Models from before swiglu_fusion leave it out, and are interleaved.
      const Values halves = fusion == 2
                                ? rewriter_.emitMany("Split", {gate}, 2, {{"axis", 1}, {"num_outputs", 2}})
                                : Values{everyOther(gate, 0), everyOther(gate, 1)};
      gate = halves[0];
      linear = halves[1];
    }
    if (type == "swiglu") {
      if (const float limit = attributes_.real("swiglu_limit", INFINITY); std::isfinite(limit)) {
        gate = rewriter_.emit("Min", {gate, rewriter_.scalar(limit)});
        linear = rewriter_.emit("Clip", {linear, rewriter_.scalar(-limit), rewriter_.scalar(limit)});
      }
      gate = rewriter_.emit("Swish", {gate}, {{"alpha", attributes_.real("activation_alpha", 1)}});
      linear = rewriter_.emit("Add", {linear, rewriter_.scalar(attributes_.real("activation_beta", 0))});
    } else if (type == "gelu" || type == "geglu") {
      gate = rewriter_.emit("Gelu", {gate}, {{"approximate", "tanh"}});
    } else if (type == "relu" || type == "relu2") {
      gate = rewriter_.emit("Relu", {gate});
      if (type == "relu2") gate = rewriter_.emit("Mul", {gate, gate});
    } else if (type == "silu") {
      gate = rewriter_.emit("Swish", {gate});
    } else if (type != "identity") {
      unsupported("the activation '{}' is not supported", type);
    }
    return linear != nullptr ? rewriter_.emit("Mul", {gate, linear}) : gate;
  }

  Value* everyOther(Value* rows, int64_t first) {
    return rewriter_.emit("Slice", {rows, rewriter_.integers({first}), rewriter_.integers({INT64_MAX}),
                                    rewriter_.integers({1}), rewriter_.integers({2})});
  }

  Rewriter& rewriter_;
  const Node& node_;
  const Attributes& attributes_;
  bool isQuantized_;
};

}  // namespace

void expandMixtureOfExperts(Rewriter& rewriter, const Node& node) {
  if (node.op != "com.microsoft.MoE" && node.op != "com.microsoft.QMoE") return;
  rewriter.replace(node.output(), Expansion(rewriter, node).emit());
}

}  // namespace plateau
