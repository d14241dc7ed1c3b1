#include <algorithm>
#include <vector>

#include "core/element_store.h"
#include "kernels/normalization/channel_affine.h"
#include "ops/classical_ml/feature_map.h"
#include "ops/classical_ml/predictor.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class Scaler : public FeatureMap {
 public:
  explicit Scaler(Setup& setup) : FeatureMap(setup) {
    setup.outputType(0, DataType::Float32);
    for (const double offset : realList(setup.attributes(), "offset"))
      offsets_.push_back(static_cast<float>(offset));
    for (const double scale : realList(setup.attributes(), "scale"))
      scales_.push_back(static_cast<float>(scale));
    if (offsets_.empty()) offsets_.push_back(0);
    if (scales_.empty()) scales_.push_back(1);
    checkList(offsets_.size());
    checkList(scales_.size());
    const size_t size = std::max(offsets_.size(), scales_.size());
    offsets_.resize(size, float{offsets_[0]});
    scales_.resize(size, float{scales_[0]});
    // Adding a negative zero changes no number, not even the sign of a zero.
    shifts_.resize(size, -0.0F);
  }

  void compute(Compute& call) override {
    const Tensor& in = call.input(0);
    const auto count = static_cast<int>(in.count());
    const auto size = static_cast<int>(scales_.size());
    if (in.type == DataType::Float32) {
      const auto layout =
          size == 1 ? kernels::ChannelLayout{1, 1, count} : kernels::ChannelLayout{count / size, size, 1};
      return kernels::channelAffine(layout, in.as<float>(), offsets_.data(), scales_.data(), shifts_.data(),
                                    call.out<float>(0));
    }
    for (int i = 0; i < count; ++i) {
      // A tree that follows may split on the last bit, so round where float32 arithmetic would.
      double centred = in.realAt(i) - offsets_[i % size];
      if (in.type != DataType::Float64) centred = static_cast<float>(centred);
      storeReal(call.output(0), i, centred * scales_[i % size]);
    }
  }

 private:
  std::vector<float> offsets_;
  std::vector<float> scales_;
  std::vector<float> shifts_;
};

constexpr OperatorEntry kOperators[] = {{"ai.onnx.ml.Scaler", create<Scaler>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
