#pragma once

#include "ops/framework/operator.h"

namespace plateau {

// A sequence is one buffer of items, each a header and then its elements. Its size follows from its
// items' shapes, but reading those back takes its bytes, which an estimate may not have.
struct alignas(8) ItemHeader {
  int32_t rank;
  int32_t dims[limits::kRank];
};

int64_t itemBytes(DataType type, int64_t elements);

// Returns the end of the item.
std::byte* writeItem(const Tensor& item, std::byte* to);

// The items of a sequence, by their offsets in bytes.
class SequenceItems {
 public:
  explicit SequenceItems(const Tensor& sequence) : sequence_(sequence) {}

  int64_t end() const { return sequence_.count(); }

  Tensor at(int64_t offset) const;
  int64_t after(int64_t offset) const;
  int64_t count() const;
  int64_t offsetOf(int64_t position) const;

 private:
  const Tensor& sequence_;
};

// `spare` is 1 where the place after the last item counts too.
int64_t checkPosition(int64_t position, int64_t items, int spare = 0);

// Input 0 is a sequence. Returns the type of its items.
DataType takeSequence(Setup& setup);

// Returns input 0, or fails if it is an empty optional. At load an optional has the type of its value, so
// only a run can tell.
const Tensor& sequenceInput(const Call& call);

// Output 0 is a sequence. No sequence is ever folded, so passes can always see how one was made.
void giveSequence(Setup& setup, DataType element);

}  // namespace plateau
