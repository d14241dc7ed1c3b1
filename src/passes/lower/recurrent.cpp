// Gives RNN, GRU and LSTM their weights packed, which happens once if they are constant.
#include "ops/recurrent/recurrent_weights.h"
#include "passes/lower/quantized_operands.h"
#include "passes/passes.h"

namespace plateau {

void lowerRecurrent(Rewriter& rewriter, const Node& node) {
  const bool isLstm = node.op == "LSTM" || node.op == "com.microsoft.DynamicQuantizeLSTM";
  const bool isGru = node.op == "GRU";
  if (!isLstm && !isGru && node.op != "RNN") return;
  Rewriter::Values inputs = node.inputs;
  inputs.resize(RecurrentInput::PackedW);
  for (const int weight : {RecurrentInput::W, RecurrentInput::R}) {
    Value* plain = inputs[weight];
    // A GRU may multiply its gates at different times, so each is packed apart.
    inputs.push_back(plain->type == DataType::Float32
                         ? rewriter.emit("plateau.PackGates", {plain}, {{"parts", isGru ? 3 : 1}})
                         : emitIntegerPack(rewriter, plain, WeightLayout::RowByRow, 0));
  }
  const char* op = isLstm ? "plateau.LSTM" : isGru ? "plateau.GRU" : "plateau.RNN";
  rewriter.replaceOutputs(
      node, rewriter.emitMany(op, inputs, static_cast<int>(node.outputs.size()), node.attributes));
}

}  // namespace plateau
