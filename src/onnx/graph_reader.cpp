#include "onnx/graph_reader.h"

#include <algorithm>
#include <bit>

#include "core/error.h"
#include "graph/node_order.h"
#include "onnx/graph_fields.h"
#include "onnx/long_list.h"
#include "onnx/model_reader.h"
#include "onnx/node_count.h"
#include "onnx/value_info.h"

namespace plateau::onnx {
namespace {

// A TypeProto as one number: the DataType of a tensor or of a sequence of tensors.
int64_t readTypeProto(FileWindow& window, FileRange message, bool inSequence = false) {
  enum : uint8_t { kTensor = 1, kSequence = 4, kElement = 1 };
  for (Fields field(window, message); field.next();) {
    if (field.number() != kTensor && (field.number() != kSequence || inSequence)) continue;
    for (Fields inner(window, field.range()); inner.next();) {
      if (inner.number() != kElement) continue;
      if (field.number() == kSequence) return readTypeProto(window, inner.range(), true);
      const DataType element = typeFromOnnx(inner.integer());
      return static_cast<int64_t>(inSequence ? sequenceOf(element) : element);
    }
  }
  unsupported("a type attribute must be a tensor or a sequence of tensors");
}

std::pair<int, int> supportedOpsets(std::string_view op) {
  if (!op.contains('.')) return {limits::kOldestOpset, limits::kNewestOpset};
  if (op.starts_with("ai.onnx.ml.")) return {1, limits::kNewestMlOpset};
  return {0, INT32_MAX};
}

void checkNodeCount(int64_t count) {
  if (count > limits::kNodes)
    fail(ErrorCode::Limit, "the model has more than the limit of {} nodes", limits::kNodes);
}

}  // namespace

// The names of one graph, or of one call to a function.
struct GraphReader::Scope {
  // An attribute that a function's nodes may refer to, and the scope in which it was written.
  struct Argument {
    FileRange message;
    const Scope* scope;
  };

  // The scope whose names this one also sees. Null for a function, which sees only its own.
  const Scope* outer = nullptr;
  Graph* graph = nullptr;
  const Opsets* opsets = nullptr;
  const std::unordered_map<std::string, Argument>* arguments = nullptr;
  int depth = 0;
  // The call that this scope expands, for the names of its nodes.
  std::string prefix;
  // Null for an input that a call leaves out.
  std::unordered_map<std::string, Value*> values;

  void nestIn(const Scope& parent) {
    depth = parent.depth + 1;
    if (depth > limits::kNesting) {
      fail(ErrorCode::Limit,
           "subgraphs and function calls nest deeper than the limit of {}, or a function calls itself",
           limits::kNesting);
    }
  }
  Value* define(Value* value) {
    require(values.emplace(value->name, value).second, "'{}' is defined twice", value->name);
    return value;
  }
  Value* find(const std::string& name) const {
    if (name.empty()) return nullptr;
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto entry = scope->values.find(name); entry != scope->values.end()) return entry->second;
    }
    fail(ErrorCode::InvalidModel, "'{}' is used, but is no input, weight or output of a node", name);
  }
};

struct GraphReader::NodeProto {
  std::string op;
  std::string name;
  std::string domain;
  std::string overload;
  std::vector<Value*> inputs;
  std::vector<Value*> outputs;
  std::vector<FileRange> attributes;
};

bool isSupportedOpset(const Node& node) {
  const auto [oldest, newest] = supportedOpsets(node.op);
  return node.opset >= oldest && node.opset <= newest;
}

std::string domainOf(std::string written) {
  return written == "ai.onnx" ? std::string() : std::move(written);
}

void setOpset(Node& node, const std::string& domain, const Opsets& opsets) {
  const auto opset = opsets.find(domain);
  node.opset = opset != opsets.end() ? opset->second : 1;
  require(!domain.empty() || opset != opsets.end(), "the model does not say which opset it uses");
  if (isSupportedOpset(node)) return;
  const auto [oldest, newest] = supportedOpsets(node.op);
  unsupported(
      "the model uses opset {}{}{}, but opsets {} to {} are supported: export or convert it to one of those",
      node.opset, domain.empty() ? "" : " of ", domain, oldest, newest);
}

void checkAttributeCount(const Node& node, uint64_t count) {
  // Finding an attribute searches them all, so their number is limited. No real operator comes close.
  constexpr uint64_t kMostAttributes = 256;
  if (count > kMostAttributes) fail(ErrorCode::Limit, "node '{}' has too many attributes", node.name);
}

void readOpsetImport(FileWindow& window, FileRange message, Opsets& opsets) {
  enum : uint8_t { kDomain = 1, kVersion = 2 };
  for (Fields field(window, message); field.next();) {
    if (field.number() != kVersion) continue;
    opsets[domainField(window, message, kDomain)] =
        static_cast<int>(std::clamp<int64_t>(field.integer(), 0, INT32_MAX));
  }
}

void GraphReader::addFunction(FileRange message) {
  const std::string name = qualifiedName(domainField(window_, message, function_field::kDomain),
                                         textField(window_, message, function_field::kName));
  functions_[name + ':' + textField(window_, message, function_field::kOverload)] = message;
}

Graph* GraphReader::readMain(FileRange message, const Opsets& opsets) {
  if (!functions_.empty()) checkNodeCount(countExpandedNodes(window_, functions_, message));
  Scope root;
  root.opsets = &opsets;
  root.depth = -1;
  return readGraph(message, root);
}

Graph* GraphReader::readGraph(FileRange message, const Scope& outer) {
  Graph* graph = model_.addGraph();
  Scope scope{&outer, graph, outer.opsets, outer.arguments, 0, outer.prefix, {}};
  scope.nestIn(outer);
  const bool isMain = scope.depth == 0;
  for (Fields field(window_, message); field.next();) {
    const bool isSparse = field.number() == graph_field::kSparseInitializer;
    if (!isSparse && field.number() != graph_field::kInitializer) continue;
    // A name that is given twice means the later tensor, as in other runtimes.
    Value* weight =
        model_.weights.emplace_back(isSparse ? readSparseTensor(field.range()) : readTensor(field.range()));
    scope.values[weight->name] = weight;
  }
  for (Fields field(window_, message); field.next();) {
    if (field.number() != graph_field::kInput) continue;
    // Old files list their weights as inputs too.
    const auto listed = scope.values.find(textField(window_, field.range(), 1));
    if (listed != scope.values.end() && listed->second->constant != nullptr) continue;
    const ValueInfo& info = graph->inputInfo.emplace_back(readDeclaration(field.range()));
    Value* input = graph->inputs.emplace_back(scope.define(model_.addValue(info.name)));
    if (isMain) input->type = info.type;
  }
  readNodes(message, graph_field::kNode, scope);
  for (Fields field(window_, message); field.next();) {
    if (field.number() != graph_field::kOutput) continue;
    const ValueInfo& info = graph->outputInfo.emplace_back(readDeclaration(field.range()));
    require(graph->outputs.emplace_back(scope.find(info.name)) != nullptr, "a graph output has no value");
  }
  sortNodes(*graph);
  return graph;
}

void GraphReader::readNodes(FileRange message, int nodeField, Scope& scope) {
  // Outputs are defined first, since nodes may come in any order.
  for (Fields field(window_, message); field.next();) {
    if (field.number() != nodeField) continue;
    checkNodeCount(++nodeCount_);
    for (Fields part(window_, field.range()); part.next();) {
      if (part.number() == node_field::kOutput && part.range().length > 0)
        scope.define(model_.addValue(part.text()));
    }
  }
  for (Fields field(window_, message); field.next();) {
    if (field.number() != nodeField) continue;
    const NodeProto proto = readNodeProto(field.range(), scope);
    if (const auto function = functions_.find(proto.op + ':' + proto.overload);
        function != functions_.end()) {
      expandCall(proto, function->second, scope);
    } else if (proto.op == "Constant") {
      addConstant(proto, scope);
    } else {
      addNode(proto, scope);
    }
  }
}

GraphReader::NodeProto GraphReader::readNodeProto(FileRange message, const Scope& scope) {
  NodeProto proto;
  for (Fields field(window_, message); field.next();) {
    if (field.number() == node_field::kInput) proto.inputs.push_back(scope.find(field.text()));
    if (field.number() == node_field::kOutput) proto.outputs.push_back(scope.find(field.text()));
    if (field.number() == node_field::kName) proto.name = field.text();
    if (field.number() == node_field::kOpType) proto.op = field.text();
    if (field.number() == node_field::kAttribute) proto.attributes.push_back(field.range());
    if (field.number() == node_field::kDomain && field.text() != "ai.onnx") proto.domain = field.text();
    if (field.number() == node_field::kOverload) proto.overload = field.text();
  }
  while (!proto.inputs.empty() && proto.inputs.back() == nullptr) proto.inputs.pop_back();
  for (Value*& output : proto.outputs) {
    if (output == nullptr) output = model_.addValue();
    if (proto.name.empty()) proto.name = output->name;
  }
  require(!proto.op.empty(), "node '{}' names no operator", proto.name);
  proto.name = scope.prefix + (proto.name.empty() ? proto.op : proto.name);
  proto.op = qualifiedName(proto.domain, proto.op);
  return proto;
}

void GraphReader::addNode(const NodeProto& proto, const Scope& scope) {
  Node* node = model_.addNode();
  node->op = proto.op;
  node->name = proto.name;
  node->inputs = proto.inputs;
  node->outputs = proto.outputs;
  node->graph = scope.graph;
  attempt(problems_, [&] { setOpset(*node, proto.domain, *scope.opsets); });
  checkAttributeCount(*node, proto.attributes.size());
  for (const FileRange message : proto.attributes) {
    std::optional<Attribute> attribute;
    if (node->op.starts_with("ai.onnx.ml.TreeEnsemble")) attribute = readLongList(window_, message);
    if (!attribute) attribute = readAttribute(message, scope);
    if (!attribute) continue;
    if (attribute->tensor != nullptr && attribute->tensor->constant->source) {
      Constant& constant = *attribute->tensor->constant;
      const bool isRead = attempt(problems_, [&] {
        if (constant.source->range.file != 0)
          unsupported("node '{}' has an attribute in external data", node->name);
        readWeight(window_.files(), *constant.source, constant.tensor.type, allocateElements(constant));
      });
      if (!isRead) attribute->tensor = unreadableTensor({});
    }
    // ONNX leaves names that start with two underscores to tools, for their own notes.
    attribute->isUnread = !attribute->name.starts_with("__");
    node->attributes.set(std::move(*attribute));
  }
  for (Value* output : node->outputs) output->producer = node;
  scope.graph->nodes.push_back(node);
}

void GraphReader::addConstant(const NodeProto& proto, const Scope& scope) {
  std::optional<Attribute> attribute;
  for (const FileRange message : proto.attributes) {
    std::optional<Attribute> next = readAttribute(message, scope);
    if (!next || next->name.starts_with("__")) continue;
    attempt(problems_, [&] {
      const bool isValue = next->name.starts_with("value") || next->name == "sparse_value";
      if (!isValue) unsupported("the attribute '{}' of a Constant is not supported", next->name);
      require(!attribute, "the Constant '{}' must have one value and one output", proto.name);
      attribute = std::move(next);
    });
  }
  require(attribute && proto.outputs.size() == 1, "the Constant '{}' must have one value and one output",
          proto.name);
  Value* held = attribute->tensor != nullptr ? attribute->tensor : listConstant(*attribute);
  Value* output = model_.weights.emplace_back(proto.outputs[0]);
  output->name.insert(0, scope.prefix);
  output->type = held->type;
  output->constant = std::move(held->constant);
}

Value* GraphReader::readTensor(FileRange message) {
  Value* value = nullptr;
  if (attempt(problems_, [&] { value = tensors_.read(message); })) return value;
  return unreadableTensor(textField(window_, message, kTensorName));
}

Value* GraphReader::readSparseTensor(FileRange message) {
  Value* value = nullptr;
  if (attempt(problems_, [&] { value = tensors_.readSparse(message); })) return value;
  constexpr int kValues = 1;
  std::string name;
  for (Fields field(window_, message); field.next();) {
    if (field.number() == kValues) name = textField(window_, field.range(), kTensorName);
  }
  return unreadableTensor(std::move(name));
}

Value* GraphReader::unreadableTensor(std::string name) {
  Value* value = model_.addConstant(DataType::Undefined, {});
  value->name = std::move(name);
  return value;
}

ValueInfo GraphReader::readDeclaration(FileRange message) {
  ValueInfo info;
  if (attempt(problems_, [&] { readValueInfo(window_, message, info); })) return info;
  return {.name = textField(window_, message, 1), .type = info.type};
}

Value* GraphReader::listConstant(const Attribute& attribute) {
  const auto make = [&]<typename T>(DataType type, const std::vector<T>& elements) {
    const bool isList = attribute.name.ends_with('s');
    require(isList || elements.size() == 1, "the attribute '{}' must hold one value", attribute.name);
    Value* value = model_.addConstant(type, isList ? Shape{std::ssize(elements)} : Shape{});
    std::copy(elements.begin(), elements.end(), reinterpret_cast<T*>(allocateElements(*value->constant)));
    return value;
  };
  if (attribute.name.starts_with("value_float")) return make(DataType::Float32, attribute.floats);
  if (attribute.name.starts_with("value_int")) return make(DataType::Int64, attribute.ints);
  require(attribute.name.starts_with("value_string"), "a Constant cannot take its value from '{}'",
          attribute.name);
  std::vector<uint32_t> indices;
  for (const std::string& text : attribute.strings) indices.push_back(model_.strings.intern(text));
  return make(DataType::String, indices);
}

void GraphReader::expandCall(const NodeProto& call, FileRange function, const Scope& caller) {
  // A node's name starts with those of the calls around it. This keeps it short, however deep they nest.
  constexpr size_t kLongestPrefix = 120;
  Opsets opsets = *caller.opsets;
  std::unordered_map<std::string, Scope::Argument> arguments;
  Scope scope{nullptr, caller.graph, &opsets, &arguments, 0, call.name.substr(0, kLongestPrefix) + '/', {}};
  scope.nestIn(caller);
  window_.spend(opsets.size());
  for (const FileRange message : call.attributes) {
    Scope::Argument argument{message, &caller};
    // The attribute may only refer to one of the calling function's. If that one was left out, so is this
    // one, and the function's default applies.
    if (const std::string reference = textField(window_, message, attribute_field::kReference);
        !reference.empty()) {
      if (caller.arguments == nullptr || !caller.arguments->contains(reference)) continue;
      argument = caller.arguments->at(reference);
    }
    arguments.emplace(textField(window_, message, attribute_field::kName), argument);
  }
  size_t inputs = 0;
  std::vector<std::string> outputs;
  for (Fields field(window_, function); field.next();) {
    if (field.number() == function_field::kInput) {
      scope.values[field.text()] = inputs < call.inputs.size() ? call.inputs[inputs] : nullptr;
      ++inputs;
    }
    if (field.number() == function_field::kOutput) outputs.push_back(field.text());
    if (field.number() == function_field::kOpsetImport) readOpsetImport(window_, field.range(), opsets);
    if (field.number() == function_field::kDefaultAttribute) {
      arguments.emplace(textField(window_, field.range(), attribute_field::kName),
                        Scope::Argument{field.range(), &scope});
    }
  }
  require(call.inputs.size() <= inputs && call.outputs.size() <= outputs.size(),
          "node '{}' has more inputs or outputs than the function {}", call.name, call.op);
  readNodes(function, function_field::kNode, scope);
  opsets[""] = limits::kNewestOpset;
  for (size_t output = 0; output < call.outputs.size(); ++output) {
    addNode({"Identity", call.name, "", "", {scope.find(outputs[output])}, {call.outputs[output]}, {}},
            scope);
  }
}

std::optional<Attribute> GraphReader::readAttribute(FileRange message, const Scope& scope) {
  enum : uint8_t { kTypeFloat = 1, kTypeInt = 2, kTypeString = 3 };
  Attribute attribute;
  attribute.name = textField(window_, message, attribute_field::kName);
  // A subgraph that is passed to a function sees the names of the place where it was written. Its depth
  // still counts from the place where it is used.
  Scope owner{&scope, scope.graph, scope.opsets, scope.arguments, scope.depth, scope.prefix, {}};
  if (const std::string reference = textField(window_, message, attribute_field::kReference);
      !reference.empty()) {
    if (scope.arguments == nullptr || !scope.arguments->contains(reference)) return std::nullopt;
    const Scope::Argument& argument = scope.arguments->at(reference);
    message = argument.message;
    owner.outer = argument.scope;
    owner.opsets = argument.scope->opsets;
    owner.arguments = argument.scope->arguments;
  }
  int64_t type = 0;
  for (Fields field(window_, message); field.next();) {
    switch (field.number()) {
      case attribute_field::kFloat:
      case attribute_field::kFloats:
        field.forEachNumber(4, [&](uint64_t bits) {
          attribute.floats.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
        });
        break;
      case attribute_field::kInt:
      case attribute_field::kInts:
        field.forEachNumber(0, [&](uint64_t bits) { attribute.ints.push_back(static_cast<int64_t>(bits)); });
        break;
      case attribute_field::kString:
      case attribute_field::kStrings:
        attribute.strings.push_back(field.text());
        break;
      case attribute_field::kTensor:
        attribute.tensor = readTensor(field.range());
        break;
      case attribute_field::kSparseTensor:
        attribute.tensor = readSparseTensor(field.range());
        break;
      case attribute_field::kGraph:
        attribute.graph = readGraph(field.range(), owner);
        break;
      case attribute_field::kTypeProto:
        if (!attempt(problems_, [&] { attribute.ints.push_back(readTypeProto(window_, field.range())); }))
          attribute.tensor = unreadableTensor({});
        break;
      case attribute_field::kType:
        type = field.integer();
        break;
      default:
        break;
    }
  }
  // Writers that follow proto3 leave out a value of zero.
  if (type == kTypeFloat && attribute.floats.empty()) attribute.floats.push_back(0);
  if (type == kTypeInt && attribute.ints.empty()) attribute.ints.push_back(0);
  if (type == kTypeString && attribute.strings.empty()) attribute.strings.emplace_back();
  return attribute;
}

}  // namespace plateau::onnx
