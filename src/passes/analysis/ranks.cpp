#include "passes/analysis/ranks.h"

#include <algorithm>

#include "core/limits.h"

namespace plateau {
namespace {

constexpr int kUnknown = -1;

// Names between spaces.
constexpr std::string_view kKeepRank =
    " Identity Cast Dropout Relu LeakyRelu Sigmoid HardSigmoid HardSwish Swish Tanh Erf Gelu Sqrt Reciprocal "
    "Exp Log"
    " Neg Abs Not IsNaN Clip Softmax LogSoftmax LayerNormalization RMSNormalization BatchNormalization"
    " InstanceNormalization GroupNormalization Slice Split Pad Tile Resize MaxPool AveragePool "
    "GlobalAveragePool CumSum"
    " Trilu QuantizeLinear DequantizeLinear DynamicQuantizeLinear com.microsoft.MatMulNBits ";
constexpr std::string_view kBroadcast =
    " Add Sub Mul Div Pow Min Max Sum Mod Where Equal Less LessOrEqual Greater GreaterOrEqual And Or ";

bool isAmong(std::string_view names, const std::string& op) { return names.contains(' ' + op + ' '); }

int rankOf(const Value* value) { return value != nullptr ? value->rank : kUnknown; }

std::optional<int64_t> onlyInteger(const Value* value) {
  const Tensor* known = value != nullptr ? value->known() : nullptr;
  if (known == nullptr || known->count() != 1 || !kIndexTypes.contains(known->type)) return std::nullopt;
  return known->integerAt(0);
}

// Of a list, from `start` up to `end`, each of which counts from the back if it is negative.
int64_t partLength(int64_t length, int64_t start, int64_t end) {
  if (length < 0) return kUnknown;
  const auto place = [&](int64_t at) { return std::clamp<int64_t>(at < 0 ? at + length : at, 0, length); };
  return std::max<int64_t>(place(end) - place(start), 0);
}

// The length of a rank-1 tensor, as far as exporters' ways of building a shape show it.
int64_t lengthOf(const Value* list, int depth = 0) {
  constexpr int kDeepest = 3;
  if (list == nullptr) return kUnknown;
  if (list->constant != nullptr) return list->constant->tensor.count();
  const Node* node = list->producer;
  if (node == nullptr || depth > kDeepest) return kUnknown;
  if (node->op == "Unsqueeze" && rankOf(node->input(0)) == 0) return 1;
  if (node->op == "Cast") return lengthOf(node->input(0), depth + 1);
  if (node->op == "Shape") {
    const Attributes& attributes = node->attributes;
    return partLength(rankOf(node->input(0)), attributes.integer("start", 0),
                      attributes.integer("end", INT64_MAX));
  }
  if (node->op == "Reshape" && onlyInteger(node->input(1)) == -1 && rankOf(node->input(0)) == 0) return 1;
  if (node->op == "Slice" && onlyInteger(node->input(4)).value_or(node->input(4) == nullptr ? 1 : 0) == 1) {
    const auto start = onlyInteger(node->input(1));
    const auto end = onlyInteger(node->input(2));
    return start && end ? partLength(lengthOf(node->input(0), depth + 1), *start, *end) : kUnknown;
  }
  if (node->op != "Concat" || node->inputs.size() > limits::kRank) return kUnknown;
  int64_t total = 0;
  for (const Value* part : node->inputs) {
    const int64_t length = lengthOf(part, depth + 1);
    if (length < 0) return kUnknown;
    total += length;
  }
  return total;
}

int64_t axisCount(const Node& node) {
  const Attribute* axes = node.attributes.find("axes");
  return axes != nullptr ? std::ssize(axes->ints) : lengthOf(node.input(1));
}

int64_t inferRank(const Node& node) {
  const int first = rankOf(node.input(0));
  const int second = rankOf(node.input(1));
  const std::string& op = node.op;
  if (op == "Transpose" && !node.attributes.integers("perm").empty())
    return std::ssize(node.attributes.integers("perm"));
  if (op == "Transpose" || isAmong(kKeepRank, op)) return first;
  if (op == "Shape" || op == "Range") return 1;
  if (op == "Gemm" || op == "Flatten") return 2;
  if (op == "Reshape") return lengthOf(node.input(1));
  if (op == "ConstantOfShape") return lengthOf(node.input(0));
  if (op == "Concat" || op == "Conv" || op == "ConvTranspose") return std::max(first, second);
  if (first < 0) return kUnknown;
  if (op.starts_with("Reduce")) return node.attributes.flag("keepdims", true) ? first : kUnknown;
  if (op == "Unsqueeze") return axisCount(node) > 0 ? first + axisCount(node) : kUnknown;
  if (op == "Squeeze") return axisCount(node) == 1 ? first - 1 : kUnknown;
  if (op == "Expand")
    return lengthOf(node.input(1)) >= 0 ? std::max<int64_t>(first, lengthOf(node.input(1))) : kUnknown;
  if (op == "Gather") return second >= 0 ? first + second - 1 : kUnknown;
  if (op == "MatMul" || op == "MatMulInteger")
    return std::min(first, second) >= 2 ? std::max(first, second) : kUnknown;
  if (!isAmong(kBroadcast, op)) return kUnknown;
  int largest = 0;
  for (const Value* input : node.inputs) {
    if (rankOf(input) < 0) return kUnknown;
    largest = std::max(largest, input->rank);
  }
  return largest;
}

}  // namespace

int firstOutputRank(const Node& node) {
  const int64_t rank = inferRank(node);
  return rank >= 0 && rank <= limits::kRank ? static_cast<int>(rank) : kUnknown;
}

}  // namespace plateau
