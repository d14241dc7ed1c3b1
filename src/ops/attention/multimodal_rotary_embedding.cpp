// onnxruntime's MRotaryEmbedding. A token has three positions, in time, height and width, and each pair of a
// head's elements is turned by one of them.
#include "ops/attention/heads.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"

namespace plateau {
namespace {

enum Input : uint8_t { Data, Positions, Cosines, Sines };
constexpr int kAxes = 3;

class MultimodalRotaryEmbedding : public Operator {
 public:
  explicit MultimodalRotaryEmbedding(Setup& setup)
      : heads_(countAttribute(setup, "num_heads", 0, 0)),
        rotatedDepth_(countAttribute(setup, "rotary_embedding_dim", 0, 0)),
        sections_(setup.attributes().integers("mrope_section")),
        alternates_(setup.attributes().flag("mrope_layout")),
        scale_(setup.attributes().real("scale", 1)) {
    setup.arity(4, 4);
    // It only lets onnxruntime take more tokens than its tables have positions.
    setup.ignoreAttributes({"is_packed_batching"});
    setup.requireTypes({Data}, kFloatTypes);
    setup.requireTypes({Positions}, {DataType::Int64});
    setup.computeIn({Data, Cosines, Sines}, {DataType::Float32});
    rotation_.isInterleaved = setup.attributes().flag("interleaved");
    require(sections_.rank() == kAxes, "mrope_section must have three lengths");
    for (const int64_t length : sections_)
      require(length >= 0 && length <= limits::kElements, "mrope_section cannot hold {}", length);
  }

  void prepare(Prepare& call) override {
    const Shape& angles = requireRank(call, Cosines, 2, "cos_cache");
    requireShape(call, Sines, angles, "sin_cache");
    rotation_.pairs = static_cast<int>(angles[1]);
    const Shape split = asHeads(call.input(Data), heads_).shape;
    const int64_t rotated = rotatedDepth_ != 0 ? rotatedDepth_ : split[3];
    require(rotated <= split[3] && rotated == 2 * angles[1],
            "cos_cache of the shape {} cannot turn {} of a head's {} elements", angles, rotated, split[3]);
    require(sections_[0] + sections_[1] + sections_[2] == angles[1], "mrope_section must add up to {}",
            angles[1]);
    requireShape(call, Positions, {kAxes, split[0], split[2]}, "position_ids");
    call.output(0, call.input(Data).shape);
    call.allowInPlace(0, {Data});
    const int64_t tokens = split[0] * split[2];
    rows_ = call.scratch<int>(tokens);
    cosines_ = call.scratch<float>(tokens * angles[1]);
    sines_ = call.scratch<float>(tokens * angles[1]);
  }

  // Each token gets a row of angles of its own, and is then turned as by RotaryEmbedding.
  void compute(Compute& call) override {
    const int64_t tokens = call.input(Positions).count() / kAxes;
    const int64_t known = call.input(Cosines).shape[0];
    const int pairs = rotation_.pairs;
    float* cosines = call.scratch(cosines_);
    float* sines = call.scratch(sines_);
    rotation_.cosines = cosines;
    rotation_.sines = sines;
    for (int token = 0; token < tokens; ++token) {
      call.scratch(rows_)[token] = token;
      for (int pair = 0; pair < pairs; ++pair) {
        const int64_t position = call.in<int64_t>(Positions)[axisOf(pair) * tokens + token];
        require(position >= 0 && position < known,
                "position_ids is outside cos_cache, which has {} positions", known);
        *cosines++ = scale_ * call.in<float>(Cosines)[position * pairs + pair];
        *sines++ = scale_ * call.in<float>(Sines)[position * pairs + pair];
      }
    }
    rotateHeads(rotation_, call.scratch(rows_), asHeads(call.input(Data), heads_),
                asHeads(call.output(0), heads_));
  }

 private:
  int axisOf(int pair) const {
    if (alternates_) return pair / kAxes < sections_[pair % kAxes] ? pair % kAxes : 0;
    return pair < sections_[0] ? 0 : pair < sections_[0] + sections_[1] ? 1 : 2;
  }

  int heads_;
  int rotatedDepth_;
  // How many pairs each of the three positions turns.
  Shape sections_;
  // The positions take turns from pair to pair, instead of following each other.
  bool alternates_;
  float scale_;
  kernels::Rotation rotation_;
  Scratch<int> rows_;
  Scratch<float> cosines_;
  Scratch<float> sines_;
};

constexpr OperatorEntry kOperators[] = {
    {"com.microsoft.MRotaryEmbedding", create<MultimodalRotaryEmbedding>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
