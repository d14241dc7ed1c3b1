#include "host.h"

#include <emscripten/em_js.h>

// Addresses cross as doubles, since JavaScript would read an int above 2 GiB as negative.
// clang-format off
EM_JS(double, hostTake, (), { return Module["host"].take(); })
EM_JS(void, hostTakeBytes, (double to), { Module["host"].takeBytes(to); })
EM_JS(void, hostPut, (double value), { Module["host"].put(value); })
EM_JS(void, hostPutText, (double from, double length), { Module["host"].putText(from, length); })
EM_JS(void, hostPutTensor, (double from), { Module["host"].putTensor(from); })
EM_JS(double, hostNow, (), { return Module["host"].now(); })
EM_JS(double, hostFileSize, (int file), { return Module["host"].fileSize(file); })
EM_JS(void, hostReadFile, (int file, double offset, double to, double length),
      { Module["host"].readFile(file, offset, to, length); })
EM_JS(void, hostDescribeFeed, (int slot, int input, double to), { Module["host"].describeFeed(slot, input, to); })
EM_JS(void, hostCopyFeed, (int slot, int input, double to), { Module["host"].copyFeed(slot, input, to); })
EM_JS(bool, hostWants, (int slot, int output), { return Module["host"].wants(slot, output); })
// clang-format on

namespace plateau::host {
namespace {

double toNumber(const void* address) { return reinterpret_cast<uintptr_t>(address); }

class HostFiles final : public Files {
 public:
  uint64_t size(int file) const override { return static_cast<uint64_t>(hostFileSize(file)); }
  void read(int file, uint64_t offset, std::span<std::byte> destination) const override {
    hostReadFile(file, static_cast<double>(offset), toNumber(destination.data()), destination.size());
  }
};

const HostFiles kFiles;

struct FeedFields {
  double kind;
  double type;
  double address;
  double rank;
  double dims[limits::kRank];
};

struct TensorFields {
  double type;
  double address;
  double rank;
  double hasStrides;
  // The dims, and then the strides.
  double numbers[2 * limits::kRank];
};

}  // namespace

double takeNumber() { return hostTake(); }

std::string takeText() {
  std::string text(takeInt(), '\0');
  hostTakeBytes(toNumber(text.data()));
  return text;
}

void putNumber(double value) { hostPut(value); }

void putText(std::string_view text) { hostPutText(toNumber(text.data()), text.size()); }

void putShape(const Shape& shape) {
  putNumber(shape.rank());
  for (const int64_t dim : shape) putNumber(static_cast<double>(dim));
}

void putTensor(const Tensor& tensor) {
  TensorFields fields;
  fields.type = static_cast<int>(tensor.type);
  fields.address = toNumber(tensor.data);
  fields.rank = tensor.rank();
  fields.hasStrides = tensor.isContiguous() ? 0 : 1;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    fields.numbers[axis] = static_cast<double>(tensor.shape[axis]);
    fields.numbers[tensor.rank() + axis] = static_cast<double>(tensor.strides[axis]);
  }
  hostPutTensor(toNumber(&fields));
}

double now() { return hostNow(); }

const Files& files() { return kFiles; }

Feed SlotRequest::feed(int input) const {
  FeedFields fields{};
  hostDescribeFeed(slot_, input, toNumber(&fields));
  Feed feed;
  feed.kind = static_cast<Feed::Kind>(static_cast<int>(fields.kind));
  feed.type = static_cast<DataType>(static_cast<int>(fields.type));
  feed.data = reinterpret_cast<std::byte*>(static_cast<uintptr_t>(fields.address));
  for (int axis = 0; axis < fields.rank; ++axis) feed.shape.push(static_cast<int64_t>(fields.dims[axis]));
  return feed;
}

void SlotRequest::copyFeed(int input, std::byte* destination) const {
  hostCopyFeed(slot_, input, toNumber(destination));
}

bool SlotRequest::wants(int output) const { return hostWants(slot_, output); }

}  // namespace plateau::host
