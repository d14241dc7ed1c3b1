// RNN, GRU and LSTM. passes/lower/recurrent.cpp turns each into its plateau.* form over packed weights.
#include "kernels/recurrent/recurrent.h"

#include <algorithm>
#include <string_view>

#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"
#include "ops/recurrent/recurrent_weights.h"

namespace plateau {
namespace {

using kernels::Cell;
using kernels::GateFunction;
using In = RecurrentInput;

struct KnownFunction {
  std::string_view name;
  int parameters;
  GateFunction defaults;
};

constexpr KnownFunction kKnownFunctions[] = {
    {"sigmoid", 0, {GateFunction::Kind::Sigmoid}},
    {"tanh", 0, {GateFunction::Kind::Tanh}},
    {"relu", 0, {GateFunction::Kind::Relu}},
    {"softsign", 0, {GateFunction::Kind::Softsign}},
    {"softplus", 0, {GateFunction::Kind::Softplus}},
    {"leakyrelu", 1, {GateFunction::Kind::LeakyRelu, 0.01F}},
    {"thresholdedrelu", 1, {GateFunction::Kind::ThresholdedRelu, 1}},
    {"elu", 1, {GateFunction::Kind::Elu, 1}},
    {"hardsigmoid", 2, {GateFunction::Kind::HardSigmoid, 0.2F, 0.5F}},
    {"affine", 2, {GateFunction::Kind::Affine, 1, 0}},
    {"scaledtanh", 2, {GateFunction::Kind::ScaledTanh, 1, 1}},
};

// Exporters differ in their capitals.
const KnownFunction& findFunction(std::string_view name) {
  for (const KnownFunction& known : kKnownFunctions) {
    if (std::ranges::equal(name, known.name, [](char a, char b) { return (a | 0x20) == b; })) return known;
  }
  unsupported("the activation \"{}\" is not supported", name);
}

class Unpacked : public LoweredOperator {
 public:
  Unpacked(Setup& setup, Cell cell, bool isQuantized) : LoweredOperator(setup) {
    const bool isLstm = cell == Cell::Lstm;
    setup.arity(3, isQuantized ? In::PackedW : isLstm ? In::WScale : In::InitialCell, 0, isLstm ? 3 : 2);
    setup.deferAttributes(
        {"activation_alpha", "activation_beta", "activations", "clip", "direction", "hidden_size", "layout"});
    if (isLstm) setup.deferAttributes({"input_forget"});
    if (cell == Cell::Gru) setup.deferAttributes({"linear_before_reset"});
    setup.requireTypes({In::X}, kFloatTypes);
    setup.requireTypes({In::Lengths}, {DataType::Int32});
    InputSet reals{In::X,         In::Bias,   In::InitialHidden, In::InitialCell,
                   In::Peepholes, In::WScale, In::RScale};
    if (isQuantized) {
      for (int input = In::WScale; input <= In::RZero; ++input)
        require(setup.hasInput(input), "input {} is missing", input);
      setup.requireTypes({In::W, In::R}, kByteTypes);
      setup.requireSameType({In::W, In::WZero});
      setup.requireSameType({In::R, In::RZero});
    } else {
      reals.add({In::W, In::R});
    }
    setup.computeIn(reals, {DataType::Float32});
  }
};

class Recurrent : public Operator {
 public:
  Recurrent(Setup& setup, Cell cell)
      : direction_(static_cast<Direction>(
            setup.attributes().choice("direction", {"forward", "reverse", "bidirectional"}))),
        directions_(direction_ == Direction::Both ? 2 : 1),
        declaredWidth_(countAttribute(setup, "hidden_size", 0, 0)),
        isBatchFirst_(setup.attributes().flag("layout")),
        inputWeights_(In::W, cell),
        recurrentWeights_(In::R, cell) {
    const Attributes& attributes = setup.attributes();
    setup.readsShapeOnly({In::W, In::R});
    setup.acceptsStrides({In::X});
    layer_.cell = cell;
    layer_.clip = attributes.real("clip", 0);
    require(layer_.clip >= 0, "clip cannot be {}", layer_.clip);
    layer_.couplesInputAndForget = attributes.flag("input_forget");
    layer_.resetsAfterProduct = attributes.flag("linear_before_reset");
    layer_.inputWeights = &inputWeights_;
    layer_.recurrentWeights = &recurrentWeights_;
    readFunctions(attributes);
  }

  void prepare(Prepare& call) override {
    requireRank(call, In::X, 3, "X");
    const Shape& x =
        (isBatchFirst_ ? call.requireOrder(In::X, {1, 0, 2}) : call.requireContiguous(In::X)).shape;
    const int64_t steps = x[isBatchFirst_ ? 1 : 0];
    const int64_t samples = x[isBatchFirst_ ? 0 : 1];
    const int64_t width = requireRank(call, In::R, 3, "R")[call.hasInput(In::RScale) ? 1 : 2];
    require(declaredWidth_ == 0 || declaredWidth_ == width, "hidden_size is {}, but R has the shape {}",
            declaredWidth_, call.input(In::R).shape);
    const Shape biases{directions_, 2 * width * kernels::gateCount(layer_.cell)};
    biases.count();
    const Shape state =
        isBatchFirst_ ? Shape{samples, directions_, width} : Shape{directions_, samples, width};
    state.count();
    requireShape(call, In::Bias, biases, "B");
    requireShape(call, In::Lengths, {samples}, "sequence_lens");
    requireShape(call, In::InitialHidden, state, "initial_h");
    requireShape(call, In::InitialCell, state, "initial_c");
    requireShape(call, In::Peepholes, {directions_, 3 * width}, "P");

    layer_.steps = static_cast<int>(steps);
    layer_.samples = static_cast<int>(samples);
    layer_.depth = static_cast<int>(x[2]);
    layer_.width = static_cast<int>(width);
    inputWeights_.prepare(call, directions_, layer_.width, layer_.depth,
                          kernels::recurrenceInputRows(layer_));
    recurrentWeights_.prepare(call, directions_, layer_.width, layer_.width, samples);
    scratch_ = call.scratch<float>(kernels::recurrenceScratchCount(layer_));

    // Exporters join the two directions with a Transpose and a Reshape. Storing the direction axis next to
    // the hidden axis makes both of those views.
    if (call.wants(0) && isBatchFirst_) call.output(0, {samples, steps, directions_, width});
    if (call.wants(0) && !isBatchFirst_) call.output(0, {steps, directions_, samples, width}, {0, 2, 1, 3});
    if (call.wants(1)) call.output(1, state);
    if (call.wants(2)) call.output(2, state);
  }

  // By the items of the batch, where all the outputs have that on one axis.
  bool reach(Cut& cut) override {
    const int batch = isBatchFirst_ ? 0 : 1;
    for (const int input : {In::X, In::InitialHidden, In::InitialCell}) {
      if (cut.hasInput(input)) cut.sameRows(input, batch);
    }
    if (cut.hasInput(In::Lengths)) cut.sameRows(In::Lengths, 0);
    return isBatchFirst_ ? cut.axis == 0 : cut.axis == 2 && cut.wantsOnlyFirst();
  }

  void compute(Compute& call) override {
    layer_.inputs = call.in<float>(In::X);
    layer_.lengths = call.in<int32_t>(In::Lengths);
    for (int sample = 0; layer_.lengths != nullptr && sample < layer_.samples; ++sample) {
      const int length = layer_.lengths[sample];
      require(length >= 0 && length <= layer_.steps, "sequence_lens is {}, for a sequence of {}", length,
              layer_.steps);
    }
    const int width = layer_.width;
    for (int direction = 0; direction < directions_; ++direction) {
      const auto stateOf = [&](const float* data) -> kernels::StateView {
        if (data == nullptr) return {};
        return {const_cast<float*>(data) + direction * width * (isBatchFirst_ ? 1 : layer_.samples),
                width * (isBatchFirst_ ? directions_ : 1)};
      };
      layer_.isReversed = direction == 1 || direction_ == Direction::Reverse;
      std::ranges::copy(functions_[direction], layer_.functions);
      layer_.peepholes =
          call.hasInput(In::Peepholes) ? call.in<float>(In::Peepholes) + direction * 3 * width : nullptr;
      layer_.initialHidden = stateOf(call.in<float>(In::InitialHidden));
      layer_.initialCell = stateOf(call.in<float>(In::InitialCell));
      layer_.finalHidden = stateOf(call.out<float>(1));
      layer_.finalCell = stateOf(call.out<float>(2));
      layer_.outputs = {};
      if (call.wants(0)) {
        const int both = directions_ * width;
        layer_.outputs = {call.out<float>(0) + direction * width, both * (isBatchFirst_ ? layer_.steps : 1),
                          both * (isBatchFirst_ ? 1 : layer_.samples)};
      }
      inputWeights_.select(call, direction);
      recurrentWeights_.select(call, direction);
      kernels::recur(layer_, call.scratch(scratch_));
    }
  }

 private:
  enum class Direction : uint8_t { Forward, Reverse, Both };

  // Only the functions that have an alpha or a beta take one from those lists.
  void readFunctions(const Attributes& attributes) {
    const int each = static_cast<int>(layer_.cell) + 1;
    const auto names = attributes.texts("activations");
    // An RNN's default list has two names, whatever its direction.
    require(names.empty() || std::ssize(names) == each * directions_ || (each == 1 && names.size() == 2),
            "it needs {} activations, not {}", each * directions_, names.size());
    std::span<const float> lists[] = {attributes.reals("activation_alpha"),
                                      attributes.reals("activation_beta")};
    for (int i = 0; i < each * directions_; ++i) {
      const std::string_view usual = each > 1 && i % each == 0 ? "sigmoid" : "tanh";
      const KnownFunction& known = findFunction(names.empty() ? usual : names[i]);
      GateFunction& function = functions_[i / each][i % each] = known.defaults;
      for (int list = 0; list < known.parameters; ++list) {
        if (lists[list].empty()) continue;
        (list == 0 ? function.alpha : function.beta) = lists[list].front();
        lists[list] = lists[list].subspan(1);
      }
    }
  }

  Direction direction_;
  int directions_;
  int declaredWidth_;
  bool isBatchFirst_;
  GateFunction functions_[2][3];
  PackedGates inputWeights_;
  PackedGates recurrentWeights_;
  kernels::Recurrence layer_;
  Scratch<float> scratch_;
};

constexpr OperatorEntry kOperators[] = {
    {"RNN", create<Unpacked, Cell::Rnn, false>},
    {"GRU", create<Unpacked, Cell::Gru, false>},
    {"LSTM", create<Unpacked, Cell::Lstm, false>},
    {"com.microsoft.DynamicQuantizeLSTM", create<Unpacked, Cell::Lstm, true>},
    {"plateau.RNN", create<Recurrent, Cell::Rnn>},
    {"plateau.GRU", create<Recurrent, Cell::Gru>},
    {"plateau.LSTM", create<Recurrent, Cell::Lstm>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
