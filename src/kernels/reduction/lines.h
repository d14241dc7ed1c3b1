#pragma once

#include "core/data_type.h"
#include "kernels/elementwise/element_loop.h"
#include "kernels/reduction/axis_split.h"

// How reductions, searches and running sums share a tensor's lines among the threads.
namespace plateau::kernels {

using StripTask = void (*)(const void* context, int from, int to, int columns);
void runStrips(AxisSplit split, StripTask task, const void* context);

// Calls body(from, to, columns) for strips of `columns` neighbouring lines. `from` is the strip's offset in
// the input, and `to` its offset in a result that has one element for each line.
template <typename Body>
void forEachStrip(AxisSplit split, const Body& body) {
  runStrips(
      split,
      [](const void* context, int from, int to, int columns) {
        (*static_cast<const Body*>(context))(from, to, columns);
      },
      &body);
}

template <typename Body>
void forEachLine(AxisSplit split, const Body& body) {
  forEachStrip(split, [&](int from, int to, int columns) {
    forEachElement<Goal::Size>(columns, [&](int column) { body(from + column, to + column); });
  });
}

// Calls `body` with a value of the type.
template <typename Body>
void withType(DataType type, const Body& body) {
  if (type == DataType::Float32) return body(float{});
  if (type == DataType::Float64) return body(double{});
  type == DataType::Int64 ? body(int64_t{}) : body(uint64_t{});
}

}  // namespace plateau::kernels
