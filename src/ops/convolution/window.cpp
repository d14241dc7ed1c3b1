#include "ops/convolution/window.h"

#include <algorithm>

#include "core/error.h"

namespace plateau {
namespace {

constexpr int64_t kMostExtent = INT32_MAX;

Shape checkedList(std::span<const int64_t> values, std::string_view name, int64_t least) {
  for (const int64_t value : values) {
    require(value >= least, "{} cannot hold {}", name, value);
    if (value > kMostExtent)
      fail(ErrorCode::Limit, "{} cannot hold {}: the limit is {}", name, value, kMostExtent);
  }
  return Shape(values);
}

Shape checkedList(const Attributes& attributes, std::string_view name, int64_t least) {
  return checkedList(attributes.integers(name), name, least);
}

Shape perAxis(const Shape& given, std::string_view name, int rank, int64_t fallback) {
  if (given.empty()) return Shape::filled(rank, fallback);
  require(given.rank() == rank, "{} is for {} axes, but the input has {} spatial axes", name, given.rank(),
          rank);
  return given;
}

int64_t checkedExtent(int64_t extent) {
  if (extent > kMostExtent)
    fail(ErrorCode::Limit, "its window spans {} positions, which is too many", extent);
  return extent;
}

int64_t spanOf(const Window& window, int axis) {
  return checkedExtent((window.kernel[axis] - 1) * window.dilations[axis] + 1);
}

void splitPadding(Window& window, int axis, int64_t total, bool moreAtEnd) {
  const int64_t half = total >> 1;
  window.padsBegin[axis] = moreAtEnd ? half : total - half;
  window.padsEnd[axis] = total - window.padsBegin[axis];
}

}  // namespace

Shape Window::outputShape(int64_t batch, int64_t channels) const {
  Shape shape{batch, channels};
  shape.append(output);
  return shape;
}

kernels::Window3d Window::to3d() const {
  if (rank() > 3) unsupported("windows over {} axes are not supported", rank());
  const auto fromEnd = [&](int back) -> kernels::WindowAxis {
    const int axis = rank() - back;
    if (axis < 0) return {};
    const auto of = [&](const Shape& list) { return static_cast<int>(list[axis]); };
    return {of(input), of(output), of(kernel), of(strides), of(dilations), of(padsBegin)};
  };
  return {fromEnd(3), fromEnd(2), fromEnd(1)};
}

void Window::narrow(const Prepare& call, bool isTransposed) {
  if (call.part() == nullptr || call.part()->axis == 0) return;
  const PartRows& part = *call.part();
  const Shape& rows = call.input(0).shape;
  const int axis = part.axis - 2;
  const int64_t inputEnd = part.inputBegin + rows[part.axis];
  padsBegin[axis] += isTransposed ? part.begin - part.inputBegin * strides[axis]
                                  : part.inputBegin - part.begin * strides[axis];
  if (inputEnd < input[axis]) padsEnd[axis] = 0;
  input[axis] = rows[part.axis];
  output[axis] = part.end - part.begin;
}

bool WindowAttributes::reach(Cut& cut, const Window& window, bool isTransposed) const {
  const int axis = cut.axis - 2;
  if (axis < 0) return cut.takesItems({0});
  const int64_t stride = window.strides[axis];
  const int64_t span = spanOf(window, axis);
  const int64_t pad = window.padsBegin[axis];
  cut.mayShift = (autoPad_ >= AutoPad::SameUpper && stride > 1 && !isTransposed) || !outputShape_.empty();
  if (isTransposed) {
    cut.reaches[0] = {cut.axis, 1, stride, std::min(pad, pad - span + stride), pad};
    return true;
  }
  cut.reaches[0] = {cut.axis, stride, 1, -pad, span - 1 - pad};
  // No kernel expects a window that starts past the last row that it is given.
  return window.padsEnd[axis] < span;
}

WindowAttributes::WindowAttributes(const Attributes& attributes)
    : kernel_(checkedList(attributes, "kernel_shape", 1)),
      strides_(checkedList(attributes, "strides", 1)),
      dilations_(checkedList(attributes, "dilations", 1)),
      outputPadding_(checkedList(attributes, "output_padding", 0)),
      outputShape_(checkedList(attributes, "output_shape", 0)),
      autoPad_(AutoPad::NotSet),
      ceilMode_(attributes.flag("ceil_mode")) {
  // Some exporters write an empty text for the default.
  if (!attributes.text("auto_pad", "").empty()) {
    autoPad_ =
        static_cast<AutoPad>(attributes.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
  }
  const std::span<const int64_t> pads = attributes.integers("pads");
  require(pads.size() % 2 == 0, "pads needs two values for each axis, but has {}", pads.size());
  if (autoPad_ != AutoPad::NotSet) return;
  padsBegin_ = checkedList(pads.first(pads.size() / 2), "pads", 0);
  padsEnd_ = checkedList(pads.last(pads.size() / 2), "pads", 0);
}

Window WindowAttributes::start(const Shape& input, const Shape& kernel) const {
  const int rank = input.rank();
  require(kernel.rank() == rank, "a kernel of {} does not suit the spatial shape {}", kernel, input);
  require(kernel_.empty() || kernel_ == kernel, "kernel_shape is {}, but the weights have {}", kernel_,
          kernel);
  require(kernel.count() > 0, "the kernel {} is empty", kernel);
  input.count();
  return {input,
          input,
          kernel,
          perAxis(strides_, "strides", rank, 1),
          perAxis(dilations_, "dilations", rank, 1),
          perAxis(padsBegin_, "pads", rank, 0),
          perAxis(padsEnd_, "pads", rank, 0)};
}

Window WindowAttributes::over(const Shape& input, const Shape& kernel) const {
  return slide(input, kernel, false);
}

Window WindowAttributes::poolOver(const Shape& input) const { return slide(input, kernel_, true); }

Window WindowAttributes::slide(const Shape& input, const Shape& kernel, bool mayOverhang) const {
  Window window = start(input, kernel);
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    const int64_t span = spanOf(window, axis);
    int64_t& output = window.output[axis];
    if (autoPad_ >= AutoPad::SameUpper) {
      output = ceilDiv(input[axis], stride);
      const int64_t total = std::max<int64_t>((output - 1) * stride + span - input[axis], 0);
      splitPadding(window, axis, total, autoPad_ == AutoPad::SameUpper);
    } else {
      const int64_t room = input[axis] + window.padsBegin[axis] + window.padsEnd[axis] - span;
      // Division rounds a negative room up, with or without ceil_mode.
      output = (ceilMode_ && room > 0 ? ceilDiv(room, stride) : room / stride) + 1;
      require(room >= 0 || (mayOverhang && output >= 0 && (input[axis] > 0 || output == 0)),
              "the kernel {} does not fit in the spatial shape {}", kernel, input);
      // A window may not start in the padding at the end.
      if (ceilMode_ && (output - 1) * stride >= input[axis] + window.padsBegin[axis]) --output;
    }
    checkedExtent(input[axis] + window.padsBegin[axis] + window.padsEnd[axis] + (ceilMode_ ? stride : 0));
  }
  window.output.count();
  return window;
}

Window WindowAttributes::transposedOver(const Shape& input, const Shape& kernel) const {
  Window window = start(input, kernel);
  const int rank = window.rank();
  const Shape extra = perAxis(outputPadding_, "output_padding", rank, 0);
  const Shape asked = outputShape_.rank() == rank + 2 ? spatialDims(outputShape_) : outputShape_;
  window.output = perAxis(asked, "output_shape", rank, 0);
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t stride = window.strides[axis];
    const int64_t full = checkedExtent((input[axis] - 1) * stride + extra[axis] + spanOf(window, axis));
    int64_t& output = window.output[axis];
    if (asked.empty() && autoPad_ < AutoPad::SameUpper) {
      output = full - window.padsBegin[axis] - window.padsEnd[axis];
      require(output >= 0, "the pads leave no output for the spatial shape {}", input);
    } else {
      if (asked.empty()) output = checkedExtent(input[axis] * stride);
      splitPadding(window, axis, std::max<int64_t>(full - output, 0), autoPad_ == AutoPad::SameUpper);
      window.padsEnd[axis] = full - output - window.padsBegin[axis];
    }
  }
  window.output.count();
  return window;
}

Shape spatialDims(const Shape& shape) {
  require(shape.rank() >= 3, "the shape {} needs a batch, channels and at least one spatial axis", shape);
  return shape.slice(2, shape.rank());
}

Shape wholeSpatialDims(const Prepare& call) {
  return spatialDims(call.part() != nullptr ? call.part()->wholeInput : call.input(0).shape);
}

}  // namespace plateau
