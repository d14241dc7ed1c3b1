#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/error.h"
#include "core/files.h"
#include "runtime/request.h"

// The JavaScript side of a call, which is web/engine/host.ts. Embind allocates for strings and handles
// and does not check the result, so bindings take and return only numbers. All else is taken from, and
// put into, lists that stay in JavaScript. Nothing here throws a JavaScript exception.
namespace plateau::host {

double takeNumber();
inline int takeInt() { return static_cast<int>(takeNumber()); }
std::string takeText();

void putNumber(double value);
inline void putSize(uint64_t value) { putNumber(static_cast<double>(value)); }
inline void putAddress(const void* address) { putSize(reinterpret_cast<uintptr_t>(address)); }
void putText(std::string_view text);
void putShape(const Shape& shape);
// Type, address, shape, and strides unless it is contiguous.
void putTensor(const Tensor& tensor);

template <typename List, typename Put>
void putList(const List& list, Put put) {
  putSize(list.size());
  for (const auto& item : list) put(item);
}

double now();

// The files of the load or weight update in progress.
const Files& files();

// One of the requests that JavaScript holds. Slot 0 is that of the run in progress.
class SlotRequest final : public Request {
 public:
  explicit SlotRequest(int slot) noexcept : slot_(slot) {}
  Feed feed(int input) const override;
  void copyFeed(int input, std::byte* destination) const override;
  bool wants(int output) const override;

 private:
  int slot_;
};

}  // namespace plateau::host
