#include <algorithm>

#include "kernels/normalization/normalization.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"

namespace plateau {
namespace {

class EmbedLayerNorm : public Operator {
 public:
  explicit EmbedLayerNorm(Setup& setup) : epsilon_(setup.attributes().real("epsilon", 1e-12F)) {
    setup.arity(1, 9, 1, 3);
    // It only guides onnxruntime's shape inference.
    setup.ignoreAttributes({"mask_index_type"});
    for (const int input : {Words, Positions, Scale, Shift})
      require(setup.hasInput(input), "input {} is missing", input);
    require(setup.hasInput(SegmentIds) == setup.hasInput(Segments),
            "segment_ids and segment_embedding go together");
    setup.requireTypes({WordIds, SegmentIds, Mask, PositionIds}, {DataType::Int32});
    setup.requireTypes({Words}, kFloatTypes);
    setup.computeIn({Words, Positions, Segments, Scale, Shift}, {DataType::Float32});
    setup.outputType(Result, setup.inputType(Words));
    setup.outputType(Sum, setup.inputType(Words));
  }

  void prepare(Prepare& call) override {
    const Shape& tokens = requireRank(call, WordIds, 2, "input_ids");
    const int64_t width = requireRank(call, Words, 2, "word_embedding")[1];
    for (const int table : {Positions, Segments}) {
      if (!call.hasInput(table)) continue;
      requireShape(call, table, {requireRank(call, table, 2, "an embedding")[0], width}, "an embedding");
    }
    requireShape(call, SegmentIds, tokens, "segment_ids");
    requireShape(call, Mask, tokens, "mask");
    requireShape(call, Scale, {width}, "gamma");
    requireShape(call, Shift, {width}, "beta");
    if (call.hasInput(PositionIds) && call.input(PositionIds).shape != Shape{1, tokens[1]}) {
      requireShape(call, PositionIds, tokens, "position_ids");
    }
    call.output(Result, {tokens[0], tokens[1], width});
    call.output(Lengths, {tokens[0]});
    if (call.wants(Sum)) call.output(Sum, {tokens[0], tokens[1], width});
  }

  bool reach(Cut& cut) override {
    if (cut.hasInput(PositionIds) && cut.input(PositionIds).shape[0] > 1) cut.sameRows(PositionIds, 0);
    return cut.takesItems({WordIds, SegmentIds, Mask});
  }

  void compute(Compute& call) override {
    const Shape& shape = call.output(Result).shape;
    const auto length = static_cast<int>(shape[1]);
    const auto tokens = static_cast<int>(shape.count(0, 2));
    const auto width = static_cast<int>(shape[2]);
    float* sums = call.out<float>(call.wants(Sum) ? Sum : Result);
    for (int token = 0; token < tokens; ++token) {
      const float* word = embedding(call, Words, WordIds, token);
      const float* position =
          embedding(call, Positions, PositionIds, call.hasInput(PositionIds) ? token : token % length);
      float* sum = sums + token * width;
      kernels::addRows(word, position, sum, width);
      if (call.hasInput(Segments))
        kernels::addRows(sum, embedding(call, Segments, SegmentIds, token), sum, width);
    }
    kernels::layerNorm<float>({.rows = tokens,
                               .width = width,
                               .epsilon = epsilon_,
                               .from = sums,
                               .to = call.out<float>(Result),
                               .scale = {call.in<float>(Scale)},
                               .shift = {call.in<float>(Shift)}});

    int32_t* lengths = call.out<int32_t>(Lengths);
    const int32_t* mask = call.in<int32_t>(Mask);
    for (int sample = 0; lengths != nullptr && sample < shape[0]; ++sample) {
      lengths[sample] =
          mask == nullptr
              ? 0
              : static_cast<int32_t>(std::count(mask + sample * length, mask + (sample + 1) * length, 1));
    }
  }

 private:
  enum Input : uint8_t { WordIds, SegmentIds, Words, Positions, Segments, Scale, Shift, Mask, PositionIds };
  enum Output : uint8_t { Result, Lengths, Sum };

  // The row of `table` that `ids` names for a token. Without ids, that is row `token`.
  static const float* embedding(const Compute& call, int table, int ids, int token) {
    const Shape& shape = call.input(table).shape;
    const int id = call.hasInput(ids) ? call.in<int32_t>(ids)[token % call.input(ids).count()] : token;
    require(id >= 0 && id < shape[0], "index {} is out of range for an embedding of {} rows", id, shape[0]);
    return call.in<float>(table) + id * shape[1];
  }

  float epsilon_;
};

constexpr OperatorEntry kOperators[] = {{"com.microsoft.EmbedLayerNormalization", create<EmbedLayerNorm>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
