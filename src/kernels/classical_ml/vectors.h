#pragma once

#include <span>

// Sums over a row of features and a model's weights, in float64, on the calling thread.
namespace plateau::kernels {

double dot(const double* features, std::span<const float> weights);
double squaredDistance(const double* features, std::span<const float> point);

}  // namespace plateau::kernels
