#include <algorithm>
#include <cmath>

#include "core/element_store.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

// Gaussian elimination with partial pivoting, which overwrites the matrix.
double determinant(double* matrix, size_t size) {
  const auto row = [&](size_t index) { return matrix + index * size; };
  double product = 1;
  for (size_t step = 0; step < size; ++step) {
    size_t pivot = step;
    for (size_t i = step + 1; i < size; ++i) {
      if (std::fabs(row(i)[step]) > std::fabs(row(pivot)[step])) pivot = i;
    }
    if (row(pivot)[step] == 0) return 0;
    if (pivot != step) {
      std::swap_ranges(row(step), row(step + 1), row(pivot));
      product = -product;
    }
    product *= row(step)[step];
    for (size_t i = step + 1; i < size; ++i) {
      const double factor = row(i)[step] / row(step)[step];
      for (size_t column = step + 1; column < size; ++column) row(i)[column] -= factor * row(step)[column];
    }
  }
  return product;
}

class Det : public Operator {
 public:
  explicit Det(Setup& setup) {
    setup.arity(1, 1);
    setup.requireTypes({0}, kFloatTypes);
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    require(shape.rank() >= 2 && shape.back() == shape[shape.rank() - 2],
            "its input must hold square matrices, but has the shape {}", shape);
    call.output(0, shape.slice(0, shape.rank() - 2));
    matrix_ = call.scratch<double>(shape.back() * shape.back());
  }

  void compute(Compute& call) override {
    const Tensor& in = call.input(0);
    const auto size = static_cast<size_t>(in.shape.back());
    double* matrix = call.scratch(matrix_);
    for (size_t item = 0, items = call.output(0).count(); item < items; ++item) {
      for (size_t i = 0; i < size * size; ++i) matrix[i] = in.realAt(item * size * size + i);
      storeReal(call.output(0), item, determinant(matrix, size));
    }
  }

 private:
  Scratch<double> matrix_;
};

constexpr OperatorEntry kOperators[] = {{"Det", create<Det>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
