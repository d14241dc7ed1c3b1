#include "ops/control/control_flow.h"

#include "ops/framework/registry.h"

namespace plateau {
namespace {

ControlFlow::Direction directionOf(const Attributes& attributes, const char* axesName,
                                   const char* directionsName, size_t index, size_t count) {
  const auto axes = attributes.integers(axesName);
  const auto directions = attributes.integers(directionsName);
  require((axes.empty() || axes.size() == count) && (directions.empty() || directions.size() == count),
          "'{}' and '{}' must have {} values", axesName, directionsName, count);
  return {axes.empty() ? 0 : axes[index], !directions.empty() && directions[index] != 0};
}

// Scan 8 has a batch axis and sequence lengths. A pass rewrites it.
bool isBatchedScan(std::string_view op, int opset) { return op == "Scan" && opset < 9; }

constexpr OperatorEntry kOperators[] = {
    {"If", create<ControlFlow, ControlFlow::Kind::If>},
    {"Loop", create<ControlFlow, ControlFlow::Kind::Loop>},
    {"Scan", create<ControlFlow, ControlFlow::Kind::Scan>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace

ControlFlow::ControlFlow(Setup& setup, Kind kind) : LoweredOperator(setup), kind(kind) {
  if (kind == Kind::If) {
    describeIf(setup);
  } else {
    describeLoop(setup);
  }
}

void ControlFlow::describeIf(Setup& setup) {
  setup.arity(1, 1, 1, Setup::kAny);
  setup.requireTypes({0}, {DataType::Bool});
  setup.readsValues({0});
  const Graph& first = setup.attributes().graph("then_branch");
  const Graph& second = setup.attributes().graph("else_branch");
  require(std::ssize(first.outputs) == setup.outputCount() && second.outputs.size() == first.outputs.size(),
          "both branches must have {} outputs", setup.outputCount());
  for (int output = 0; output < setup.outputCount(); ++output) {
    const DataType type = first.outputs[output]->type;
    require(second.outputs[output]->type == type, "output {} is {} in one branch and {} in the other", output,
            type, second.outputs[output]->type);
    setup.outputType(output, type);
  }
}

void ControlFlow::describeLoop(Setup& setup) {
  const Attributes& attributes = setup.attributes();
  const Graph& body = attributes.graph("body");
  const int skipped = isBatchedScan(setup.op(), setup.opset()) ? 1 : firstCarriedInput();
  if (isBatchedScan(setup.op(), setup.opset())) setup.deferAttributes({"directions"});
  // These describe scan outputs, of which there may be none.
  if (kind == Kind::Scan) setup.ignoreAttributes({"scan_output_axes", "scan_output_directions"});
  const int values = std::max(setup.inputCount() - skipped, 0);
  const int64_t scanned = kind == Kind::Scan ? attributes.integer("num_scan_inputs") : 0;
  require(kind == Kind::Loop || (scanned >= 1 && scanned <= values), "it cannot scan {} of {} inputs",
          scanned, values);
  carriedCount = values - static_cast<int>(scanned);
  const int results = static_cast<int>(body.outputs.size()) - firstCarriedResult();
  require(results >= carriedCount && results == setup.outputCount(),
          "its body has {} outputs, which do not match its own", body.outputs.size());
  for (int input = 0; input < values; ++input) {
    require(setup.hasInput(skipped + input), "input {} is missing", skipped + input);
  }
  if (kind == Kind::Loop) {
    setup.requireTypes({0}, {DataType::Int64});
    setup.requireTypes({1}, {DataType::Bool});
    require(body.outputs[0]->type == DataType::Bool, "its body's condition is {}, not bool",
            body.outputs[0]->type);
    setup.readsValues({0, 1});
    setup.acceptsSpecial(InputSet::from(2));
  }
  for (int input = 0; input < scanned; ++input) {
    scanInputs.push_back(directionOf(attributes, "scan_input_axes", "scan_input_directions", input, scanned));
  }
  for (int output = 0; output < results; ++output) {
    const DataType type = body.outputs[firstCarriedResult() + output]->type;
    setup.outputType(output, type);
    if (output < carriedCount) {
      require(type == setup.inputType(skipped + output), "carried value {} changes from {} to {}", output,
              setup.inputType(skipped + output), type);
      continue;
    }
    require(!isSequence(type), "a scan output cannot be a sequence");
    if (kSubByteTypes.contains(type)) unsupported("a scan output of {} is not supported", type);
    Shape declared = body.outputInfo[firstCarriedResult() + output].dims;
    for (int64_t& dim : declared) dim = std::max<int64_t>(dim, 0);
    scanOutputs.push_back({directionOf(attributes, "scan_output_axes", "scan_output_directions",
                                       output - carriedCount, results - carriedCount),
                           declared});
  }
}

const ControlFlow* ControlFlow::of(const Node& node) {
  if (node.op != "If" && node.op != "Loop" && node.op != "Scan") return nullptr;
  return static_cast<const ControlFlow*>(node.instance.get());
}

void ControlFlow::typeSubgraphInputs(const Node& node) {
  std::vector<DataType> types;
  if (node.op == "Loop") types = {DataType::Int64, DataType::Bool};
  const size_t first = node.op == "If" || isBatchedScan(node.op, node.opset) ? 1 : types.size();
  for (size_t index = first; index < node.inputs.size(); ++index) {
    require(node.inputs[index] != nullptr, "input {} is missing", index);
    const DataType type = node.inputs[index]->type;
    types.push_back(node.op == "SequenceMap" ? elementOf(type) : type);
  }
  for (const Attribute& attribute : node.attributes) {
    if (attribute.graph == nullptr) continue;
    const bool isExpected = node.op == "If"
                                ? attribute.name == "then_branch" || attribute.name == "else_branch"
                                : attribute.name == "body" &&
                                      (node.op == "Loop" || node.op == "Scan" || node.op == "SequenceMap");
    if (!isExpected) unsupported("a subgraph as its attribute '{}' is not supported", attribute.name);
    const std::vector<Value*>& inputs = attribute.graph->inputs;
    require(inputs.size() == types.size(), "'{}' must have {} inputs, not {}", attribute.name, types.size(),
            inputs.size());
    for (size_t index = 0; index < inputs.size(); ++index) inputs[index]->type = types[index];
  }
}

}  // namespace plateau
