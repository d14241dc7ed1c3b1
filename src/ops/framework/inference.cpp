#include "ops/framework/inference.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/element_store.h"
#include "ops/framework/operator.h"
#include "ops/framework/prober.h"
#include "ops/framework/trial.h"

namespace plateau {
namespace {

constexpr int kRounded = -2;
constexpr int kTruncated = -3;

// A position must fit the smallest element, which is a byte.
constexpr size_t kMostPositions = 256;

}  // namespace

void Operator::infer(Inference& call) { call.probe(); }

Inference Inference::visit(Operator& op, std::vector<Input> inputs, std::vector<Output> outputs,
                           bool wantsElements, Limiter limiter) {
  Inference call;
  call.inputs = std::move(inputs);
  call.outputs = std::move(outputs);
  call.wantsElements = wantsElements;
  call.op_ = &op;
  call.limiter_ = std::move(limiter);
  try {
    op.infer(call);
    if (call.outputs[0].plan.kind == OutputPlan::Kind::View) call.moveElements({call.outputs[0].plan.source});
  } catch (const Error& error) {
    // A limit that the largest inputs pass says nothing about the others.
    if (error.code != ErrorCode::Limit) throw;
    call.isDecided = false;
  }
  return call;
}

const SymbolicTensor& Inference::input(int index) const {
  require(hasInput(index), "input {} is missing", index);
  return inputs[index].tensor;
}

Exprs Inference::elements(int input) const {
  if (!this->input(input).isSmall()) fail(ErrorCode::Limit, "the elements of input {} are not known", input);
  return this->input(input).listElements();
}

bool Inference::isFixed() const {
  for (int index = 0; index < inputCount(); ++index) {
    const Input& input = inputs[index];
    if (!input.isPresent) continue;
    if (!input.tensor.hasConstantDims()) return false;
    if (op_->traits.readsValues.contains(index) && (input.fixed == nullptr || input.fixed->data == nullptr))
      return false;
  }
  return true;
}

void Inference::assumeDims(int input, Exprs dims) {
  if (dims == inputs[input].tensor.dims) return;
  inputs[input].tensor.dims = std::move(dims);
  inputs[input].fixed = nullptr;
}

void Inference::assumeElements(int input, Exprs elements) {
  inputs[input].tensor.elements = std::move(elements);
  inputs[input].fixed = nullptr;
}

void Inference::limitElements() {
  for (int index = 0; index < inputCount(); ++index) {
    const Input& input = inputs[index];
    if (!input.isPresent || !op_->traits.readsValues.contains(index)) continue;
    if (input.fixed != nullptr && input.fixed->data != nullptr) continue;
    Exprs list = elements(index);
    for (Expr& element : list) {
      if (limiter_ && !element.isConstant() && element.most() >= limits::kElements)
        element = limiter_(element);
    }
    assumeElements(index, std::move(list));
  }
}

void Inference::probe() {
  limitElements();
  Prober(*op_, *this).run(std::nullopt);
}

void Inference::probe(Exprs dims) {
  limitElements();
  Prober(*op_, *this).run(std::move(dims));
}

SymbolicTensor& Inference::freshOutput(Exprs dims) {
  outputs[0].plan.kind = OutputPlan::Kind::Fresh;
  return outputs[0].tensor = SymbolicTensor::withDims(outputs[0].tensor.type, std::move(dims));
}

void Inference::viewPart(int output, int axis, const Expr& size) {
  const SymbolicTensor& whole = input(0);
  outputs[output].plan.kind = OutputPlan::Kind::View;
  outputs[output].plan.offset = 1;
  SymbolicTensor& part = outputs[output].tensor = {decodedType(whole.type), whole.dims, whole.layout};
  part.dims[axis] = size;
  if (isEncoded(whole.type)) inputs[0].copy = Copy::Always;
  Layout& layout = part.layout;
  const auto position = static_cast<int>(std::ranges::find(layout.order, axis) - layout.order.begin());
  if (position == layout.order.rank() || size == whole.dims[axis]) return;
  if (position > 0) layout.gaps |= 1U << layout.order[position - 1];
  if (position > 0 && (whole.dims[axis] - size).least() <= 0) layout.doubt(Layout::Certainty::GapsMayClose);
  if (size.most() > 1 || layout.certainty == Layout::Certainty::Unknown) return;
  layout.order.erase(position);
  layout.gaps &= ~(1U << axis);
}

void Inference::probeBroadcasting(Exprs dims, InputSet broadcast) {
  // A dimension that is either 1 or the output's becomes an unknown whose corners are those two.
  std::vector<std::pair<Expr, Expr>> repeatable;
  for (int index = 0; index < inputCount(); ++index) {
    if (!hasInput(index) || !broadcast.contains(index)) continue;
    Exprs own = input(index).dims;
    for (size_t back = 1; back <= own.size(); ++back) {
      Expr& dim = own[own.size() - back];
      const Expr& whole = dims[dims.size() - back];
      if (dim.is(1)) continue;
      if (dim == whole || dim.least() > 1 || whole.most() <= 1) {
        dim = whole;
        continue;
      }
      const Expr key = Expr::opaque(0, dim, whole, 0, kUnlimited);
      auto known = std::ranges::find(repeatable, key, &std::pair<Expr, Expr>::first);
      if (known == repeatable.end())
        known =
            repeatable.emplace(known, key, Expr::unknown(1, whole.most(), dim.sources() | whole.sources()));
      dim = known->second;
    }
    assumeDims(index, std::move(own));
  }
  probe(std::move(dims));
}

// Computes the operator on inputs whose elements are their own positions, and reads off where each went.
bool Inference::pickElements(InputSet from) {
  if (!std::ranges::all_of(outputs, [](const Output& output) { return output.tensor.isSmall(); }))
    return false;
  Trial trial(*this);
  Exprs pool;
  for (int index = 0; index < inputCount(); ++index) {
    if (!hasInput(index)) continue;
    const SymbolicTensor& tensor = input(index);
    if (!tensor.isSmall()) return false;
    const Exprs list = tensor.listElements();
    const Tensor& given = trial.give(index, Tensor::contiguous(tensor.type, tensor.largestShape()), true);
    for (size_t element = 0; element < list.size(); ++element) {
      if (from.contains(index)) {
        given.data[element * elementSize(given.type)] = static_cast<std::byte>(pool.size());
        pool.push_back(list[element]);
      } else if (list[element].isConstant()) {
        storeReal(given, element, list[element].most());
      } else {
        return false;
      }
    }
  }
  if (pool.size() > kMostPositions || !trial.computeSmall(*op_)) return false;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Tensor& result = trial.output(index);
    for (int64_t element = 0, count = result.count(); element < count; ++element) {
      const std::byte position =
          result.data[offsetOfElement(result.shape, result.strides, element) * elementSize(result.type)];
      outputs[index].tensor.elements.push_back(pool[static_cast<size_t>(position)]);
    }
  }
  return true;
}

void Inference::moveElements(InputSet from) {
  if (!wantsElements || !isDecided || !outputs[0].tensor.elements.empty()) return;
  std::optional<Expr> bounds;
  for (int index = 0; index < inputCount(); ++index) {
    if (!hasInput(index) || !from.contains(index)) continue;
    if (input(index).type != outputs[0].tensor.type) return;
    bounds = bounds ? either(*bounds, input(index).anyElement()) : input(index).anyElement();
  }
  if (pickElements(from)) return;
  for (Output& output : outputs) output.tensor.elementBounds = bounds;
}

void Inference::mapElements(int count, const std::function<Expr(std::span<const Expr>)>& function) {
  if (!wantsElements || !isDecided) return;
  SymbolicTensor& result = outputs[0].tensor;
  const bool isListed = result.isSmall();
  const Shape shape = result.largestShape();
  for (int64_t element = 0; element < (isListed ? shape.count() : 1); ++element) {
    Exprs operands;
    for (int index = 0; index < count; ++index) {
      const SymbolicTensor& tensor = input(index);
      if (!isListed || tensor.elements.empty() || !tensor.hasConstantDims()) {
        operands.push_back(tensor.anyElement());
        continue;
      }
      const Strides strides = Tensor::contiguous(tensor.type, tensor.largestShape()).broadcastStrides(shape);
      operands.push_back(tensor.elements[offsetOfElement(shape, strides, element)]);
    }
    const Expr value = storedAs(result.type, function(operands));
    if (isListed) {
      result.elements.push_back(value);
    } else {
      result.elementBounds = value;
    }
  }
}

Expr storedAs(DataType type, const Expr& number) {
  if (type == DataType::Bool) {
    if (number.least() > 0 || number.most() < 0) return 1;
    const bool isBool = number.isInteger() && number.least() >= 0 && number.most() <= 1;
    return isBool ? number : Expr::unknown(0, 1, number.sources());
  }
  if (kIntegerTypes.contains(type)) {
    const Expr whole = number.isInteger() ? number
                                          : Expr::opaque(kTruncated, number, 0, std::trunc(number.least()),
                                                         std::trunc(number.most()));
    const Expr any = anyOf(type);
    const bool mayWrap = whole.least() < any.least() || whole.most() > any.most() ||
                         (elementSize(type) == 4 && whole.isConstant() && std::abs(whole.most()) > INT32_MAX);
    return mayWrap ? any : whole;
  }
  if (type == DataType::Float64) return number;
  if (type != DataType::Float32 && type != DataType::Float16) return anyOf(type);
  const double largestExact = type == DataType::Float32 ? 0x1p24 : 0x1p11;
  if (number.isInteger() && number.least() >= -largestExact && number.most() <= largestExact) return number;
  // Rounding keeps numbers in order, so the rounded bounds bound the rounded number.
  const auto rounded = [&](double bound) -> double {
    return type == DataType::Float32 ? static_cast<float>(bound) : halfToFloat(halfFromDouble(bound));
  };
  return Expr::opaque(kRounded, number, largestExact, rounded(number.least()), rounded(number.most()),
                      number.isInteger());
}

}  // namespace plateau
