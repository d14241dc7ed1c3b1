// The field numbers are those of onnxruntime's schema, ort.fbs.
#include "onnx/ort_reader.h"

#include <algorithm>
#include <bit>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "graph/node_order.h"
#include "onnx/flatbuffer.h"
#include "onnx/graph_reader.h"
#include "onnx/value_info.h"

namespace plateau::onnx {
namespace {

void readTensorType(const FlatTable& type, ValueInfo& info) {
  enum : uint8_t { kElementType = 0, kShape = 1 };
  enum : uint8_t { kDimKind = 0, kDimSize = 1, kDimName = 2, kIsSize = 1 };
  if (const uint64_t code = type.number(kElementType, 4); code <= static_cast<uint64_t>(kLastOnnxType))
    info.type = static_cast<DataType>(code);
  info.hasRank = type.table(kShape).isPresent();
  type.table(kShape).forEachTable(0, [&](const FlatTable& dimension) {
    const FlatTable dim = dimension.table(0);
    const auto size = static_cast<int64_t>(dim.number(kDimSize, 8));
    info.dims.push(dim.number(kDimKind, 1) == kIsSize ? std::max(size, ValueInfo::kOpen) : ValueInfo::kOpen);
    info.dimNames.push_back(dim.text(kDimName));
  });
}

void readType(const FlatTable& type, ValueInfo& info) {
  enum : uint8_t { kKind = 1, kValue = 2, kIsTensor = 1, kIsMap = 3, kMapValues = 1 };
  if (type.number(kKind, 1) == kIsTensor) readTensorType(type.table(kValue), info);
  if (type.number(kKind, 1) != kIsMap) return;
  const FlatTable values = type.table(kValue).table(kMapValues);
  if (values.number(kKind, 1) == kIsTensor)
    declareMap(static_cast<int64_t>(values.table(kValue).number(0, 4)), info);
}

class OrtReader {
 public:
  OrtReader(const Files& files, Model& model, Opsets opsets, ProblemList* problems)
      : files_(files), model_(model), opsets_(std::move(opsets)), problems_(problems) {}

  Graph* readGraph(const FlatTable& table) {
    enum : uint8_t {
      kWeights = 0,
      kDeclarations = 1,
      kNodes = 2,
      kInputs = 5,
      kOutputs = 6,
      kSparseWeights = 7
    };
    const bool isMain = scopes_.empty();
    if (scopes_.size() > limits::kNesting)
      fail(ErrorCode::Limit, "subgraphs nest deeper than the limit of {}", limits::kNesting);
    scopes_.emplace_back();
    Graph* graph = model_.addGraph();
    table.forEachTable(
        kWeights, [&](const FlatTable& tensor) { define(model_.weights.emplace_back(readTensor(tensor))); });
    table.forEachTable(kSparseWeights, [&](const FlatTable& sparse) {
      attempt(problems_, [] { unsupported("sparse tensors in an .ort file are not supported"); });
      define(unreadableTensor(sparse.table(0).text(0)));
    });

    std::unordered_map<std::string, FlatTable> types;
    table.forEachTable(kDeclarations, [&](const FlatTable& declared) {
      types.emplace(declared.text(0), declared.table(2));
    });
    const auto declare = [&](std::vector<ValueInfo>& list, const std::string& name) {
      ValueInfo info{.name = name};
      const auto type = types.find(name);
      const bool isRead = type != types.end() && attempt(problems_, [&] { readType(type->second, info); });
      list.push_back(isRead ? info : ValueInfo{.name = name, .type = info.type});
    };
    table.forEachText(kInputs, [&](const std::string& name) {
      // Old files list their weights as inputs too.
      if (const auto listed = scopes_.back().find(name);
          listed != scopes_.back().end() && listed->second->constant != nullptr)
        return;
      declare(graph->inputInfo, name);
      Value* input = graph->inputs.emplace_back(define(model_.addValue(name)));
      if (!isMain) return;
      input->type = graph->inputInfo.back().type;
    });

    // Outputs are defined first, since nodes may come in any order.
    table.forEachTable(kNodes, [&](const FlatTable& node) {
      if (++nodeCount_ > limits::kNodes)
        fail(ErrorCode::Limit, "the model has more than the limit of {} nodes", limits::kNodes);
      node.forEachText(kNodeOutputs, [&](const std::string& name) {
        if (!name.empty()) define(model_.addValue(name));
      });
    });
    table.forEachTable(kNodes, [&](const FlatTable& node) { readNode(node, *graph); });
    table.forEachText(kOutputs, [&](const std::string& name) {
      declare(graph->outputInfo, name);
      require(graph->outputs.emplace_back(find(name)) != nullptr, "a graph output has no value");
    });
    sortNodes(*graph);
    scopes_.pop_back();
    return graph;
  }

 private:
  static constexpr int kNodeOutputs = 9;

  Value* define(Value* value) {
    require(scopes_.back().emplace(value->name, value).second, "'{}' is defined twice", value->name);
    return value;
  }

  Value* find(const std::string& name) const {
    if (name.empty()) return nullptr;
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto entry = scope->find(name); entry != scope->end()) return entry->second;
    }
    fail(ErrorCode::InvalidModel, "'{}' is used, but is no input, weight or output of a node", name);
  }

  void readNode(const FlatTable& table, Graph& graph) {
    enum : uint8_t { kName = 0, kDomain = 2, kOp = 5, kInputs = 8, kAttributes = 10 };
    Node* node = model_.addNode();
    const std::string domain = domainOf(table.text(kDomain));
    node->op = domain.empty() ? table.text(kOp) : domain + '.' + table.text(kOp);
    node->name = table.text(kName);
    node->graph = &graph;
    table.forEachText(kInputs, [&](const std::string& name) { node->inputs.push_back(find(name)); });
    while (!node->inputs.empty() && node->inputs.back() == nullptr) node->inputs.pop_back();
    table.forEachText(kNodeOutputs, [&](const std::string& name) {
      node->outputs.emplace_back(name.empty() ? model_.addValue() : find(name))->producer = node;
      if (node->name.empty()) node->name = name;
    });
    if (node->name.empty()) node->name = node->op;
    attempt(problems_, [&] { setOpset(*node, domain, opsets_); });
    checkAttributeCount(*node, table.vector(kAttributes, 4).length / 4);
    table.forEachTable(kAttributes,
                       [&](const FlatTable& attribute) { node->attributes.set(readAttribute(attribute)); });
    graph.nodes.push_back(node);
  }

  Attribute readAttribute(const FlatTable& table) {
    // The fields from kFloat on are in the order of the types that they hold, which start at 1.
    enum : uint8_t { kName = 0, kType = 2, kFloat, kInt, kString, kTensor, kGraph, kFloats, kInts, kStrings };
    Attribute attribute;
    attribute.name = table.text(kName);
    attribute.isUnread = !attribute.name.starts_with("__");
    const auto addFloat = [&](uint64_t bits) {
      attribute.floats.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    };
    const auto addInt = [&](uint64_t bits) { attribute.ints.push_back(static_cast<int64_t>(bits)); };
    const auto addString = [&](std::string text) { attribute.strings.push_back(std::move(text)); };
    const uint64_t field = table.number(kType, 4) + kFloat - 1;
    if (field == kFloat) addFloat(table.number(kFloat, 4));
    if (field == kInt) addInt(table.number(kInt, 8));
    if (field == kString) addString(table.text(kString));
    if (field == kGraph) attribute.graph = readGraph(table.table(kGraph));
    if (field == kFloats) table.forEachNumber(kFloats, 4, addFloat);
    if (field == kInts) table.forEachNumber(kInts, 8, addInt);
    if (field == kStrings) table.forEachText(kStrings, addString);
    if (field != kTensor) return attribute;
    attribute.tensor = readTensor(table.table(kTensor));
    Constant& constant = *attribute.tensor->constant;
    if (constant.source)
      readWeight(files_, *constant.source, constant.tensor.type, allocateElements(constant));
    return attribute;
  }

  Value* readTensor(const FlatTable& table) {
    Value* value = nullptr;
    return attempt(problems_, [&] { value = describeTensor(table); }) ? value
                                                                      : unreadableTensor(table.text(0));
  }

  Value* describeTensor(const FlatTable& table) {
    enum : uint8_t { kName = 0, kDims = 2, kType = 3, kRawData = 4, kStrings = 5 };
    Shape shape;
    table.forEachNumber(kDims, 8, [&](uint64_t dim) { shape.push(static_cast<int64_t>(dim)); });
    Value* value = model_.addConstant(typeFromOnnx(static_cast<int32_t>(table.number(kType, 4))), shape);
    value->name = table.text(kName);
    Constant& constant = *value->constant;
    // A string's number takes four bytes, and so does its offset in the file.
    const FileRange data =
        value->type == DataType::String ? table.vector(kStrings, 4) : table.vector(kRawData, 1);
    require(data.length == constant.tensor.bytes(),
            "the {} tensor '{}' of shape {} needs {} bytes, but has {}", value->type, value->name, shape,
            constant.tensor.bytes(), data.length);
    if (value->type != DataType::String) {
      constant.source = WeightSource{data};
      return value;
    }
    auto* numbers = reinterpret_cast<uint32_t*>(allocateElements(constant));
    table.forEachText(kStrings, [&](const std::string& text) { *numbers++ = model_.strings.intern(text); });
    return value;
  }

  Value* unreadableTensor(std::string name) {
    Value* value = model_.addConstant(DataType::Undefined, {});
    value->name = std::move(name);
    return value;
  }

  const Files& files_;
  Model& model_;
  Opsets opsets_;
  ProblemList* problems_;
  // The names of the graph being read, last, and of those around it.
  std::vector<std::unordered_map<std::string, Value*>> scopes_;
  int nodeCount_ = 0;
};

}  // namespace

bool isOrtFile(FileWindow& window) {
  constexpr std::string_view kIdentifier = "ORTM";
  uint64_t at = 4;
  return window.whole().length >= at + kIdentifier.size() &&
         std::ranges::all_of(kIdentifier, [&](char letter) { return window.byteAt(at++) == letter; });
}

void readOrtFile(FileWindow& window, Model& model, ProblemList* problems) {
  enum : uint8_t { kVersion = 0, kModel = 1 };
  enum : uint8_t { kOpsets = 1, kGraph = 7, kMetadata = 9 };
  constexpr char kNewestVersion = '6';
  const FlatTable session = FlatTable::root(window);
  const FlatTable table = session.table(kModel);
  if (!table.table(kGraph).isPresent()) fail(ErrorCode::InvalidModel, "the .ort file holds no graph");
  // The first files hold onnxruntime's own version, such as "1.4.0".
  if (const std::string version = session.text(kVersion);
      !version.starts_with("1.") && (version.size() != 1 || version[0] > kNewestVersion))
    unsupported("version '{}' of the .ort format is not supported", version);
  Opsets opsets;
  table.forEachTable(kOpsets, [&](const FlatTable& opset) {
    opsets[domainOf(opset.text(0))] = static_cast<int>(std::min<uint64_t>(opset.number(1, 8), INT32_MAX));
  });
  table.forEachTable(
      kMetadata, [&](const FlatTable& entry) { model.metadata.emplace_back(entry.text(0), entry.text(1)); });
  model.main = OrtReader(window.files(), model, std::move(opsets), problems).readGraph(table.table(kGraph));
}

}  // namespace plateau::onnx
