#include "kernels/movement/ramp.h"

#include "kernels/simd/double_simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {

void writeRamp(double start, double step, int count, int stride, float* to) {
  int i = 0;
  PLATEAU_PLAIN_LOOP
  for (simd::F64x2 positions{0, 1}; i + 4 <= count; i += 4, positions += 4) {
    const simd::F32x4 four = simd::narrow(start + positions * step, start + (positions + 2) * step);
    for (int lane = 0; lane < 4; ++lane) to[(i + lane) * stride] = four[lane];
  }
  PLATEAU_PLAIN_LOOP
  for (; i < count; ++i) to[i * stride] = static_cast<float>(start + i * step);
}

void writeRampPairs(const double* starts, const double* steps, int count, float* to) {
  const auto start = simd::load<simd::F64x2>(starts);
  const auto step = simd::load<simd::F64x2>(steps);
  const simd::F64x2 two = simd::wideConstant<2.0>();
  simd::F64x2 even{};
  simd::F64x2 odd = simd::wideConstant<1.0>();
  PLATEAU_PLAIN_LOOP
  for (; count >= 2; count -= 2, even += two, odd += two, to += 4)
    simd::store(to, simd::narrow(start + even * step, start + odd * step));
  if (count == 1) simd::storeFirst(to, simd::narrow(start + even * step, start), 2);
}

}  // namespace plateau::kernels
