#include "kernels/threads/thread_pool.h"

namespace plateau::kernels {

int threadCount() { return 1; }

void runTasks(int count, Task task, const void* context) {
  for (int index = 0; index < count; ++index) task(context, index, 0);
}

}  // namespace plateau::kernels
