#include "runtime/run/stream.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/movement/copy.h"
#include "kernels/movement/encoded_rows.h"
#include "memory/run_region.h"
#include "runtime/run/feeds.h"
#include "runtime/run/live_run.h"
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

// The shape that a place is laid out by: its capacity, with room for each row's scale if it has one.
Shape layoutOf(const Stream::Held& held) {
  Shape layout = held.capacity;
  if (!layout.empty()) layout.back() = kernels::rowPitch(held.tensor.type, layout.back());
  return layout;
}

void copyElements(const Request& request, int input, const Feed& feed, std::byte* destination) {
  const uint64_t bytes = byteSize(feed.type, feed.shape.count());
  if (bytes == 0) return;
  if (feed.kind == Feed::Kind::Outside) return request.copyFeed(input, destination);
  std::memcpy(destination, feed.data, bytes);
}

// `row` counts along all axes but the last.
std::byte* rowAt(const Tensor& tensor, int64_t row) {
  int64_t offset = 0;
  for (int axis = tensor.rank() - 2; axis >= 0; row /= tensor.shape[axis--])
    offset += row % tensor.shape[axis] * tensor.strides[axis];
  return tensor.data + byteSize(tensor.type, offset);
}

// Takes elements that lie contiguously at the start of a tensor's memory, and moves each row to where the
// strides put it. The last row goes first, since every row moves up.
void spread(const Tensor& tensor) {
  if (tensor.isContiguous()) return;
  const int last = tensor.rank() - 1;
  const auto rowBytes = static_cast<size_t>(byteSize(tensor.type, tensor.shape[last]));
  for (int64_t row = tensor.shape.count(0, last); row-- > 0;)
    std::memmove(rowAt(tensor, row), tensor.data + row * rowBytes, rowBytes);
}

// An encoded state has no room for itself in the model's type, so it enters and leaves the heap in parts.
struct Part {
  // As many evenly spaced rows of `state`, from element `first` on, as fit the buffer.
  Part(const Tensor& state, int64_t first) {
    static float buffer[kernels::kLongestScaledRow];
    const int axis = state.rank() - 2;
    const int64_t columns = state.shape.back();
    const int64_t row = first / columns;
    const Shape shape{std::min(std::ssize(buffer) / columns, state.shape[axis] - row % state.shape[axis]),
                      columns};
    encoded = {state.type, shape, {state.strides[axis], 1}, rowAt(state, row)};
    decoded = Tensor::contiguous(decodedType(state.type), shape, buffer);
  }

  Tensor encoded;
  Tensor decoded;
};

void encodeFeed(const Request& request, int input, const Feed& feed, const Tensor& state) {
  if (feed.kind == Feed::Kind::InHeap)
    return kernels::copy(Tensor::contiguous(feed.type, feed.shape, feed.data), state);
  for (int64_t first = 0; first < state.count();) {
    const Part part(state, first);
    request.copyFeedPart(input, first, part.decoded.count(), part.decoded.data);
    kernels::copy(part.decoded, part.encoded);
    first += part.decoded.count();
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

// A bit for each axis of a state that a step lengthens, judged by `next`, its shape after a dry step. Where
// that is unknown, it is the last open axis that was given room.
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

// The last axis that has room to grow.
int lengthAxisOf(const Shape& first, const Shape& capacity) {
  int axis = first.rank() - 1;
  while (axis >= 0 && capacity[axis] == first[axis]) --axis;
  return axis;
}

// Whether a step writes into the input that this slot holds at the start of a run.
bool overwrites(const Routine& routine, int slot) {
  for (const Step& step : routine.steps) {
    for (const Operand& input : step.inputs) {
      if (input.slot == slot && input.undoLog != Operand::kNone) return true;
    }
    for (const Routine& subgraph : step.subgraphs) {
      if (overwrites(subgraph, slot)) return true;
    }
  }
  return false;
}

// A cache is float state that grows by whole rows, or that an operator writes tokens into. Other state is
// computed anew at each step, so its rounding errors would add up.
bool isCache(const Stream::Held& held, const Routine& main) {
  const Shape& shape = held.capacity;
  const DataType type = held.initial.type;
  const bool hasRows = shape.rank() >= 3 && shape.back() > 1 && shape.back() <= kernels::kLongestScaledRow &&
                       held.lengthAxis != shape.rank() - 1;
  return held.output >= 0 && (type == DataType::Float32 || type == DataType::Float16) && hasRows &&
         (held.lengthAxis >= 0 || overwrites(main, main.inputs[held.input]));
}

DataType encodedType(DataType type, DataType cache) {
  if (cache == DataType::Int8)
    return type == DataType::Float32 ? DataType::Float32AsInt8 : DataType::Float16AsInt8;
  return cache == DataType::Float16 && type == DataType::Float32 ? DataType::Float32AsFloat16 : type;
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
  const Tensor first = Tensor::contiguous(info.type, shape);
  Held held{.input = input, .output = output, .tensor = first, .capacity = shape, .initial = first};
  if (capacity.kind != Feed::Kind::Absent) {
    checkFeed(info, capacity, false);
    checkStateShape(info, held.tensor, capacity.shape);
    held.capacity = capacity.shape;
    held.lengthAxis = lengthAxisOf(shape, capacity.shape);
  }
  if (spec.cache != DataType::Float32 && isCache(held, session_->program_->main))
    held.tensor.type = encodedType(info.type, spec.cache);
  held.tensor.strides = contiguousStrides(layoutOf(held));
  bytes_ += placeBytes(held.tensor.type, layoutOf(held)) +
            (output >= 0 && hasElements(value) ? placeBytes(info.type, shape) : 0);
  byInput_[input] = static_cast<int>(held_.size());
  if (output >= 0) byOutput_[output] = byInput_[input];
  held_.push_back(held);
}

void Stream::measure(const StreamSpec& spec) {
  byInput_.assign(session_->inputs().size(), -1);
  byOutput_.assign(session_->outputs().size(), -1);
  held_.reserve(session_->inputs().size());
  const Forecast probe = probeGrowth(spec);
  for (const auto [input, output] : spec.state) {
    const ValueInfo& from = session_->outputs()[output];
    const ValueInfo& to = session_->inputs()[input];
    require(byInput_[input] < 0, "the state '{}' is named twice", to.name);
    require(from.type == to.type, "output '{}' is {}, so it cannot feed input '{}', which is {}", from.name,
            from.type, to.name, to.type);
    addHeld(spec, input, output, probe);
  }
  const auto holdsCache = [&](const Held& held) { return isCache(held, session_->program_->main); };
  require(spec.cache == DataType::Float32 || std::ranges::any_of(held_, holdsCache),
          "cache is '{}', but no state is a key-value cache: give the caches room to grow in maxShapes",
          spec.cache);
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
  storage_ = MovableAllocation(session.heap_, bytes_, session.side_, [this](MovableAllocation::Move move) {
    for (Held& held : held_) {
      move.update(held.tensor.data);
      move.update(held.initial.data);
    }
  });
  std::byte* next = storage_.data();
  for (Held& held : held_) {
    held.tensor.data = std::exchange(next, next + placeBytes(held.tensor.type, layoutOf(held)));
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

Stream::~Stream() {
  if (isStepping()) session_->endRun();
}

bool Stream::isStepping() const { return session_->stream_ == this; }

void Stream::abandonStep() {
  if (!isStepping()) return;
  session_->live_->undoEdits();
  session_->live_->forgetEdits();
}

void Stream::assign(Held& held, const Request& values) {
  const Feed value = values.feed(held.input);
  const bool isDefault = value.kind == Feed::Kind::Absent;
  held.tensor.shape = isDefault ? held.initial.shape : value.shape;
  if (isDefault && held.initial.data != nullptr) return kernels::copy(held.initial, held.tensor);
  if (isEncoded(held.tensor.type)) {
    if (hasElements(value)) return encodeFeed(values, held.input, value, held.tensor);
    if (held.tensor.count() > 0)
      std::memset(held.tensor.data, 0, placeBytes(held.tensor.type, layoutOf(held)));
    return;
  }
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
  abandonStep();
  for (Held& held : held_) {
    if (held.output >= 0) assign(held, values);
  }
}

int64_t Stream::length() const {
  int64_t least = INT64_MAX;
  for (const Held& held : held_) {
    if (held.lengthAxis >= 0) least = std::min(least, held.tensor.shape[held.lengthAxis]);
  }
  return least != INT64_MAX ? least : 0;
}

void Stream::rewind(int64_t length) {
  const int64_t present = this->length();
  require(length >= 0 && length <= present, "the stream cannot rewind to {}, since its length is {}", length,
          present);
  for (const Held& held : held_) {
    const bool goesBack = held.lengthAxis >= 0 && held.tensor.shape[held.lengthAxis] == present;
    if (held.output >= 0 && !goesBack && length < present) {
      unsupported("the state '{}' does not grow with the stream, so it cannot be rewound: reset the stream",
                  session_->inputs()[held.input].name);
    }
  }
  abandonStep();
  for (Held& held : held_) {
    if (held.lengthAxis >= 0 && length < present) held.tensor.shape[held.lengthAxis] = length;
  }
}

void Stream::beginSnapshot() {
  if (isStepping()) session_->live_->undoEdits();
}

void Stream::endSnapshot() {
  if (isStepping()) session_->live_->redoEdits();
}

Tensor Stream::decodePart(int index, int64_t first) const {
  const Part part(held_[index].tensor, first);
  kernels::copy(part.encoded, part.decoded);
  return part.decoded;
}

}  // namespace plateau
