// Finds layer and RMS norms where an exporter has spelled them out, and then their scales and shifts.
#include <algorithm>

#include "passes/passes.h"

namespace plateau {
namespace {

struct Mean {
  Value* input = nullptr;
  // How many of the last axes it is over.
  int axes = 0;
};

// A ReduceMean over the last axes, which it keeps. Otherwise the input is null.
Mean matchMean(const Node* node) {
  if (node == nullptr || !node->attributes.flag("keepdims", true)) return {};
  const auto listed = node->attributes.integers("axes");
  if (listed.size() > limits::kRank) return {};
  const Shape axes =
      node->input(1) != nullptr ? Rewriter::knownIntegers(node->input(1)).value_or(Shape{}) : Shape(listed);
  const int rank = node->input(0)->rank;
  for (int fromEnd = 1; fromEnd <= axes.rank(); ++fromEnd) {
    const bool isListed = std::ranges::contains(axes, -fromEnd) ||
                          (rank >= fromEnd && std::ranges::contains(axes, rank - fromEnd));
    if (!isListed) return {};
  }
  return axes.empty() ? Mean{} : Mean{node->input(0), axes.rank()};
}

// A constant that cannot add axes to what it meets, which has at least one.
std::optional<double> knownNumber(const Value* value) {
  const auto number = Rewriter::knownScalar(value);
  return number && value->known()->rank() <= 1 ? number : std::nullopt;
}

bool isSquareOf(const Node* node, const Value* value) {
  if (node == nullptr || node->input(0) != value) return false;
  return node->op == "Mul" ? node->input(1) == value
                           : node->op == "Pow" && knownNumber(node->input(1)) == 2.0;
}

// The x of x - mean(x), or null.
Value* uncentered(const Rewriter& rewriter, const Value* value, int axes) {
  const Node* sub = rewriter.producer(value, "Sub");
  if (sub == nullptr) return nullptr;
  const Mean mean = matchMean(rewriter.producer(sub->input(1), "ReduceMean"));
  return mean.input == sub->input(0) && mean.axes == axes ? mean.input : nullptr;
}

// x / sqrt(`radicand`), if that is mean(x * x) + epsilon. Otherwise null.
Value* emitNorm(Rewriter& rewriter, Value* x, const Value* radicand) {
  const Node* add = rewriter.soleProducer(radicand, "Add");
  for (int side = 0; add != nullptr && side < 2; ++side) {
    const auto epsilon = knownNumber(add->input(1 - side));
    const Mean mean = matchMean(rewriter.soleProducer(add->input(side), "ReduceMean"));
    const Node* square = rewriter.soleProducer(mean.input);
    if (!epsilon || square == nullptr || !isSquareOf(square, square->input(0))) continue;
    // Some exporters subtract the mean twice, once for each use.
    Value* source = uncentered(rewriter, x, mean.axes);
    const bool isCentered = source != nullptr && source == uncentered(rewriter, square->input(0), mean.axes);
    if (!isCentered && square->input(0) != x) continue;
    return rewriter.emit(isCentered ? "plateau.LayerNorm" : "plateau.RmsNorm", {isCentered ? source : x},
                         {{"axis", -mean.axes}, {"epsilon", *epsilon}});
  }
  return nullptr;
}

const Value* underRoot(const Rewriter& rewriter, const Value* value) {
  const Node* root = rewriter.soleProducer(value, "Sqrt");
  return root != nullptr ? root->input(0) : nullptr;
}

// The y of 1 / sqrt(y), or null.
const Value* underInverseRoot(const Rewriter& rewriter, const Value* value) {
  const Node* node = rewriter.soleProducer(value);
  if (node == nullptr) return nullptr;
  if (node->op == "Reciprocal") return underRoot(rewriter, node->input(0));
  if (node->op == "Div" && knownNumber(node->input(0)) == 1.0) return underRoot(rewriter, node->input(1));
  return node->op == "Pow" && knownNumber(node->input(1)) == -0.5 ? node->input(0) : nullptr;
}

// The norm that makes `normalized`, with a constant vector as its input `slot`. Otherwise null.
Value* emitWithParameter(Rewriter& rewriter, const Value* normalized, Value* parameter, size_t slot) {
  const Node* norm = rewriter.soleProducer(normalized);
  const Shape* shape = parameter->constantShape();
  if (norm == nullptr || (norm->op != "plateau.LayerNorm" && norm->op != "plateau.RmsNorm") ||
      norm->inputs.size() > slot)
    return nullptr;
  if (shape == nullptr || shape->rank() > -norm->attributes.integer("axis")) return nullptr;
  Rewriter::Values inputs = norm->inputs;
  inputs.resize(slot);
  inputs.push_back(parameter);
  return rewriter.emit(norm->op, inputs, norm->attributes);
}

}  // namespace

void recognizeNorms(Rewriter& rewriter, const Node& node) {
  const bool multiplies = node.op == "Mul";
  if ((!multiplies && node.op != "Div" && node.op != "Add") || node.input(0)->type != DataType::Float32 ||
      node.inputs.size() != 2)
    return;
  Value* norm = nullptr;
  if (node.op == "Div") norm = emitNorm(rewriter, node.input(0), underRoot(rewriter, node.input(1)));
  for (int side = 0; side < 2 && norm == nullptr && node.op != "Div"; ++side) {
    Value* other = node.input(1 - side);
    if (multiplies) norm = emitNorm(rewriter, node.input(side), underInverseRoot(rewriter, other));
    if (norm == nullptr) norm = emitWithParameter(rewriter, node.input(side), other, multiplies ? 1 : 2);
  }
  if (norm != nullptr) rewriter.replace(node.output(), norm);
}

}  // namespace plateau
