#pragma once

namespace plateau::kernels {

// How many threads share a parallelFor, the caller included. Fixed for the life of the runtime.
int threadCount();

using Task = void (*)(const void* context, int index, int thread);
void runTasks(int count, Task task, const void* context);

// Calls body(index, thread) for every index below `count` and returns when all are done. `thread` is
// below threadCount() and picks the scratch to use. The body must not throw, allocate or nest, and
// its result must not depend on how the work is divided: any thread count gives the same bits.
template <typename Body>
void parallelFor(int count, const Body& body) {
  runTasks(
      count,
      [](const void* context, int index, int thread) { (*static_cast<const Body*>(context))(index, thread); },
      &body);
}

}  // namespace plateau::kernels
