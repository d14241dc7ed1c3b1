#include "runtime/run/feeds.h"

#include <algorithm>

namespace plateau {
namespace {

// As in "float32 [batch, 3, ?]".
Message describe(const ValueInfo& info) {
  Message text;
  text.append(typeName(info.type));
  if (!info.hasRank) return text;
  text.append(" [");
  for (int axis = 0; axis < info.dims.rank(); ++axis) {
    if (axis > 0) text.append(", ");
    if (info.dims[axis] != ValueInfo::kOpen) {
      text.format("{}", {info.dims[axis]});
    } else {
      text.append(info.dimNames[axis].empty() ? std::string_view("?") : info.dimNames[axis]);
    }
  }
  text.append("]");
  return text;
}

bool fits(const ValueInfo& info, const Shape& shape) {
  // Some exporters write no dims for a shape that they do not know, so onnxruntime does not check those.
  if (info.dims.empty()) return true;
  return shape.rank() == info.dims.rank() &&
         std::equal(shape.begin(), shape.end(), info.dims.begin(), [](int64_t dim, int64_t declared) {
           return declared == ValueInfo::kOpen || dim == declared;
         });
}

[[noreturn, gnu::noinline]] void rejectFeed(const ValueInfo& info, const Feed& feed, bool needsElements) {
  const Message expected = describe(info);
  require(feed.kind != Feed::Kind::Absent, "input '{}' is missing: expected {}", info.name, expected.text());
  require(feed.kind != Feed::Kind::ShapeOnly || !needsElements, "input '{}' has no data", info.name);
  const DataType type = feed.kind == Feed::Kind::ShapeOnly ? info.type : feed.type;
  const bool wantsBigInts = info.type == DataType::Int64 && type != info.type;
  fail(ErrorCode::InvalidInput, "input '{}': expected {}, got {} {}{}", info.name, expected.text(), type,
       feed.shape, wantsBigInts ? ". Pass a BigInt64Array" : "");
}

}  // namespace

Feed asDeclared(const ValueInfo& info, Feed feed) {
  if (info.hasRank && info.dims.empty() && feed.shape == Shape{1}) feed.shape = {};
  return feed;
}

void checkFeed(const ValueInfo& info, const Feed& feed, bool needsElements) {
  const bool hasRightType = feed.kind == Feed::Kind::ShapeOnly ? !needsElements : feed.type == info.type;
  if (feed.kind == Feed::Kind::Absent || !hasRightType || !fits(info, feed.shape))
    rejectFeed(info, feed, needsElements);
  feed.shape.count();
}

void checkStateShape(const ValueInfo& info, const Tensor& next, const Shape& capacity) {
  require(decodedType(next.type) == info.type && next.rank() == capacity.rank(),
          "the state '{}' of shape {} cannot become {} {}", info.name, capacity, next.type, next.shape);
  if (std::equal(next.shape.begin(), next.shape.end(), capacity.begin(), std::less_equal<>())) return;
  fail(ErrorCode::Limit,
       "the state '{}' would grow to {}, past its capacity of {}: reset the stream, or give it larger "
       "maxShapes",
       info.name, next.shape, capacity);
}

Shape smallestShape(const ValueInfo& info) {
  Shape shape = info.dims;
  std::ranges::replace(shape, ValueInfo::kOpen, 1);
  return shape;
}

void mentionDisagreement(Message& message, std::span<const ValueInfo> declared, const Request& request) {
  // Bounds a search that is quadratic.
  const int count = std::min(static_cast<int>(declared.size()), 64);
  const auto sizeOf = [&](int input, const std::string& name) -> int64_t {
    const std::vector<std::string>& names = declared[input].dimNames;
    const Feed feed = request.feed(input);
    const auto axis = std::ranges::find(names, name) - names.begin();
    if (feed.kind == Feed::Kind::Absent || axis == std::ssize(names) || axis >= feed.shape.rank()) return -1;
    return feed.shape[static_cast<int>(axis)];
  };
  for (int first = 0; first < count; ++first) {
    for (const std::string& name : declared[first].dimNames) {
      const int64_t size = name.empty() ? -1 : sizeOf(first, name);
      for (int second = first + 1; second < count && size >= 0; ++second) {
        const int64_t other = sizeOf(second, name);
        if (other < 0 || other == size) continue;
        return message.format(
            ". The dimension '{}' is {} in input '{}' but {} in input '{}': make them equal",
            {name, size, declared[first].name, other, declared[second].name});
      }
    }
  }
}

}  // namespace plateau
