// The same elements in another shape: a view wherever the strides allow, and else a copy.
#include <algorithm>

#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"
#include "ops/movement/symbolic_reshape.h"

namespace plateau {
namespace {

// Strides that read a tensor that is not empty as `shape`, if each group of axes that the reshape merges
// lies together in memory.
bool findViewStrides(const Tensor& tensor, const Shape& shape, Strides& strides) {
  int from = tensor.rank();
  // What is left of the run of evenly spaced elements that the new axes are cut from.
  int64_t remaining = 1;
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    while (remaining % shape[axis] != 0) {
      if (tensor.shape[--from] == 1) continue;
      if (remaining == 1) stride = tensor.strides[from];
      if (tensor.strides[from] != stride * remaining) return false;
      remaining *= tensor.shape[from];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    remaining /= shape[axis];
  }
  return true;
}

// `shape` has as many elements as input 0.
void viewAs(Prepare& call, const Shape& shape) {
  const Tensor& data = call.input(0);
  if (!data.isContiguous()) {
    Strides strides = shape;
    if (findViewStrides(data, shape, strides)) return call.view(0, 0, shape, strides);
    call.requireContiguous(0);
  }
  call.view(0, 0, shape, contiguousStrides(shape));
}

class Reshape : public Operator {
 public:
  explicit Reshape(Setup& setup) : allowsZero_(setup.attributes().flag("allowzero")) {
    setup.arity(2, 2);
    setup.requireTypes({1}, kIndexTypes);
    setup.readsValues({1});
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    if (PartRows* part = call.part()) return viewAs(call, part->outputShapeFor(call.input(0).shape));
    const Shape& old = call.input(0).shape;
    const Integers wanted(call.input(1));
    Shape shape;
    int inferred = -1;
    for (int axis = 0; axis < wanted.size(); ++axis) {
      int64_t dim = wanted[axis];
      if (dim == -1) {
        require(inferred < 0, "the new shape has more than one -1");
        inferred = axis;
        dim = 1;
      } else if (dim == 0 && !allowsZero_) {
        require(axis < old.rank(), "the shape {} has no axis {} to copy", old, axis);
        dim = old[axis];
      }
      shape.push(dim);
    }
    const int64_t count = old.count();
    const int64_t given = shape.count();
    if (inferred >= 0) shape[inferred] = given > 0 ? count / given : emptyQuotient(old, shape);
    if ((inferred >= 0 ? given * shape[inferred] : given) != count) {
      fail(ErrorCode::InvalidInput, "the shape {} cannot be reshaped to {}", old, call.integers(1));
    }
    viewAs(call, shape);
  }

  bool reach(Cut& cut) override { return cut.regroups(); }

  void infer(Inference& call) override {
    if (call.isFixed()) return call.probe();
    const Exprs& old = call.input(0).dims;
    const Expr count = product(old);
    Exprs dims = call.elements(1);
    if (dims.size() > limits::kRank) fail(ErrorCode::Limit, "the new shape has too many axes");
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      Expr& dim = dims[axis];
      if (dim.is(0) && !allowsZero_) {
        require(axis < old.size(), "its input has no axis {} to copy", axis);
        dim = old[axis];
      } else if (!dim.isConstant() && (dim.least() < 0 || dim.most() > count.most())) {
        // It may be -1, or copy an axis, but no dimension is more than the count.
        const bool isPlain = dim.least() > 0 || (dim.sources() & Expr::kData) == 0;
        dim = isPlain ? dim.within(0, std::max(count.most(), dim.least()))
                      : Expr::unknown(0, count.most(), dim.sources());
      }
    }
    if (const auto inferred = std::ranges::find(dims, Expr(-1)); inferred != dims.end()) {
      *inferred = 1;
      *inferred = countQuotient(old, dims);
    }
    require(std::ranges::all_of(dims, [](const Expr& dim) { return dim.least() >= 0; }),
            "a new dimension is negative");
    commonDim(product(dims), count);
    inferViewAs(call, std::move(dims));
  }

 private:
  // With an empty batch, [0, 2, 3] to [0, -1] still means [0, 6].
  int64_t emptyQuotient(Shape old, Shape shape) const {
    require(!allowsZero_, "the new shape cannot have both 0 and -1");
    for (int64_t& dim : old) dim = std::max<int64_t>(dim, 1);
    for (int64_t& dim : shape) dim = std::max<int64_t>(dim, 1);
    return old.count() / shape.count();
  }

  bool allowsZero_;
};

class Flatten : public Operator {
 public:
  explicit Flatten(Setup& setup) : axis_(setup.attributes().integer("axis", 1)) {
    setup.arity(1, 1);
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    if (PartRows* part = call.part()) return viewAs(call, part->outputShapeFor(call.input(0).shape));
    const Shape& shape = call.input(0).shape;
    const int axis = axisIn(shape.rank());
    viewAs(call, {shape.count(0, axis), shape.count(axis, shape.rank())});
  }

  bool reach(Cut& cut) override { return cut.regroups(); }

  void infer(Inference& call) override {
    if (call.isFixed()) return call.probe();
    const std::span<const Expr> dims = call.input(0).dims;
    const int axis = axisIn(call.input(0).rank());
    inferViewAs(call, {product(dims.first(axis)), product(dims.subspan(axis))});
  }

 private:
  int axisIn(int rank) const { return axis_ == rank ? rank : normalizeAxis(axis_, rank); }

  int64_t axis_;
};

constexpr OperatorEntry kOperators[] = {
    {"Flatten", create<Flatten>},
    {"Reshape", create<Reshape>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
