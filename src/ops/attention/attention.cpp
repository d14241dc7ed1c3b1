// ONNX's Attention, and the operator that passes/fuse/attention.cpp makes of its pieces.
#include <algorithm>

#include "ops/attention/attention_common.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"

namespace plateau {
namespace {

class Attention : public AttentionOperator {
 public:
  explicit Attention(Setup& setup)
      : queryHeads_(countAttribute(setup, "q_num_heads", 0, 0)),
        keyHeads_(countAttribute(setup, "kv_num_heads", 0, 0)),
        scale_(setup.attributes().real("scale", 0)),
        padsAnyMask_(setup.opset() >= 24) {
    setup.arity(3, 7, 1, 4);
    // The softmax is always computed in float32.
    setup.ignoreAttributes({"softmax_precision"});
    require(setup.hasInput(PastKey) == setup.hasInput(PastValue), "past_key and past_value go together");
    setup.requireTypes({Query, Value}, kFloatTypes);
    setup.requireTypes({Lengths}, {DataType::Int64});
    setup.computeIn({Query, Key, PastKey}, {DataType::Float32});
    setup.computeIn({Value, PastValue}, {DataType::Float32});
    setup.computeIn({Mask}, {DataType::Bool, DataType::Float32});
    setup.acceptsStrides({Query, Key, Value, Mask, PastKey, PastValue});
    setup.outputType(2, setup.inputType(Value));
    attention_.isCausal = setup.attributes().flag("is_causal");
    attention_.softcap = setup.attributes().real("softcap", 0);
    const int stage = countAttribute(setup, "qk_matmul_output_mode", 0, 0);
    require(stage <= 3, "qk_matmul_output_mode cannot be {}", stage);
    attention_.scoreStage = static_cast<kernels::ScoreStage>(stage);
  }

  void prepare(Prepare& call) override {
    const Shape query = heads(call, Query).shape;
    const Shape key = heads(call, Key).shape;
    const Shape value = heads(call, Value).shape;
    const int64_t past = keys_.pastLength(call, key);
    require(values_.pastLength(call, value) == past, "past_key and past_value differ in length");
    describe(call, query, key, value, past + key[2], scale_);

    maskShape_ = scoreShape();
    if (call.hasInput(Mask)) {
      // A mask that is too short hides the remaining keys.
      const Tensor& mask = call.input(Mask);
      if (mask.rank() > 0 && (padsAnyMask_ || mask.shape.back() != 1)) {
        maskShape_[3] = std::min(maskShape_[3], mask.shape.back());
      }
      mask.broadcastStrides(maskShape_);
      attention_.span.keys = static_cast<int>(maskShape_[3]);
    }
    requireShape(call, Lengths, {query[0]}, "nonpad_kv_seqlen");
    if (call.hasInput(Lengths)) spans_ = call.scratch<kernels::KeySpan>(query[0]);

    if (call.input(Query).rank() == 3) {
      outputMerged(call);
    } else {
      call.output(0, {query[0], query[1], query[2], value[3]}, {0, 2, 1, 3});
    }
    keys_.prepare(call, key, attention_.keys);
    values_.prepare(call, value, attention_.keys);
    if (call.wants(3)) call.output(3, scoreShape());
  }

  void compute(Compute& call) override {
    if (call.hasInput(Mask)) addMask(call.input(Mask), maskShape_);
    if (const int64_t* lengths = call.in<int64_t>(Lengths)) {
      kernels::KeySpan* spans = call.scratch(spans_);
      for (int sample = 0; sample < attention_.batch[0]; ++sample) {
        const int64_t length = lengths[sample];
        require(length >= 0 && length <= attention_.keys, "nonpad_kv_seqlen is {}, for {} keys", length,
                attention_.keys);
        spans[sample] = {std::min(static_cast<int>(length), attention_.span.keys),
                         attention_.span.firstQuery};
      }
      attention_.spans = spans;
    }
    attention_.scores = call.out<float>(3);
    attend(call, heads(call, Query), keys_.append(call, heads(call, Key)),
           values_.append(call, heads(call, Value)));
  }

 private:
  enum Input : uint8_t { Query, Key, Value, Mask, PastKey, PastValue, Lengths };

  Tensor heads(const Call& call, Input input) const {
    return asHeads(call.input(input), input == Query ? queryHeads_ : keyHeads_);
  }

  int queryHeads_;
  int keyHeads_;
  float scale_;
  // Before opset 24, a mask of one column broadcasts.
  bool padsAnyMask_;
  KeyValueCache keys_{PastKey, 1};
  KeyValueCache values_{PastValue, 2};
  Shape maskShape_;
  Scratch<kernels::KeySpan> spans_;
};

// MatMul(Softmax(masks(MatMul(query, keyTransposed) * scale * factor)), value), with all the broadcasting
// that those operators allow. The attributes `kinds` and `fills` describe each mask.
class FusedAttention : public Operator {
 public:
  explicit FusedAttention(Setup& setup) : scale_(setup.attributes().real("scale", 1)) {
    setup.acceptsStrides(InputSet::all());
    const Attributes& attributes = setup.attributes();
    attention_.softcap = attributes.real("softcap", 0);
    attention_.zeroesUndefinedRows = attributes.flag("zeroes_undefined_rows");
    attention_.maskCount = setup.inputCount() - FirstMask;
    for (int i = 0; i < attention_.maskCount; ++i) {
      attention_.masks[i].kind = static_cast<kernels::ScoreMask::Kind>(attributes.integers("kinds")[i]);
      attention_.masks[i].fill = attributes.reals("fills")[i];
    }
  }

  void prepare(Prepare& call) override {
    Tensor query = call.input(Query);
    Tensor key = call.input(KeyTransposed);
    Tensor value = call.input(Value);
    require(std::min({query.rank(), key.rank(), value.rank()}) > 0, "it cannot multiply by a scalar");
    // MatMul drops the axis that a vector lacks. A key that is one acts as the query of the other's rows.
    swapsOperands_ = key.rank() == 1;
    if (swapsOperands_) {
      std::swap(query, key);
      key.rank() == 1 ? addAxis(key, 0) : transpose(key);
    }
    const bool hasQueryAxis = query.rank() > 1;
    const bool hasValueAxis = value.rank() > 1;
    if (!hasQueryAxis) addAxis(query, 1);
    if (!hasValueAxis) addAxis(value, 0);
    const auto maskAt = [&](int input) {
      Tensor mask = call.input(input);
      if (!hasQueryAxis && mask.rank() > 0) addAxis(mask, 1);
      return mask;
    };

    const int64_t depth = query.shape.back();
    const int64_t valueDepth = value.shape.back();
    require(rowsOf(key.shape) == depth, "the shapes {} and {} cannot be multiplied", query.shape, key.shape);
    Shape scores = broadcastShapes(matrices(query.shape, rowsOf(query.shape), 1),
                                   matrices(key.shape, 1, key.shape.back()));
    for (int input = FirstMask; input < call.inputCount(); ++input) {
      scores = broadcastShapes(scores, maskAt(input).shape);
    }
    // The second product then takes the last batch axis for its rows, which all share one value.
    if (!hasQueryAxis && scores.rank() > 2) addAxis(value, 2);
    const int64_t queries = rowsOf(scores);
    const int64_t keys = scores.back();
    require(rowsOf(value.shape) == keys, "the shapes {} and {} cannot be multiplied", scores, value.shape);
    Shape shape = broadcastShapes(matrices(scores, queries, 1), matrices(value.shape, 1, valueDepth));
    const int rank = shape.rank();

    attention_.batch = shape.slice(0, rank - 2);
    attention_.queries = static_cast<int>(queries);
    attention_.keys = attention_.span.keys = static_cast<int>(keys);
    attention_.depth = static_cast<int>(depth);
    attention_.valueDepth = static_cast<int>(valueDepth);
    attention_.query.strides = query.broadcastStrides(matrices(shape, queries, depth));
    attention_.key.strides = key.broadcastStrides(matrices(shape, depth, keys));
    std::swap(attention_.key.strides[rank - 2], attention_.key.strides[rank - 1]);
    attention_.value.strides = value.broadcastStrides(matrices(shape, keys, valueDepth));
    for (int i = 0; i < attention_.maskCount; ++i) {
      attention_.masks[i].values.strides =
          maskAt(FirstMask + i).broadcastStrides(matrices(shape, queries, keys));
    }
    scratch_ = call.scratch<float>(kernels::attentionScratchCount(attention_));

    // Heads that were split off by a Transpose are about to be merged by another, which is then a view.
    Shape order = Shape::iota(rank);
    const Strides& strides = attention_.query.strides;
    const bool headsAreInside = rank > 2 && strides[rank - 3] != 0 && strides[rank - 3] < strides[rank - 2];
    if (headsAreInside && hasValueAxis) std::swap(order[rank - 3], order[rank - 2]);
    attention_.output.strides = stridesInOrder(shape, order);
    if (!hasValueAxis) shape.erase(rank - 1);
    if (!hasQueryAxis) shape.erase(rank - 2);
    call.output(0, shape, shape.rank() == rank ? order : Shape::iota(shape.rank()));
  }

  void compute(Compute& call) override {
    attention_.query.data = call.input(swapsOperands_ ? KeyTransposed : Query).data;
    attention_.key.data = call.input(swapsOperands_ ? Query : KeyTransposed).data;
    attention_.value.data = call.input(Value).data;
    for (int i = 0; i < attention_.maskCount; ++i)
      attention_.masks[i].values.data = call.input(FirstMask + i).data;
    attention_.output.data = call.output(0).data;
    attention_.scale = call.hasInput(Factor) ? scale_ * static_cast<float>(call.real(Factor)) : scale_;
    kernels::attend(attention_, call.scratch(scratch_));
  }

 private:
  enum Input : uint8_t { Query, KeyTransposed, Value, Factor, FirstMask };

  static int64_t rowsOf(const Shape& shape) { return shape[shape.rank() - 2]; }
  // The batch axes of `shape`, and then these two.
  static Shape matrices(Shape shape, int64_t rows, int64_t columns) {
    shape[shape.rank() - 2] = rows;
    shape.back() = columns;
    return shape;
  }
  // An axis of size 1, before the last `axesAfter`.
  static void addAxis(Tensor& tensor, int axesAfter) {
    const int axis = tensor.rank() - axesAfter;
    tensor.shape.insert(axis, 1);
    tensor.strides.insert(axis, 0);
  }
  static void transpose(Tensor& tensor) {
    std::swap(tensor.shape[tensor.rank() - 2], tensor.shape.back());
    std::swap(tensor.strides[tensor.rank() - 2], tensor.strides.back());
  }

  float scale_;
  bool swapsOperands_ = false;
  kernels::Attention attention_;
  Scratch<float> scratch_;
};

constexpr OperatorEntry kOperators[] = {
    {"Attention", create<Attention>},
    {"plateau.Attention", create<FusedAttention>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
