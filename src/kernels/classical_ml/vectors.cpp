#include "kernels/classical_ml/vectors.h"

#include <Eigen/Core>

// Eigen adds up an expression from its first element on, so these sums do not depend on the addresses.
namespace plateau::kernels {
namespace {

using Doubles = Eigen::Map<const Eigen::ArrayXd>;
using Floats = Eigen::Map<const Eigen::ArrayXf>;

}  // namespace

double dot(const double* features, std::span<const float> weights) {
  const Eigen::Index size = std::ssize(weights);
  return (Doubles(features, size) * Floats(weights.data(), size).cast<double>()).sum();
}

double squaredDistance(const double* features, std::span<const float> point) {
  const Eigen::Index size = std::ssize(point);
  return (Doubles(features, size) - Floats(point.data(), size).cast<double>()).square().sum();
}

}  // namespace plateau::kernels
