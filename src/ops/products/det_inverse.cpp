#include <algorithm>
#include <cmath>

#include "core/element_store.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

// Gaussian elimination with partial pivoting, on `size` rows of `width` columns. It returns the determinant
// of their left square. With more columns than rows it clears the upper triangle too, which leaves a
// diagonal.
double eliminate(double* matrix, size_t size, size_t width) {
  const auto row = [&](size_t index) { return matrix + index * width; };
  double product = 1;
  for (size_t step = 0; step < size; ++step) {
    size_t pivot = step;
    for (size_t i = step + 1; i < size; ++i) {
      if (std::fabs(row(i)[step]) > std::fabs(row(pivot)[step])) pivot = i;
    }
    if (row(pivot)[step] == 0 && width == size) return 0;
    if (pivot != step) {
      std::swap_ranges(row(step), row(step + 1), row(pivot));
      product = -product;
    }
    product *= row(step)[step];
    for (size_t i = width > size ? 0 : step + 1; i < size; ++i) {
      if (i == step) continue;
      const double factor = row(i)[step] / row(step)[step];
      for (size_t column = step + 1; column < width; ++column) row(i)[column] -= factor * row(step)[column];
    }
  }
  return product;
}

// Inverse eliminates with an identity beside its matrix. A singular one gives NaN and infinities, as in
// onnxruntime.
class DetOrInverse : public Operator {
 public:
  DetOrInverse(Setup& setup, bool inverts) : inverts_(inverts) {
    setup.arity(1, 1);
    setup.requireTypes({0}, kFloatTypes);
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    require(shape.rank() >= 2 && shape.back() == shape[shape.rank() - 2],
            "its input must hold square matrices, but has the shape {}", shape);
    call.output(0, inverts_ ? shape : shape.slice(0, shape.rank() - 2));
    matrix_ = call.scratch<double>(shape.back() * shape.back() * (inverts_ ? 2 : 1));
  }

  void compute(Compute& call) override {
    const Tensor& in = call.input(0);
    const auto size = static_cast<size_t>(in.shape.back());
    const size_t width = inverts_ ? 2 * size : size;
    double* matrix = call.scratch(matrix_);
    for (size_t item = 0, items = in.shape.count(0, in.rank() - 2); item < items; ++item) {
      const size_t first = item * size * size;
      for (size_t i = 0; i < size * width; ++i) {
        const size_t row = i / width;
        const size_t column = i % width;
        matrix[i] = column < size ? in.realAt(first + row * size + column) : column == size + row ? 1 : 0;
      }
      const double determinant = eliminate(matrix, size, width);
      if (!inverts_) storeReal(call.output(0), item, determinant);
      for (size_t i = 0; inverts_ && i < size * size; ++i) {
        const double* row = matrix + i / size * width;
        storeReal(call.output(0), first + i, row[size + i % size] / row[i / size]);
      }
    }
  }

 private:
  bool inverts_;
  Scratch<double> matrix_;
};

constexpr OperatorEntry kOperators[] = {
    {"Det", create<DetOrInverse, false>},
    {"com.microsoft.Inverse", create<DetOrInverse, true>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
