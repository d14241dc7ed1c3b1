#include "ops/attention/key_value_cache.h"

#include <algorithm>

#include "kernels/movement/copy.h"
#include "kernels/movement/encoded_rows.h"
#include "memory/undo_log.h"
#include "ops/framework/shape_checks.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

int tokenAxis(const Shape& shape) { return shape.rank() - 2; }

int64_t lengthOf(const Shape& shape) { return shape[tokenAxis(shape)]; }

void copyRows(const Tensor& rows, const Tensor& cache, int64_t first) {
  const Tensor to = narrowed(cache, tokenAxis(cache.shape), first, lengthOf(rows.shape));
  rows.type == to.type ? kernels::copy(rows, to) : kernels::copyConverting(rows, to);
}

// With the gap before the next row, which holds the scale of a row of 8 bits.
int64_t rowBytes(const Tensor& cache) { return cache.strides[2] * elementSize(cache.type); }

}  // namespace

KeyValueCache::KeyValueCache(Setup& setup, int added, int past, int present)
    : past_(past), present_(present) {
  const DataType type = setup.inputType(setup.hasInput(past) ? past : added);
  setup.outputType(present, type);
  setup.acceptsStrides({past});
  acceptCaches(setup, {past});
  // The new rows of a float16 cache come widened.
  if (type != DataType::Float16 || setup.inputType(added) != DataType::Float32)
    setup.requireSameType({added, past});
}

int64_t KeyValueCache::pastLength(const Prepare& call, const Shape& added) const {
  if (!call.hasInput(past_)) return 0;
  Shape shape = added;
  shape[tokenAxis(shape)] = lengthOf(requireRank(call, past_, added.rank(), "the past"));
  requireShape(call, past_, shape, "the past");
  return lengthOf(shape);
}

void KeyValueCache::prepareHome(Prepare& call, const Shape& added, int64_t length, int64_t undoBytes) {
  shape_ = added;
  shape_[tokenAxis(shape_)] = length;
  const int64_t count = shape_.count();
  if (!call.wants(present_)) {
    home_ = Home::Scratch;
    scratch_ = call.scratch<float>(count);
  } else if (call.hasInput(past_) && call.extend(present_, past_, shape_, undoBytes)) {
    home_ = Home::Stream;
  } else {
    home_ = Home::Output;
    call.output(present_, shape_);
  }
}

void KeyValueCache::prepareToAppend(Prepare& call, const Shape& added) {
  home_ = Home::Added;
  if (call.hasInput(past_) || call.wants(present_))
    prepareHome(call, added, pastLength(call, added) + lengthOf(added), 0);
}

void KeyValueCache::prepareToPlace(Prepare& call, const Shape& added, int64_t length) {
  // Only the values of the lengths tell whether new rows will replace old ones, so there is always room to
  // save as many as could be.
  const int64_t replaced = std::min(pastLength(call, added), lengthOf(added));
  const int64_t heads = added.count(0, 2);
  prepareHome(call, added, length,
              replaced > 0 ? UndoLog::bytesFor(heads, heads * replaced * rowBytes(call.input(past_))) : 0);
}

void KeyValueCache::prepareToBorrow(Prepare& call) {
  home_ = Home::Past;
  requireReadableCache(call, past_);
  call.forward(present_, past_);
}

Tensor KeyValueCache::open(const Compute& call) const {
  if (home_ == Home::Past) return call.input(past_);
  const Tensor cache = home_ == Home::Scratch
                           ? Tensor::contiguous(DataType::Float32, shape_, call.scratch(scratch_))
                           : call.output(present_);
  if (home_ != Home::Stream && call.hasInput(past_)) copyRows(call.input(past_), cache, 0);
  return cache;
}

Tensor KeyValueCache::append(const Compute& call, const Tensor& added) const {
  if (home_ == Home::Added) return added;
  const Tensor cache = open(call);
  copyRows(added, cache, lengthOf(shape_) - lengthOf(added.shape));
  return cache;
}

void KeyValueCache::place(const Compute& call, const Tensor& cache, int sample, const Tensor& rows,
                          int64_t dropped, int64_t kept) const {
  if (cache.count() == 0) return;
  // The rows that must be as they were if the step fails.
  const int64_t committed = home_ == Home::Stream ? lengthOf(call.input(past_).shape) : 0;
  const int64_t end = kept + lengthOf(rows.shape);
  const Tensor heads = narrowed(cache, 0, sample, 1);
  const int64_t size = rowBytes(cache);
  for (int head = 0; head < cache.shape[1]; ++head) {
    const auto bytes = [&, start = narrowed(heads, 1, head, 1).data](int64_t firstRow, int64_t endRow) {
      return std::span(start + firstRow * size, static_cast<size_t>((endRow - firstRow) * size));
    };
    const auto shift = static_cast<size_t>(dropped * size);
    const auto shifted = bytes(0, dropped + kept);
    const auto replaced = bytes(std::min(kept, committed), std::min(end, committed));
    if (committed == 0) {
      rotateBytes(shifted, shift);
    } else if (shift > 0 || !replaced.empty()) {
      UndoLog(call.undoLog(present_)).edit(shifted, shift, replaced);
    }
    std::ranges::fill(bytes(std::max(end, committed), cache.shape[2]), std::byte{0});
  }
  copyRows(rows, heads, kept);
}

void acceptCaches(Setup& setup, InputSet inputs) {
  setup.acceptsEncoded(inputs);
  for (int input = 0; input < setup.inputCount(); ++input) {
    if (inputs.contains(input) && setup.inputType(input) != DataType::Float16)
      setup.computeIn({input}, {DataType::Float32});
  }
}

void requireReadableCache(Prepare& call, int input, int axisFromEnd) {
  const Tensor& cache = call.input(input);
  if (storedType(cache.type) != DataType::Int8) return;
  // A row's scale lies after it, so the kernel finds it only if the view has left the rows as they are.
  const int axis = cache.rank() - axisFromEnd;
  if (cache.strides[axis] != 1 || cache.shape[axis] == 1) call.requireContiguous(input);
}

void requireReadableHeads(Prepare& call, int input) {
  // Splitting the heads off would split the rows.
  const Tensor& cache = call.input(input);
  if (storedType(cache.type) == DataType::Int8 && cache.rank() != 4) call.requireContiguous(input);
  requireReadableCache(call, input);
}

}  // namespace plateau
