#include "runtime/run/stream.h"

#include <algorithm>
#include <cstring>

#include "kernels/movement/copy.h"
#include "memory/run_region.h"
#include "runtime/run/feeds.h"
#include "runtime/session.h"

namespace plateau {
namespace {

Feed feedOf(const Request* request, int input) { return request != nullptr ? request->feed(input) : Feed{}; }

bool hasElements(const Feed& feed) {
  return feed.kind == Feed::Kind::Outside || feed.kind == Feed::Kind::InHeap;
}

uint64_t placeBytes(DataType type, const Shape& shape) {
  return RunRegion::rounded(byteSize(type, shape.count()));
}

void copyElements(const Request& request, int input, const Feed& feed, std::byte* destination) {
  const uint64_t bytes = byteSize(feed.type, feed.shape.count());
  if (bytes == 0) return;
  if (feed.kind == Feed::Kind::Outside) return request.copyFeed(input, destination);
  std::memcpy(destination, feed.data, bytes);
}

// Moves contiguous elements at the start of a tensor's memory out to its strides. Last row first, since
// every row moves up.
void spread(const Tensor& tensor) {
  if (tensor.isContiguous()) return;
  const int last = tensor.rank() - 1;
  const auto rowBytes = static_cast<size_t>(byteSize(tensor.type, tensor.shape[last]));
  for (int64_t row = tensor.shape.count(0, last); row-- > 0;) {
    int64_t offset = 0;
    int64_t rest = row;
    for (int axis = last - 1; axis >= 0; rest /= tensor.shape[axis--])
      offset += rest % tensor.shape[axis] * tensor.strides[axis];
    std::memmove(tensor.data + byteSize(tensor.type, offset), tensor.data + row * rowBytes, rowBytes);
  }
}

// The spec's shapes, with 1 for every dimension that it leaves open.
class SmallestInputs : public NoFeeds {
 public:
  SmallestInputs(const Session& session, const StreamSpec& spec) : session_(session), spec_(spec) {}

  Feed feed(int input) const override {
    const ValueInfo& info = session_.inputs()[input];
    const Feed given = feedOf(spec_.values, input);
    if (given.kind != Feed::Kind::Absent) return given;
    return info.hasRank ? Feed{Feed::Kind::ShapeOnly, info.type, smallestShape(info)} : Feed{};
  }
  void copyFeed(int input, std::byte* destination) const override {
    spec_.values->copyFeed(input, destination);
  }

 private:
  const Session& session_;
  const StreamSpec& spec_;
};

// The axes of a state that one step lengthens. If the probe cannot tell, that is the last open axis
// that was given room.
uint32_t growingAxes(const ValueInfo& info, const Forecast::Output* next, const Feed& capacity) {
  uint32_t axes = 0;
  const bool isProbed = next != nullptr && next->hasRank && next->shape.rank() == info.dims.rank();
  for (int axis = 0; axis < info.dims.rank(); ++axis) {
    if (info.dims[axis] != ValueInfo::kOpen) continue;
    if (isProbed && next->shape[axis] > 1) axes |= 1U << axis;
    if (!isProbed && axis < capacity.shape.rank() && capacity.shape[axis] > 1) axes = 1U << axis;
  }
  return axes;
}

}  // namespace

Forecast Stream::probeGrowth(const StreamSpec& spec) const {
  try {
    return session_->forecast(SmallestInputs(*session_, spec));
  } catch (const Error& error) {
    if (error.code == ErrorCode::OutOfMemory) throw;
    return {};
  }
}

void Stream::addHeld(const StreamSpec& spec, int input, int output, const Forecast& probe) {
  const ValueInfo& info = session_->inputs()[input];
  const Feed value = asDeclared(info, feedOf(spec.values, input));
  const Feed capacity = output >= 0 ? feedOf(spec.capacities, input) : Feed{};
  Shape shape = value.shape;
  if (value.kind != Feed::Kind::Absent) {
    checkFeed(info, value, output < 0);
  } else {
    require(info.hasRank, "the state '{}' has no declared shape: give one in `initial`", info.name);
    shape = smallestShape(info);
    const uint32_t grows =
        growingAxes(info, probe.outputs.empty() ? nullptr : &probe.outputs[output], capacity);
    for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = (grows >> axis & 1) != 0 ? 0 : shape[axis];
  }
  Held held{input, output, Tensor::contiguous(info.type, shape), shape, Tensor::contiguous(info.type, shape)};
  if (capacity.kind != Feed::Kind::Absent) {
    checkFeed(info, capacity, false);
    checkStateShape(info, held.tensor, capacity.shape);
    held.capacity = capacity.shape;
    held.tensor.strides = contiguousStrides(capacity.shape);
  }
  bytes_ += placeBytes(info.type, held.capacity) +
            (output >= 0 && hasElements(value) ? placeBytes(info.type, shape) : 0);
  byInput_[input] = static_cast<int>(held_.size());
  if (output >= 0) byOutput_[output] = byInput_[input];
  held_.push_back(held);
}

void Stream::measure(const StreamSpec& spec) {
  byInput_.assign(session_->inputs().size(), -1);
  byOutput_.assign(session_->outputs().size(), -1);
  const Forecast probe = probeGrowth(spec);
  for (const auto [input, output] : spec.state) {
    const ValueInfo& from = session_->outputs()[output];
    const ValueInfo& to = session_->inputs()[input];
    require(byInput_[input] < 0, "the state '{}' is named twice", to.name);
    require(from.type == to.type, "output '{}' is {}, so it cannot feed input '{}', which is {}", from.name,
            from.type, to.name, to.type);
    addHeld(spec, input, output, probe);
  }
  for (int input = 0; input < std::ssize(byInput_); ++input) {
    if (byInput_[input] < 0 && feedOf(spec.values, input).kind != Feed::Kind::Absent)
      addHeld(spec, input, -1, probe);
  }
}

Stream Stream::describe(Session& session, const StreamSpec& spec) {
  constexpr uint64_t kLargestStandIn = 1024;
  Stream stream(session);
  stream.measure(spec);
  for (Held& held : stream.held_) {
    if (held.output >= 0 || held.tensor.bytes() > kLargestStandIn) continue;
    held.standIn = stream.standIns_.emplace_back(held.tensor.bytes() + 1).data();
    copyElements(*spec.values, held.input, spec.values->feed(held.input), held.standIn);
  }
  return stream;
}

Stream::Stream(Session& session, const StreamSpec& spec) : session_(&session) {
  measure(spec);
  storage_ = Allocation(session.heap_, bytes_);
  std::byte* next = storage_.data();
  for (Held& held : held_) {
    held.tensor.data = std::exchange(next, next + placeBytes(held.tensor.type, held.capacity));
    const Feed value = feedOf(spec.values, held.input);
    if (held.output < 0) {
      copyElements(*spec.values, held.input, value, held.tensor.data);
      continue;
    }
    if (hasElements(value)) {
      held.initial.data = std::exchange(next, next + placeBytes(value.type, value.shape));
      copyElements(*spec.values, held.input, value, held.initial.data);
    }
    assign(held, kNoFeeds);
  }
}

void Stream::assign(Held& held, const Request& values) {
  const Feed value = values.feed(held.input);
  const bool isDefault = value.kind == Feed::Kind::Absent;
  held.tensor.shape = isDefault ? held.initial.shape : value.shape;
  if (isDefault && held.initial.data != nullptr) return kernels::copy(held.initial, held.tensor);
  if (hasElements(value)) {
    copyElements(values, held.input, value, held.tensor.data);
  } else {
    std::memset(held.tensor.data, 0, held.tensor.bytes());
  }
  spread(held.tensor);
}

void Stream::reset(const Request& values) {
  for (const Held& held : held_) {
    const Feed value = values.feed(held.input);
    if (held.output < 0 || value.kind == Feed::Kind::Absent) continue;
    const ValueInfo& info = session_->inputs()[held.input];
    checkFeed(info, value, false);
    checkStateShape(info, Tensor::contiguous(info.type, value.shape), held.capacity);
  }
  for (Held& held : held_) {
    if (held.output >= 0) assign(held, values);
  }
}

}  // namespace plateau
