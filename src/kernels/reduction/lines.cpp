#include "kernels/reduction/lines.h"

#include <algorithm>

namespace plateau::kernels {

void runStrips(AxisSplit split, StripTask task, const void* context) {
  constexpr int kTaskElements = 32768;
  // A multiple of the widest vector loop, so that no column's result depends on the number of threads.
  const int width = threadCount() > 1 && split.outer < 8 ? 32 : 1024;
  const int stripsAcross = (split.inner - 1) / width + 1;
  const int strips = split.outer * stripsAcross;
  const int perTask = std::max(1, kTaskElements / (std::max(split.length, 1) * std::min(split.inner, width)));
  parallelFor((strips - 1) / perTask + 1, [&](int index, int /*thread*/) {
    const int first = index * perTask;
    int outer = first / stripsAcross;
    int column = first % stripsAcross * width;
    for (int left = std::min(perTask, strips - first); left > 0; --left) {
      const int columns = std::min(width, split.inner - column);
      task(context, outer * split.length * split.inner + column, outer * split.inner + column, columns);
      column += columns;
      if (column == split.inner) {
        column = 0;
        ++outer;
      }
    }
  });
}

}  // namespace plateau::kernels
