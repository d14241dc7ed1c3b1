#include <cmath>

#include "kernels/normalization/normalization.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"
#include "ops/normalization/line_norm.h"

namespace plateau {
namespace {

// An instance norm is a group norm with one channel in each group.
class GroupNorm : public LineNorm {
 public:
  GroupNorm(Setup& setup, bool hasGroups)
      : LineNorm(setup, 3),
        groups_(hasGroups ? countAttribute(setup, "num_groups", 0, 1) : 0),
        scalesGroups_(hasGroups && setup.opset() < 21),
        epsilon_(setup.attributes().real("epsilon", 1e-5F)) {
    // It names the precision of the statistics, which is always float32 or better here.
    if (hasGroups) setup.ignoreAttributes({"stash_type"});
  }

  void prepare(Prepare& call) override {
    const Shape shape = call.input(0).shape;
    const int rank = shape.rank();
    require(rank >= 2, "the input must have a batch and channels, but has the shape {}", shape);
    const auto samples = static_cast<int>(shape[0]);
    const auto channels = static_cast<int>(shape[1]);
    require(groups_ == 0 || channels % groups_ == 0, "{} channels do not make {} groups", channels, groups_);
    requireShape(call, 1, {scalesGroups_ ? groups_ : channels}, "scale");
    requireShape(call, 2, {scalesGroups_ ? groups_ : channels}, "bias");

    const bool isPlanar = call.input(0).isContiguous();
    const Shape order = isPlanar ? Shape::iota(rank) : channelsLastOrder(rank);
    call.requireOrder(0, order);
    call.output(0, shape, order);
    const auto pixels = static_cast<int>(shape.count(2, rank));
    prepareLines(call, {isPlanar ? samples * channels : samples, pixels, isPlanar ? 1 : channels});
  }

  bool reach(Cut& cut) override { return cut.takesItems({0}); }

 private:
  void choose(const Compute& call, const Lines& lines) const override {
    const auto channels = static_cast<int>(call.input(0).shape[1]);
    const int size = groups_ == 0 ? 1 : channels / groups_;
    for (int first = 0; first < lines.count; first += size) {
      double mean = 0;
      for (int line = first; line < first + size; ++line) mean += lines.means[line];
      mean /= size;
      double variance = 0;
      for (int line = first; line < first + size; ++line) {
        variance += lines.factors[line] + (lines.means[line] - mean) * (lines.means[line] - mean);
      }
      const double factor = 1 / std::sqrt(variance / size + epsilon_);
      for (int line = first; line < first + size; ++line) {
        const int parameter = line % channels / (scalesGroups_ ? size : 1);
        lines.means[line] = static_cast<float>(mean);
        lines.factors[line] = static_cast<float>(factor * call.in<float>(1)[parameter]);
        lines.shifts[line] = call.in<float>(2)[parameter];
      }
    }
  }

  int groups_;
  // Before opset 21 the scale and the bias have one number for each group, not for each channel.
  bool scalesGroups_;
  float epsilon_;
};

constexpr OperatorEntry kOperators[] = {
    {"InstanceNormalization", create<GroupNorm, false>},
    {"GroupNormalization", create<GroupNorm, true>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
