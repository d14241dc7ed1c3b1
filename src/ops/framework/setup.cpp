#include "ops/framework/setup.h"

#include "core/error.h"

namespace plateau {
namespace {

// The types that hold every value of `type`, narrowest first. Integers stay integers if they can.
std::span<const DataType> widerTypes(DataType type) {
  using enum DataType;
  static constexpr DataType kForSmallIntegers[] = {Int32, Int64, Float32, Float64};
  static constexpr DataType kForBool[] = {UInt8, Int32, Int64, Float32, Float64};
  static constexpr DataType kForWords[] = {Int64, Float64};
  static constexpr DataType kForFloats[] = {Float32, Float64};
  switch (type) {
    case Bool:
      return kForBool;
    case Int8:
    case UInt8:
    case Int16:
    case UInt16:
      return kForSmallIntegers;
    case Int32:
    case UInt32:
      return kForWords;
    case Float16:
    case BFloat16:
    case Float32:
      return kForFloats;
    default:
      return kTinyFloatTypes.contains(type) ? kForFloats : std::span<const DataType>();
  }
}

}  // namespace

Setup::Setup(const Node& node, StringTable& strings)
    : node_(node), strings_(strings), outputTypes_(node.outputs.size(), inputType(0)) {
  for (int input = 0; input < inputCount(); ++input) kernelInputTypes_.push_back(inputType(input));
}

void Setup::arity(int leastInputs, int mostInputs, int leastOutputs, int mostOutputs) const {
  if (inputCount() > mostInputs)
    fail(mismatchCode(), "it takes at most {} inputs, not {}", mostInputs, inputCount());
  const int needed = mostInputs == kAny ? std::max(leastInputs, inputCount()) : leastInputs;
  for (int input = 0; input < needed; ++input) require(hasInput(input), "input {} is missing", input);
  if (outputCount() < leastOutputs || outputCount() > mostOutputs)
    fail(mismatchCode(), "it cannot have {} outputs", outputCount());
}

// onnxruntime gives its own operators more inputs, outputs and types without a new version number, so a
// node that goes beyond what we know of one may well be valid.
ErrorCode Setup::mismatchCode() const {
  return op().starts_with("com.microsoft.") ? ErrorCode::Unsupported : ErrorCode::InvalidInput;
}

void Setup::ignoreAttributes(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) attributes().find(name);
}

DataType Setup::inputType(int input) const {
  return hasInput(input) ? node_.inputs[input]->type : DataType::Undefined;
}

void Setup::requireTypes(InputSet inputs, TypeSet allowed) const {
  for (int input = 0; input < inputCount(); ++input) {
    if (!inputs.contains(input) || !hasInput(input)) continue;
    const DataType type = inputType(input);
    if (allowed.contains(type)) continue;
    // ONNX allows these in more operators with every opset.
    if (type == DataType::BFloat16 || kTinyFloatTypes.contains(type))
      unsupported("input {} is of type {}, which is not supported there", input, type);
    fail(mismatchCode(), "input {} cannot be {}", input, type);
  }
}

DataType Setup::requireSameType(InputSet inputs) const {
  DataType shared = DataType::Undefined;
  for (int input = 0; input < inputCount(); ++input) {
    if (!inputs.contains(input) || !hasInput(input)) continue;
    if (shared == DataType::Undefined) shared = inputType(input);
    if (inputType(input) != shared)
      fail(mismatchCode(), "input {} is {} where {} is needed", input, inputType(input), shared);
  }
  return shared;
}

DataType Setup::computeIn(InputSet inputs, TypeSet kernelTypes) {
  const DataType type = requireSameType(inputs);
  if (type == DataType::Undefined || kernelTypes.contains(type)) return type;
  for (const DataType wider : widerTypes(type)) {
    if (!kernelTypes.contains(wider)) continue;
    for (int input = 0; input < inputCount(); ++input) {
      if (inputs.contains(input) && hasInput(input)) kernelInputTypes_[input] = wider;
    }
    return wider;
  }
  unsupported("{} inputs are not supported", type);
}

void Setup::outputType(int output, DataType type) {
  if (output < outputCount()) outputTypes_[output] = type;
}

}  // namespace plateau
