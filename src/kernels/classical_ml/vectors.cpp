#include "kernels/classical_ml/vectors.h"

#include <Eigen/Core>

#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// The sum of term(features, weights), which is given arrays. Eight sums at a time need not wait for each
// other.
template <typename Term>
[[gnu::flatten]] double sumOf(const double* features, std::span<const float> weights, Term term) {
  const auto terms = [&]<int kWidth>(size_t first) -> Eigen::Array<double, kWidth, 1> {
    return term(Eigen::Array<double, kWidth, 1>::Map(features + first),
                Eigen::Array<float, kWidth, 1>::Map(weights.data() + first).template cast<double>());
  };
  Eigen::Array<double, 8, 1> sums = Eigen::Array<double, 8, 1>::Zero();
  size_t i = 0;
  PLATEAU_PLAIN_LOOP
  for (; i + 8 <= weights.size(); i += 8) sums += terms.template operator()<8>(i);
  double sum = sums.sum();
  PLATEAU_PLAIN_LOOP
  for (; i < weights.size(); ++i) sum += terms.template operator()<1>(i)[0];
  return sum;
}

}  // namespace

double dot(const double* features, std::span<const float> weights) {
  return sumOf(features, weights, [](const auto& x, const auto& weight) { return x * weight; });
}

double squaredDistance(const double* features, std::span<const float> point) {
  return sumOf(features, point, [](const auto& x, const auto& y) { return (x - y).square(); });
}

}  // namespace plateau::kernels
