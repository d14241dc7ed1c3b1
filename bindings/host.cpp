#include "host.h"

#include "generated/imports.h"
#include "generated/protocol.h"
#include "kernels/movement/copy.h"

namespace plateau::host {
namespace {

using wire::toNumber;

class HostFiles final : public Files {
 public:
  uint64_t size(int file) const override { return static_cast<uint64_t>(hostFileSize(file)); }
  void read(int file, uint64_t offset, std::span<std::byte> destination) const override {
    // JavaScript knows why, and throws its own error in place of this one.
    if (!hostReadFile(file, static_cast<double>(offset), toNumber(destination.data()), destination.size()))
      fail(ErrorCode::InvalidModel, "a file could not be read");
  }
};

const HostFiles kFiles;

}  // namespace

double takeNumber() { return hostTake(); }

std::string takeText() {
  std::string text(static_cast<size_t>(takeNumber()), '\0');
  hostTakeBytes(toNumber(text.data()));
  return text;
}

void putNumber(double value) { hostPut(value); }

void putText(std::string_view text) { hostPutText(toNumber(text.data()), text.size()); }

void putTensor(const Tensor& tensor) {
  TensorFields fields;
  fields.type = static_cast<int>(tensor.type);
  fields.address = toNumber(tensor.data);
  fields.rank = tensor.rank();
  fields.hasStrides = tensor.isContiguous() ? 0 : 1;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    fields.dimsThenStrides[axis] = static_cast<double>(tensor.shape[axis]);
    fields.dimsThenStrides[tensor.rank() + axis] = static_cast<double>(tensor.strides[axis]);
  }
  hostPutTensor(toNumber(&fields));
}

double now() { return hostNow(); }

int applyText(TextFunction function, std::span<const uint32_t> arguments, int parameter,
              std::span<uint32_t> results) {
  int number = 0;
  while (wire::TextFunction::from<TextFunction>(number) != function) ++number;
  return hostApplyText(number, toNumber(arguments.data()), arguments.size(), parameter,
                       toNumber(results.data()), results.size());
}

const Files& files() { return kFiles; }

Feed HeldRequest::feed(int input) const {
  FeedFields fields{};
  hostDescribeFeed(number_, input, toNumber(&fields));
  Feed feed;
  feed.kind = wire::FeedKind::from<Feed::Kind>(fields.kind);
  feed.type = static_cast<DataType>(static_cast<int>(fields.type));
  feed.data = reinterpret_cast<std::byte*>(static_cast<uintptr_t>(fields.address));
  for (int axis = 0; axis < fields.rank; ++axis) feed.shape.push(static_cast<int64_t>(fields.dims[axis]));
  return feed;
}

void HeldRequest::copyFeed(int input, std::byte* destination) const {
  const int bools = hostCopyFeed(number_, input, toNumber(destination));
  if (bools > 0) kernels::normalizeBools(reinterpret_cast<uint8_t*>(destination), bools);
}

void HeldRequest::copyFeedPart(int input, int64_t first, int64_t count, std::byte* destination) const {
  hostCopyFeedPart(number_, input, static_cast<double>(first), static_cast<double>(count),
                   toNumber(destination));
}

bool HeldRequest::wants(int output) const { return hostWants(number_, output); }

}  // namespace plateau::host
