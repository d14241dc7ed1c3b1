#include "kernels/attention/rotate_halves.h"

#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

struct Row {
  float* data;
  int step;

  Row from(int first) const { return {data + first * step, step}; }
  Row everyOther(int first) const { return {data + first * step, 2 * step}; }
  float& operator[](int index) const { return data[index * step]; }
};

[[gnu::noinline]] Row rowOf(const Tensor& tensor, int row) {
  float* data = tensor.as<float>();
  for (int axis = tensor.rank() - 2; axis >= 0; --axis) {
    const auto size = static_cast<int>(tensor.shape[axis]);
    data += row % size * static_cast<int>(tensor.strides[axis]);
    row /= size;
  }
  return {data, static_cast<int>(tensor.strides.back())};
}

[[gnu::noinline]] void turn(Row x, Row cosines, Row partners, Row sines, float sign, Row output, int count) {
  if (x.step == 1 && cosines.step == 1 && sines.step == 1 && output.step == 1) {
    PLATEAU_VECTOR_LOOP
    for (int i = 0; i < count; ++i)
      output.data[i] = x.data[i] * cosines.data[i] + sign * partners.data[i] * sines.data[i];
    return;
  }
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < count; ++i) output[i] = x[i] * cosines[i] + sign * partners[i] * sines[i];
}

}  // namespace

void rotateHalves(const Tensor& x, const Tensor& cosines, const Tensor& sines, int split,
                  const Tensor& output) {
  const auto depth = static_cast<int>(output.shape.back());
  const int negated = depth - split;
  parallelItems(static_cast<int>(output.count() / depth), depth, [&](int row, int /*thread*/) {
    const Row from = rowOf(x, row);
    const Row cosine = rowOf(cosines, row);
    const Row sine = rowOf(sines, row);
    const Row to = rowOf(output, row);
    turn(from, cosine, from.from(split), sine, -1, to, negated);
    turn(from.from(negated), cosine.from(negated), from, sine.from(negated), 1, to.from(negated), split);
  });
}

void rotatePairs(const Tensor& x, const Tensor& cosines, const Tensor& partners, const Tensor& sines,
                 const Tensor& output) {
  const auto depth = static_cast<int>(output.shape.back());
  parallelItems(static_cast<int>(output.count() / depth), depth, [&](int row, int /*thread*/) {
    const Row from = rowOf(x, row);
    const Row cosine = rowOf(cosines, row);
    const Row partner = rowOf(partners, row);
    const Row sine = rowOf(sines, row);
    const Row to = rowOf(output, row);
    PLATEAU_PLAIN_LOOP
    for (int odd = 0; odd < 2; ++odd) {
      turn(from.everyOther(odd), cosine.everyOther(odd), partner.everyOther(1 - odd), sine.everyOther(odd),
           odd == 0 ? -1 : 1, to.everyOther(odd), depth / 2);
    }
  });
}

}  // namespace plateau::kernels
