// The operator that passes/fuse/attention.cpp makes of attention that a graph spells out.
#include <algorithm>
#include <utility>

#include "kernels/attention/attention.h"
#include "ops/attention/key_value_cache.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

// MatMul(Softmax(masks(MatMul(query, keyTransposed) * scale * factor)), value), with all the broadcasting
// that those operators allow. As there, a query whose keys are all masked gives NaN, unless the graph
// replaced that by zero. The attributes `kinds` and `fills` describe each mask. The key and the value may be
// float16. With `group`, they are of rank 4, and each of their heads serves that many of the query's.
class FusedAttention : public Operator {
 public:
  explicit FusedAttention(Setup& setup) : scale_(setup.attributes().real("scale", 1)) {
    setup.acceptsStrides(InputSet::all());
    setup.acceptsEncoded({KeyTransposed, Value});
    const Attributes& attributes = setup.attributes();
    attention_.softcap = attributes.real("softcap", 0);
    attention_.zeroed =
        attributes.flag("zeroes_undefined_rows") ? kernels::ZeroedQueries::All : kernels::ZeroedQueries::None;
    attention_.group = static_cast<int>(attributes.integer("group", 1));
    attention_.maskCount = setup.inputCount() - FirstMask;
    for (int i = 0; i < attention_.maskCount; ++i) {
      attention_.masks[i].kind = static_cast<kernels::ScoreMask::Kind>(attributes.integers("kinds")[i]);
      attention_.masks[i].fill = attributes.reals("fills")[i];
    }
  }

  void prepare(Prepare& call) override {
    requireReadableCache(call, KeyTransposed, 2);
    requireReadableCache(call, Value);
    Tensor query = call.input(Query);
    Tensor key = call.input(KeyTransposed);
    Tensor value = call.input(Value);
    require(std::min({query.rank(), key.rank(), value.rank()}) > 0, "it cannot multiply by a scalar");
    if (attention_.group > 1) {
      // The shapes are checked as if the heads were repeated. The kernel divides by the group again.
      require(key.rank() == 4 && value.rank() == 4 && query.rank() > 1, "its keys and values have no heads");
      key.shape[1] = checkedMultiply(key.shape[1], attention_.group);
      value.shape[1] = checkedMultiply(value.shape[1], attention_.group);
    }
    // MatMul also takes vectors, and drops the axis that they lack. If the key is a vector, the softmax runs
    // over the query's rows, so the two change roles.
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
    // Without a query axis, the second MatMul takes the last batch axis for its rows, and they share a value.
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

    // If a Transpose split the heads off, another will merge them. In the query's order, that needs no copy.
    Shape order = Shape::iota(rank);
    const Strides& strides = attention_.query.strides;
    const bool headsAreInside = rank > 2 && strides[rank - 3] != 0 && strides[rank - 3] < strides[rank - 2];
    if (headsAreInside && hasValueAxis) std::swap(order[rank - 3], order[rank - 2]);
    attention_.output.strides = stridesInOrder(shape, order);
    if (!hasValueAxis) shape.erase(rank - 1);
    if (!hasQueryAxis) shape.erase(rank - 2);
    call.output(0, shape, shape.rank() == rank ? order : Shape::iota(shape.rank()));
  }

  // By batch, by head, or by query.
  bool reach(Cut& cut) override {
    const int back = cut.axisFromEnd();
    const int rank =
        std::min({cut.input(Query).rank(), cut.input(KeyTransposed).rank(), cut.input(Value).rank()});
    if (rank < 2 || back == -1 || (back == -3 && attention_.group > 1)) return false;
    if (back < -2) cut.broadcasts({KeyTransposed, Value});
    return cut.broadcasts({Query}) && cut.broadcasts(InputSet::from(FirstMask));
  }

  void compute(Compute& call) override {
    const auto bind = [](kernels::Matrices& matrices, const Tensor& tensor) {
      matrices.type = tensor.type;
      matrices.data = tensor.data;
    };
    bind(attention_.query, call.input(swapsOperands_ ? KeyTransposed : Query));
    bind(attention_.key, call.input(swapsOperands_ ? Query : KeyTransposed));
    bind(attention_.value, call.input(Value));
    for (int i = 0; i < attention_.maskCount; ++i)
      bind(attention_.masks[i].values, call.input(FirstMask + i));
    bind(attention_.output, call.output(0));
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

constexpr OperatorEntry kOperators[] = {{"plateau.Attention", create<FusedAttention>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
