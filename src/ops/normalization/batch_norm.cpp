// BatchNormalization where no product or convolution has absorbed it.
#include <cmath>

#include "kernels/normalization/channel_affine.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

class BatchNormalization : public Operator {
 public:
  explicit BatchNormalization(Setup& setup)
      : epsilon_(setup.attributes().real("epsilon", 1e-5F)),
        momentum_(setup.attributes().real("momentum", 0.9F)),
        isSpatial_(setup.attributes().flag("spatial", true)),
        // Before opset 14, asking for the statistics is what selects training.
        trains_(setup.opset() < 14 ? setup.outputCount() > 1 : setup.attributes().flag("training_mode")) {
    setup.arity(5, 5, 1, setup.opset() < 14 ? 5 : trains_ ? 3 : 1);
    setup.requireTypes(InputSet::all(), kFloatTypes);
    constexpr TypeSet kKernelTypes{DataType::Float32, DataType::Float64};
    setup.computeIn({kData}, kKernelTypes);
    setup.computeIn({kMean, kVariance}, kKernelTypes);
    for (int output = 1; output < setup.outputCount(); ++output)
      setup.outputType(output, setup.inputType(kMean));
    setup.acceptsStrides({kData});
  }

  void prepare(Prepare& call) override {
    const Shape shape = call.input(kData).shape;
    const int rank = shape.rank();
    require(rank >= 1, "the input needs a batch axis");
    const int end = isSpatial_ ? std::min(rank, 2) : rank;
    const Shape parameters = rank == 1 ? Shape{1} : shape.slice(1, end);
    for (int input = kScale; input <= kVariance; ++input) {
      require(call.input(input).shape == parameters, "input {} needs the shape {}, not {}", input, parameters,
              call.input(input).shape);
    }
    const bool isChannelsLast = isSpatial_ && rank > 2 && call.input(kData).strides[1] == 1;
    const Shape order = isChannelsLast ? channelsLastOrder(rank) : Shape::iota(rank);
    const auto pixels = static_cast<int>(shape.count(end, rank));
    layout_ = {static_cast<int>(shape[0]) * (isChannelsLast ? pixels : 1),
               static_cast<int>(parameters.count()), isChannelsLast ? 1 : pixels};
    call.requireOrder(kData, order);
    call.output(0, shape, order);
    call.allowInPlace(0, {kData});
    for (int output = 1; output < call.outputCount(); ++output) call.output(output, parameters);
    terms_ = call.scratch<float>(3 * parameters.count());
  }

  bool reach(Cut& cut) override {
    return !trains_ && (cut.axis == 0 || (isSpatial_ && cut.axis > 1)) && cut.sameRows(kData, cut.axis);
  }

  void compute(Compute& call) override {
    const Tensor& data = call.input(kData);
    const int channels = layout_.channels;
    float* terms = call.scratch(terms_);
    for (int channel = 0; channel < channels; ++channel) {
      Moments moments{call.input(kMean).realAt(channel), call.input(kVariance).realAt(channel)};
      if (trains_) moments = train(call, channel, moments);
      const double scale = call.input(kScale).realAt(channel) / std::sqrt(moments.variance + epsilon_);
      const double shift = call.input(kShift).realAt(channel);
      if (data.type == DataType::Float64) {
        forEachElement(channel, [&](int i) {
          call.out<double>(0)[i] = (data.as<double>()[i] - moments.mean) * scale + shift;
        });
      }
      terms[channel] = static_cast<float>(moments.mean);
      terms[channels + channel] = static_cast<float>(scale);
      terms[2 * channels + channel] = static_cast<float>(shift);
    }
    if (data.type == DataType::Float32) {
      kernels::channelAffine(layout_, data.as<float>(), terms, terms + channels, terms + 2 * channels,
                             call.out<float>(0));
    }
  }

 private:
  enum Input : uint8_t { kData, kScale, kShift, kMean, kVariance };

  struct Moments {
    double mean = 0;
    double variance = 0;
  };

  template <typename Visit>
  void forEachElement(int channel, const Visit& visit) const {
    for (int outer = 0; outer < layout_.outer; ++outer) {
      for (int i = 0; i < layout_.inner; ++i) visit((outer * layout_.channels + channel) * layout_.inner + i);
    }
  }

  // Returns the batch's own moments, and writes the outputs that report them.
  Moments train(const Compute& call, int channel, const Moments& running) const {
    const Tensor& data = call.input(kData);
    const double count = static_cast<double>(layout_.outer) * layout_.inner;
    Moments batch;
    forEachElement(channel, [&](int i) { batch.mean += data.realAt(i); });
    batch.mean /= count;
    forEachElement(channel, [&](int i) {
      const double deviation = data.realAt(i) - batch.mean;
      batch.variance += deviation * deviation;
    });
    batch.variance /= count;
    const double reports[] = {running.mean * momentum_ + batch.mean * (1 - momentum_),
                              running.variance * momentum_ + batch.variance * (1 - momentum_), batch.mean,
                              batch.variance};
    for (int output = 1; output < call.outputCount(); ++output) {
      if (call.output(output).type == DataType::Float64) {
        call.out<double>(output)[channel] = reports[output - 1];
      } else {
        call.out<float>(output)[channel] = static_cast<float>(reports[output - 1]);
      }
    }
    return batch;
  }

  double epsilon_;
  double momentum_;
  bool isSpatial_;
  bool trains_;
  kernels::ChannelLayout layout_;
  Scratch<float> terms_;
};

constexpr OperatorEntry kOperators[] = {{"BatchNormalization", create<BatchNormalization>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
