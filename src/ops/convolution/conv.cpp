// Conv and ConvTranspose. passes/lower/products.cpp turns both into a plateau.Conv.
#include "kernels/convolution/conv.h"

#include "ops/convolution/window.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/products/fused_product.h"

namespace plateau {
namespace {

using namespace fused;

int64_t groupCount(const Attributes& attributes) {
  const int64_t groups = attributes.integer("group", 1);
  require(groups >= 1 && groups <= limits::kElements, "group cannot be {}", groups);
  return groups;
}

class OnnxConv : public LoweredOperator {
 public:
  OnnxConv(Setup& setup, int mostInputs) : LoweredOperator(setup) {
    setup.arity(2, mostInputs);
    setup.requireTypes(InputSet::all(), kFloatTypes);
    setup.computeIn(InputSet::all(), {DataType::Float32, DataType::Float64});
    groupCount(setup.attributes());
    setup.deferAttributes({"auto_pad", "dilations", "kernel_shape", "pads", "strides"});
    if (setup.op() == "ConvTranspose") setup.deferAttributes({"output_padding", "output_shape"});
    if (setup.op() == "com.microsoft.FusedConv") setup.deferAttributes({"activation", "activation_params"});
  }
};

// Calls visit(tap, input position) for every tap that reaches an output position.
template <typename Visit>
void forEachTap(const kernels::WindowAxis& axis, bool transposed, int position, const Visit& visit) {
  for (int tap = 0; tap < axis.kernel; ++tap) {
    int at =
        transposed ? position + axis.pad - tap * axis.dilation : axis.origin(position) + tap * axis.dilation;
    if (transposed && at % axis.stride != 0) continue;
    if (transposed) at /= axis.stride;
    if (axis.contains(at)) visit(tap, at);
  }
}

// float64, straight from the definition. The images are channels-last and the weights as ONNX has them.
void convolveDoubles(const kernels::Convolution& conv, const double* input, const double* weights,
                     const double* bias, double* output) {
  const kernels::Window3d& window = conv.window;
  const int taps = window.taps();
  const int channelStep = conv.transposed ? conv.outputChannels * taps : taps;
  for (int pixel = 0; pixel < conv.batch * window.outputPixels(); ++pixel) {
    const int row = pixel / window.width.output;
    const int plane = row / window.height.output;
    const int image = plane / window.depth.output;
    for (int channel = 0; channel < conv.outputStride(); ++channel) {
      const int group = channel / conv.outputChannels;
      const int filter =
          conv.transposed ? group * conv.inputChannels * conv.outputChannels + channel % conv.outputChannels
                          : channel * conv.inputChannels;
      double sum = bias != nullptr ? bias[channel] : 0;
      forEachTap(window.depth, conv.transposed, plane % window.depth.output, [&](int kz, int z) {
        forEachTap(window.height, conv.transposed, row % window.height.output, [&](int ky, int y) {
          forEachTap(window.width, conv.transposed, pixel % window.width.output, [&](int kx, int x) {
            const int from =
                ((image * window.depth.input + z) * window.height.input + y) * window.width.input + x;
            const int tap = (kz * window.height.kernel + ky) * window.width.kernel + kx;
            for (int i = 0; i < conv.inputChannels; ++i) {
              sum += input[from * conv.inputStride() + group * conv.inputChannels + i] *
                     weights[filter * taps + i * channelStep + tap];
            }
          });
        });
      });
      *output++ = sum;
    }
  }
}

class Conv : public FusedOperator {
 public:
  explicit Conv(Setup& setup) : FusedOperator(setup), attributes_(setup.attributes()) {
    conv_.groups = static_cast<int>(groupCount(setup.attributes()));
    conv_.transposed = setup.attributes().flag("transposed");
  }

  void prepare(Prepare& call) override {
    const Shape& image = call.input(kData).shape;
    const Shape& filters = call.input(kWeights).shape;
    Window window = windowOver(wholeSpatialDims(call), filters);
    const PartRows* part = call.part();
    conv_ = describe(call, window, part != nullptr ? part->wholeInput[0] : image[0]);
    require(filters[0] % conv_.groups == 0 && int64_t{conv_.inputChannels} * conv_.groups == image[1],
            "weights of the shape {} in {} groups do not suit the input {}", filters, conv_.groups, image);
    if (part != nullptr) {
      const auto begin = static_cast<int>(part->axis == image.rank() - 1 ? part->begin : 0);
      if (call.hasInput(kPacked)) conv_.part = kernels::partOfLine(conv_, begin);
      window.narrow(call, conv_.transposed);
      conv_.window = window.to3d();
      conv_.batch = static_cast<int>(image[0]);
    }

    const Shape shape = window.outputShape(image[0], int64_t{conv_.outputChannels} * conv_.groups);
    // Changing the layout of a thin convolution's input would take longer than the convolution.
    conv_.isPlanar = call.hasInput(kPacked) && window.rank() <= 2 && call.input(kData).strides[1] != 1 &&
                     kernels::isThin(conv_);
    const Shape order = conv_.isPlanar ? Shape::iota(shape.rank()) : channelsLastOrder(shape.rank());
    call.requireOrder(kData, order);
    if (!call.hasInput(kPacked)) call.requireContiguous(kWeights);
    prepareResult(call, shape, order, shape[1]);
    if (!call.hasInput(kPacked)) return;
    scratch_ = call.scratch<std::byte>(kernels::convolutionScratchBytes(conv_));
  }

  bool reach(Cut& cut) override {
    const Shape& image = cut.input(kData).shape;
    const Window window = windowOver(spatialDims(image), cut.input(kWeights).shape);
    if (!attributes_.reach(cut, window, conv_.transposed)) return false;
    if (cut.axisFromEnd() == -1 && cut.hasInput(kPacked)) {
      const auto [before, after] = kernels::lineMargins(describe(cut, window, image[0]));
      Reach& reach = cut.reaches[kData];
      reach.first -= before * reach.per;
      reach.last += after * reach.per;
    }
    return reachResidual(cut, window.outputShape(image[0], 1));
  }

  void compute(Compute& call) override {
    if (!call.hasInput(kPacked)) {
      return convolveDoubles(conv_, call.in<double>(kData), call.in<double>(kWeights), call.in<double>(kBias),
                             call.out<double>(0));
    }
    const Target target = beginResult(call);
    conv_.input = call.in<float>(kData);
    conv_.weights.elements = call.input(kPacked).data;
    conv_.output = target.product;
    conv_.epilogue = target.epilogue;
    kernels::convolve(conv_, call.scratch(scratch_));
    finishResult(call);
  }

 private:
  Window windowOver(const Shape& size, const Shape& filters) const {
    const Shape kernel = spatialDims(filters);
    return conv_.transposed ? attributes_.transposedOver(size, kernel) : attributes_.over(size, kernel);
  }

  // All but the arrays and their layout.
  kernels::Convolution describe(const Call& call, const Window& window, int64_t batch) const {
    const Shape& filters = call.input(kWeights).shape;
    kernels::Convolution conv{.window = window.to3d(),
                              .transposed = conv_.transposed,
                              .batch = static_cast<int>(batch),
                              .groups = conv_.groups};
    conv.inputChannels = static_cast<int>(conv.transposed ? filters[0] / conv.groups : filters[1]);
    conv.outputChannels = static_cast<int>(conv.transposed ? filters[1] : filters[0] / conv.groups);
    if (call.hasInput(kPacked)) conv.weights = {packedFormat(), conv.depth(), conv.outputChannels};
    return conv;
  }

  WindowAttributes attributes_;
  kernels::Convolution conv_;
  Scratch<std::byte> scratch_;
};

constexpr OperatorEntry kOperators[] = {
    {"Conv", create<OnnxConv, 3>},
    {"ConvTranspose", create<OnnxConv, 3>},
    {"com.microsoft.FusedConv", create<OnnxConv, 4>},
    {kConv, create<Conv>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
