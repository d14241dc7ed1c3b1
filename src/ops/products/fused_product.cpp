#include "ops/products/fused_product.h"

#include "kernels/movement/copy.h"
#include "ops/elementwise/activation_attributes.h"
#include "ops/framework/inference.h"
#include "ops/framework/reach.h"

namespace plateau::fused {
namespace {

// Broadcasts `from` to `data`, which is laid out as `like`.
void spread(Tensor from, Tensor like, float* data) {
  from.strides = from.broadcastStrides(like.shape);
  from.shape = like.shape;
  like.data = reinterpret_cast<std::byte*>(data);
  kernels::copy(from, like);
}

}  // namespace

FusedOperator::FusedOperator(Setup& setup)
    : activation_(getActivation(setup.attributes())),
      isLate_(setup.attributes().flag("late_residual")),
      mayWiden_(setup.attributes().flag("residual_may_widen")) {
  setup.acceptsStrides({kData, kWeights, kResidual});
  if (setup.hasInput(kPacked)) {
    packedFormat_ = kernels::formatOfReals(setup.inputType(kPacked));
    setup.readsShapeOnly({kWeights});
  } else if (setup.attributes().flag("packs")) {
    // A later pass packs the weights, and must still find this node.
    setup.neverFold();
  }
}

void FusedOperator::prepareResult(Prepare& call, const Shape& shape, const Shape& order, int64_t channels) {
  for (const int input : {kBias, kScale, kShift}) {
    if (!call.hasInput(input)) continue;
    const Shape& given = call.input(input).shape;
    require(given == Shape{channels}, "{} output channels cannot take a bias of the shape {}", channels,
            given);
  }
  residual_ = Residual::None;
  if (!call.hasInput(kResidual)) return call.output(0, shape, order);

  const Tensor& residual = call.input(kResidual);
  const Shape result = broadcastShapes(shape, residual.shape);
  const int64_t count = shape.count();
  product_ = {DataType::Float32, shape, stridesInOrder(shape, order)};
  if (result != shape) {
    require(mayWiden_, "the shape {} cannot be added to a product of {}", residual.shape, shape);
    residual_ = Residual::Widening;
    productScratch_ = call.scratch<float>(count);
    residualScratch_ = call.scratch<float>(result.count());
    return call.output(0, result, result.rank() == shape.rank() ? order : Shape::iota(result.rank()));
  }
  call.output(0, shape, order);
  residual_ =
      residual.shape == shape && residual.hasStrides(product_.strides) ? Residual::Alike : Residual::Spread;
  if (residual_ == Residual::Alike && !isLate_) call.allowInPlace(0, {kResidual});
  if (residual_ == Residual::Spread && isLate_) residualScratch_ = call.scratch<float>(count);
}

bool FusedOperator::reachResidual(Cut& cut, const Shape& product) {
  const Shape& result = cut.outputShape();
  return product.rank() == result.rank() && (product[cut.axis] > 1 || result[cut.axis] == 1) &&
         cut.broadcasts({kResidual});
}

// The product's dimensions are learnt without the residual, whose own may be bounded differently.
void FusedOperator::infer(Inference& call) {
  if (!call.hasInput(kResidual) || call.isFixed()) return call.probe();
  call.inputs[kResidual].isPresent = false;
  call.probe();
  call.inputs[kResidual].isPresent = true;
  if (!call.isDecided) return;
  call.probeBroadcasting(broadcastDims(call.outputs[0].tensor.dims, call.input(kResidual).dims), {kResidual});
}

FusedOperator::Target FusedOperator::beginResult(Compute& call) const {
  Target target{call.out<float>(0),
                {.bias = call.in<float>(kBias),
                 .activation = activation_,
                 .scale = call.in<float>(kScale),
                 .shift = call.in<float>(kShift)}};
  const float* residual = call.in<float>(kResidual);
  if (residual_ == Residual::Widening) {
    target.product = call.scratch(productScratch_);
    if (!isLate_) target.epilogue.activation = {};
    return target;
  }
  if (residual_ == Residual::Spread) {
    float* copy = isLate_ ? call.scratch(residualScratch_) : target.product;
    spread(call.input(kResidual), product_, copy);
    residual = copy;
  }
  (isLate_ ? target.epilogue.lateAddend : target.epilogue.addend) = residual;
  return target;
}

void FusedOperator::finishResult(Compute& call) const {
  if (residual_ != Residual::Widening) return;
  const Tensor& output = call.output(0);
  auto* result = output.as<float>();
  const auto count = static_cast<int>(output.count());
  Tensor product = product_;
  product.data = reinterpret_cast<std::byte*>(call.scratch(productScratch_));
  spread(product, output, result);
  spread(call.input(kResidual), output, call.scratch(residualScratch_));
  kernels::addTo(result, call.scratch(residualScratch_), count);
  if (!isLate_) kernels::activate(activation_, result, result, count);
}

}  // namespace plateau::fused
