#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "core/error.h"
#include "core/string_table.h"
#include "graph/graph.h"

namespace plateau {

// Some of a node's inputs, by position.
class InputSet {
 public:
  constexpr InputSet() = default;
  constexpr InputSet(std::initializer_list<int> inputs) {
    for (const int input : inputs) bits_ |= 1U << input;
  }
  // `first` and every input after it.
  static constexpr InputSet from(int first) {
    InputSet set;
    set.bits_ = ~0U << first;
    return set;
  }
  static constexpr InputSet all() { return from(0); }

  constexpr bool contains(size_t input) const {
    return ((bits_ >> std::min<size_t>(input, kDistinct)) & 1U) != 0;
  }
  constexpr void add(InputSet more) { bits_ |= more.bits_; }
  constexpr void keep(InputSet only) { bits_ &= only.bits_; }

  // The inputs from this one on share a bit.
  static constexpr int kDistinct = 31;

 private:
  uint32_t bits_ = 0;
};

// What the planner must know of an operator. Setup's functions of the same names explain each.
struct Traits {
  InputSet readsValues;
  InputSet readsShapeOnly;
  InputSet acceptsStrides;
  InputSet acceptsSpecial;
  InputSet acceptsEncoded;
  InputSet overwritesState;
  InputSet streams;
  bool sizeDependsOnData = false;
  bool neverFold = false;
};

// What an operator's constructor sees: attributes and types, but no shapes and no values.
class Setup {
 public:
  static constexpr int kAny = INT_MAX;

  Setup(const Node& node, StringTable& strings);

  // Call it first. The first `leastInputs` must be present, and all of them if `mostInputs` is kAny.
  void arity(int leastInputs, int mostInputs, int leastOutputs = 1, int mostOutputs = 1) const;
  std::string_view op() const { return node_.op; }
  int opset() const { return node_.opset; }
  const Attributes& attributes() const { return node_.attributes; }
  // A model is refused if it has an attribute that the constructor has not read. These two count as
  // reading. The first is for attributes that cannot change the result: say why beside the call.
  void ignoreAttributes(std::initializer_list<std::string_view> names) const;
  // The pass that replaces the node reads these, or hands them to an operator that does.
  void deferAttributes(std::initializer_list<std::string_view> names) const { ignoreAttributes(names); }
  int inputCount() const { return static_cast<int>(node_.inputs.size()); }
  int outputCount() const { return static_cast<int>(node_.outputs.size()); }
  bool hasInput(int input) const { return node_.input(input) != nullptr; }
  // Undefined where the input is left out.
  DataType inputType(int input) const;
  // The index that stands for `text` in string tensors.
  uint32_t intern(std::string_view text) { return strings_.intern(text); }

  // These skip inputs that are left out.
  void requireTypes(InputSet inputs, TypeSet allowed) const;
  // Returns the type.
  DataType requireSameType(InputSet inputs) const;
  // Chooses the type in which compute sees these inputs, which must share a type. It is their own type if
  // that is in `kernelTypes`, and else the narrowest one there that holds all of its values (float32 for
  // float16, int32 for int8). Casts are then added around the node, so still declare the output types that
  // ONNX specifies. Fails with Unsupported if no kernel type will do.
  DataType computeIn(InputSet inputs, TypeSet kernelTypes);
  // Has an input cast to `type` whatever its own is, although that may round it.
  void castTo(int input, DataType type) {
    if (hasInput(input)) kernelInputTypes_[input] = type;
  }
  // Outputs have the type of input 0 unless this says otherwise. Ignored past outputCount().
  void outputType(int output, DataType type);

  // Prepare reads these inputs' elements. Where an estimate cannot know them, prepare is not called.
  void readsValues(InputSet inputs) { traits_.readsValues.add(inputs); }
  // Compute never reads these. A weight that is only used so is never brought into the heap.
  void readsShapeOnly(InputSet inputs) { traits_.readsShapeOnly.add(inputs); }
  // These come with whatever strides they have. All others are made contiguous first.
  void acceptsStrides(InputSet inputs) { traits_.acceptsStrides.add(inputs); }
  // These may be sequences, empty optionals or of a 4-bit type. All others are refused if they are.
  void acceptsSpecial(InputSet inputs) { traits_.acceptsSpecial.add(inputs); }
  // These may have an encoded type (see DataType), and must accept strides. All others are decoded first.
  void acceptsEncoded(InputSet inputs) { traits_.acceptsEncoded.add(inputs); }
  // Prepare may extend these with an undo log.
  void overwritesState(InputSet inputs) { traits_.overwritesState.add(inputs); }
  // Compute reads these only through Compute::read, so a weight can go from its file to its packed
  // place without ever being in the heap whole.
  void streams(InputSet inputs) { traits_.streams.add(inputs); }
  // Prepare calls Prepare::dependsOnData.
  void sizeDependsOnData() { traits_.sizeDependsOnData = true; }
  // Equal inputs may give other outputs (random numbers), or the node must stay in the graph.
  void neverFold() { traits_.neverFold = true; }

  // The results, for whoever made the Setup.
  const Traits& traits() const { return traits_; }
  const std::vector<DataType>& outputTypes() const { return outputTypes_; }
  const std::vector<DataType>& kernelInputTypes() const { return kernelInputTypes_; }

 private:
  ErrorCode mismatchCode() const;

  const Node& node_;
  StringTable& strings_;
  Traits traits_;
  std::vector<DataType> outputTypes_;
  std::vector<DataType> kernelInputTypes_;
};

}  // namespace plateau
