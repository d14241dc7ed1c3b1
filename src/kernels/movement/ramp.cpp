#include "kernels/movement/ramp.h"

#include "kernels/threads/tasks.h"

namespace plateau::kernels {

void writeRamp(double start, double step, int count, int stride, float* to) {
  using F64x2 = double __attribute__((vector_size(16)));
  int i = 0;
  PLATEAU_PLAIN_LOOP
  for (F64x2 positions{0, 1}; i + 4 <= count; i += 4, positions += 4) {
    const F64x2 low = start + positions * step;
    const F64x2 high = start + (positions + 2) * step;
    for (int lane = 0; lane < 4; ++lane)
      to[(i + lane) * stride] = static_cast<float>((lane < 2 ? low : high)[lane % 2]);
  }
  PLATEAU_PLAIN_LOOP
  for (; i < count; ++i) to[i * stride] = static_cast<float>(start + i * step);
}

}  // namespace plateau::kernels
