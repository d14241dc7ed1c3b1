#include "ops/attention/heads.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"

namespace plateau {
namespace {

// ONNX's operator and onnxruntime's. In onnxruntime's, position_ids comes before the tables of angles, and
// may hold only the first token's position.
class RotaryEmbedding : public Operator {
 public:
  RotaryEmbedding(Setup& setup, bool isStandard)
      : isStandard_(isStandard),
        cosines_(isStandard ? 1 : 2),
        positionIds_(isStandard ? 3 : 1),
        heads_(countAttribute(setup, "num_heads", 0, 0)),
        rotatedDepth_(countAttribute(setup, "rotary_embedding_dim", 0, 0)) {
    setup.arity(isStandard ? 3 : 4, 4);
    // onnxruntime takes both, but its CPU kernel computes the same with or without them.
    if (!isStandard) setup.ignoreAttributes({"is_packed_batching", "scale"});
    setup.requireTypes({0}, kFloatTypes);
    setup.requireTypes({positionIds_}, {DataType::Int64});
    setup.computeIn({0, cosines_, cosines_ + 1}, {DataType::Float32});
    setup.acceptsStrides({0});
    rotation_.isInterleaved = setup.attributes().flag("interleaved");
  }

  void prepare(Prepare& call) override {
    const Shape shape = call.input(0).shape;
    const Shape& angles = requireRank(call, cosines_, call.hasInput(positionIds_) ? 2 : 3, "cos_cache");
    requireShape(call, cosines_ + 1, angles, "sin_cache");
    rotation_.pairs = static_cast<int>(angles.back());
    const Shape split = heads(call.input(0)).shape;
    const int64_t rotated = rotatedDepth_ != 0 ? rotatedDepth_ : split[3];
    require(rotated <= split[3] && rotated == 2 * angles.back(),
            "cos_cache of the shape {} cannot turn {} of a head's {} elements", angles, rotated, split[3]);
    if (!call.hasInput(positionIds_)) {
      requireShape(call, cosines_, {split[0], split[2], angles[2]}, "cos_cache");
    } else if (!givesOnlyFirst(call)) {
      requireShape(call, positionIds_, {split[0], split[2]}, "position_ids");
    }

    // An input that is a transposed view keeps its order in memory, which saves a copy.
    const Strides& strides = call.input(0).strides;
    const Shape order =
        shape.rank() == 4 && strides[1] < strides[2] ? Shape{0, 2, 1, 3} : Shape::iota(shape.rank());
    if (strides.back() != 1) call.requireOrder(0, order);
    call.output(0, shape, order);
    call.allowInPlace(0, {0});
    positions_ = call.scratch<int>(split[0] * split[2]);
  }

  bool reach(Cut& cut) override {
    if (!cut.hasInput(positionIds_)) return cut.takesItems({0, cosines_, cosines_ + 1});
    return cut.takesItems(cut.input(positionIds_).count() == 1 ? InputSet{0} : InputSet{0, positionIds_});
  }

  void compute(Compute& call) override {
    const Tensor from = heads(call.input(0));
    const auto length = static_cast<int>(from.shape[2]);
    const int64_t* given = call.in<int64_t>(positionIds_);
    const int64_t known = call.input(cosines_).shape[0];
    const bool counts = given != nullptr && givesOnlyFirst(call);
    int* positions = call.scratch(positions_);
    for (int token = 0; token < from.shape[0] * length; ++token) {
      positions[token] = token;
      if (given == nullptr) continue;
      const int64_t start = given[counts ? 0 : token];
      const int offset = counts ? token % length : 0;
      require(start >= 0 && start < known - offset,
              "position_ids is outside cos_cache, which has {} positions", known);
      positions[token] = static_cast<int>(start + offset);
    }
    rotation_.cosines = call.in<float>(cosines_);
    rotation_.sines = call.in<float>(cosines_ + 1);
    rotateHeads(rotation_, positions, from, heads(call.output(0)));
  }

 private:
  bool givesOnlyFirst(const Call& call) const {
    return !isStandard_ && call.input(positionIds_).count() == 1;
  }

  Tensor heads(const Tensor& tensor) const {
    if (tensor.rank() == 4) return tensor;
    const bool followsAngles = heads_ == 0 && !isStandard_ && tensor.rank() == 3 && rotation_.pairs > 0;
    return splitHeads(tensor,
                      followsAngles ? static_cast<int>(tensor.shape[2] / 2 / rotation_.pairs) : heads_);
  }

  bool isStandard_;
  int cosines_;  // The sines are the next input.
  int positionIds_;
  int heads_;
  int rotatedDepth_;
  kernels::Rotation rotation_;
  Scratch<int> positions_;
};

constexpr OperatorEntry kOperators[] = {
    {"RotaryEmbedding", create<RotaryEmbedding, true>},
    {"com.microsoft.RotaryEmbedding", create<RotaryEmbedding, false>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
