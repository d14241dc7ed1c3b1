#include "ops/creation/random_source.h"

#include <cmath>
#include <numbers>

namespace plateau {
namespace {

RandomSource& seeds() {
  static RandomSource source(0);
  return source;
}

}  // namespace

void seedRandomSources(uint64_t entropy) { seeds() = RandomSource(entropy); }

RandomSource::RandomSource() : state_(seeds().bits()) {}

uint64_t RandomSource::bits() {
  uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
  mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
  return mixed ^ (mixed >> 31);
}

double RandomSource::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

}  // namespace plateau
