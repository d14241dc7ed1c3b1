// Einsum of one or two operands, as a product of stacks of matrices.
#include <cstring>

#include "kernels/movement/copy.h"
#include "kernels/products/gemm_batch.h"
#include "ops/framework/registry.h"
#include "ops/products/einsum_equation.h"
#include "ops/products/fused_product.h"

namespace plateau {
namespace {

// A label is a letter's code, or below kRank an axis of the ellipsis, counted from its end.
constexpr int kLabels = 'z' + 1;
constexpr size_t kMostOperands = 256;

Shape labelsOf(std::string_view term, int ellipsisRank) {
  Shape labels;
  for (const char symbol : term) {
    if (symbol != EinsumEquation::kEllipsis) {
      labels.push(symbol);
      continue;
    }
    for (int axis = ellipsisRank - 1; axis >= 0; --axis) labels.push(axis);
  }
  return labels;
}

bool has(const Shape& labels, int64_t label) { return std::ranges::find(labels, label) != labels.end(); }

class Einsum : public Operator {
 public:
  explicit Einsum(Setup& setup) : equation_(setup.attributes().text("equation", ""), setup.inputCount()) {
    setup.arity(1, Setup::kAny);
    if (equation_.inputs.size() > kMostOperands)
      fail(ErrorCode::Limit, "it has over {} inputs", kMostOperands);
    setup.requireTypes(InputSet::all(), kNumberTypes);
    type_ = setup.computeIn(InputSet::all(), fused::kKernelTypes);
    setup.acceptsStrides(InputSet::all());
    if (setup.inputCount() > 2) setup.neverFold();
  }

  void prepare(Prepare& call) override {
    Sizes sizes;
    Shape labels[2];
    const Shape output = labelsOf(equation_.output, readOperands(call, labels, sizes));
    const auto viewOf = [&](int operand, const Shape& wanted) {
      Tensor view{type_, sizes.of(wanted), Shape::filled(wanted.rank(), 0)};
      for (int axis = 0; axis < labels[operand].rank(); ++axis) {
        const Tensor& input = call.input(operand);
        const auto place =
            static_cast<int>(std::ranges::find(wanted, labels[operand][axis]) - wanted.begin());
        // Axes with one label add up to their diagonal.
        if (input.shape[axis] != 1) view.strides[place] += input.strides[axis];
      }
      return view;
    };

    Shape summed;
    for (const Shape& operand : labels) {
      for (const int64_t label : operand) {
        if (!has(output, label) && !has(summed, label)) summed.push(label);
      }
    }
    if (call.inputCount() == 1 && summed.empty()) {
      const Tensor view = viewOf(0, output);
      return call.view(0, 0, view.shape, view.strides);
    }

    // The output's labels and axes: those of both operands, of the first alone, of the second alone.
    Shape kept[3];
    Shape order;
    for (int kind = 0; kind < 3; ++kind) {
      for (int axis = 0; axis < output.rank(); ++axis) {
        if (kind != (!has(labels[1], output[axis]) ? 1 : has(labels[0], output[axis]) ? 0 : 2)) continue;
        kept[kind].push(output[axis]);
        order.push(axis);
      }
    }
    call.output(0, sizes.of(output), order);
    for (int operand = 0; operand < 2; ++operand) {
      Shape wanted = kept[0];
      wanted.append(kept[operand + 1]);
      wanted.append(summed);
      views_[operand] = viewOf(operand, wanted);
      stacks_[operand] = {sizes.of(kept[0]).count(), sizes.of(kept[operand + 1]).count(),
                          sizes.of(summed).count()};
      const bool liesSo = call.hasInput(operand) && views_[operand].isContiguous();
      copies_[operand] = call.scratch<std::byte>(liesSo ? 0 : static_cast<int64_t>(views_[operand].bytes()));
    }
    if (type_ == DataType::Float32)
      scratch_ = call.scratch<float>(kernels::gemmBatchScratchCount(stacks_[1][2], stacks_[1][1]));
  }

  void compute(Compute& call) override {
    const Tensor a = stackOf(call, 0);
    Tensor b = stackOf(call, 1);
    b.shape = b.shape.permuted({0, 2, 1});
    b.strides = b.strides.permuted({0, 2, 1});
    const Tensor c = Tensor::contiguous(type_, {a.shape[0], a.shape[1], b.shape[2]}, call.output(0).data);
    if (type_ == DataType::Float32) return kernels::gemmBatch(a, b, c, {}, call.scratch(scratch_));
    std::memset(c.data, 0, c.bytes());
    kernels::addProductOfWideType(a, b, c);
  }

 private:
  struct Sizes {
    Sizes() { std::ranges::fill(byLabel, 1); }
    Shape of(Shape labels) const {
      for (int64_t& label : labels) label = byLabel[label];
      return labels;
    }

    int64_t byLabel[kLabels];
  };

  // Returns the rank of the longest ellipsis.
  int readOperands(const Prepare& call, Shape (&labels)[2], Sizes& sizes) const {
    int mostEllipsis = 0;
    for (int operand = 0; operand < call.inputCount(); ++operand) {
      const std::string& term = equation_.inputs[operand];
      const Shape& shape = call.input(operand).shape;
      const bool hasEllipsis = term.contains(EinsumEquation::kEllipsis);
      const int spare = shape.rank() - static_cast<int>(term.size()) + (hasEllipsis ? 1 : 0);
      require(hasEllipsis ? spare >= 0 : spare == 0, "the shape {} does not suit term {} of the equation",
              shape, operand);
      mostEllipsis = std::max(mostEllipsis, spare);
      labels[operand] = labelsOf(term, spare);
      for (int axis = 0; axis < shape.rank(); ++axis) {
        int64_t& size = sizes.byLabel[labels[operand][axis]];
        if (size == 1) size = shape[axis];
        require(shape[axis] == size || shape[axis] == 1, "axis {} of the shape {} should have the size {}",
                axis, shape, size);
      }
    }
    return mostEllipsis;
  }

  // [batch, kept, summed], contiguous. A missing second operand is all ones.
  Tensor stackOf(const Compute& call, int operand) const {
    float oneFloat = 1;
    double oneDouble = 1;
    int64_t oneInteger = 1;
    void* one = &oneInteger;
    if (type_ == DataType::Float32) one = &oneFloat;
    if (type_ == DataType::Float64) one = &oneDouble;
    Tensor view = views_[operand];
    view.data = call.hasInput(operand) ? call.input(operand).data : static_cast<std::byte*>(one);
    if (call.hasInput(operand) && view.isContiguous())
      return Tensor::contiguous(type_, stacks_[operand], view.data);
    kernels::copy(view, Tensor::contiguous(type_, view.shape, call.scratch(copies_[operand])));
    return Tensor::contiguous(type_, stacks_[operand], call.scratch(copies_[operand]));
  }

  EinsumEquation equation_;
  DataType type_;
  Tensor views_[2];
  Shape stacks_[2];
  Scratch<std::byte> copies_[2];
  Scratch<float> scratch_;
};

constexpr OperatorEntry kOperators[] = {{"Einsum", create<Einsum>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
