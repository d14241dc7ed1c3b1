#include "kernels/reduction/accumulate.h"

#include <Eigen/Core>
#include <algorithm>

#include "kernels/reduction/lines.h"

namespace plateau::kernels {
namespace {

// Running sums of neighbouring lines, a row of them at a time.
void sumRows(const float* from, float* to, int columns, int length, int step) {
  using Row = Eigen::Map<Eigen::ArrayXf>;
  using ConstRow = Eigen::Map<const Eigen::ArrayXf>;
  if (to != from) std::copy_n(from, columns, to);
  for (int i = 1; i < length; ++i)
    Row(to + i * step, columns) = ConstRow(to + (i - 1) * step, columns) + ConstRow(from + i * step, columns);
}

}  // namespace

void accumulate(Accumulation accumulation, DataType type, const void* from, void* to, AxisSplit split) {
  const int start = accumulation.reverse ? (split.length - 1) * split.inner : 0;
  const int step = accumulation.reverse ? -split.inner : split.inner;
  if (type == DataType::Float32 && split.inner >= 4 && !accumulation.multiplies && !accumulation.exclusive) {
    return forEachStrip(split, [&](int line, int /*result*/, int columns) {
      sumRows(static_cast<const float*>(from) + line + start, static_cast<float*>(to) + line + start, columns,
              split.length, step);
    });
  }
  forEachLine(split, [=](int line, int /*result*/) {
    withType(type, [&]<typename Element>(Element) {
      using T = std::conditional_t<std::is_integral_v<Element>, uint64_t, Element>;
      T total = accumulation.multiplies ? 1 : 0;
      forEachElement<Goal::Size>(split.length, [&](int i) {
        const int at = line + start + i * step;
        const T before = total;
        const T x = static_cast<const T*>(from)[at];
        total = accumulation.multiplies ? total * x : total + x;
        static_cast<T*>(to)[at] = accumulation.exclusive ? before : total;
      });
    });
  });
}

}  // namespace plateau::kernels
