#include "ops/attention/attention_common.h"

#include <cmath>

#include "kernels/movement/copy.h"
#include "kernels/threads/tasks.h"
#include "ops/framework/shape_checks.h"
#include "ops/movement/indexing.h"

namespace plateau {

Tensor splitHeads(const Tensor& tensor, int heads) {
  const Shape& shape = tensor.shape;
  require(shape.rank() == 3 && heads > 0 && shape[2] % heads == 0,
          "the shape {} is not [batch, length, {} heads x depth]", shape, heads);
  const int64_t depth = shape[2] / heads;
  const Strides& strides = tensor.strides;
  const Tensor split{tensor.type,
                     {shape[0], heads, shape[1], depth},
                     {strides[0], depth * strides[2], strides[1], strides[2]},
                     tensor.data};
  split.count();
  return split;
}

Tensor asHeads(const Tensor& tensor, int heads) {
  if (tensor.rank() != 4) return splitHeads(tensor, heads);
  require(heads == 0 || tensor.shape[1] == heads, "the shape {} does not have {} heads", tensor.shape, heads);
  return tensor;
}

void rotateHeads(const kernels::Rotation& rotation, const int* positions, const Tensor& from,
                 const Tensor& to) {
  if (from.count() == 0) return;
  const auto heads = static_cast<int>(from.shape[1]);
  const auto length = static_cast<int>(from.shape[2]);
  const auto depth = static_cast<int>(from.shape[3]);
  kernels::parallelItems(static_cast<int>(from.shape[0]) * length, heads * depth,
                         [&](int token, int /*thread*/) {
                           for (int head = 0; head < heads; ++head) {
                             const auto at = [&](const Tensor& tensor) {
                               const Strides& strides = tensor.strides;
                               return tensor.as<float>() + token / length * strides[0] + head * strides[1] +
                                      token % length * strides[2];
                             };
                             kernels::rotate(rotation, positions[token], at(from), at(to), depth);
                           }
                         });
}

int64_t KeyValueCache::pastLength(const Prepare& call, const Shape& added) const {
  if (!call.hasInput(past_)) return 0;
  const int axis = added.rank() - 2;
  Shape shape = added;
  shape[axis] = requireRank(call, past_, added.rank(), "the past")[axis];
  requireShape(call, past_, shape, "the past");
  return shape[axis];
}

void KeyValueCache::prepare(Prepare& call, const Shape& added, int64_t length, bool mayExtend) {
  shape_ = added;
  shape_[added.rank() - 2] = length;
  const int64_t count = shape_.count();
  const bool hasPast = call.hasInput(past_);
  if (!call.wants(present_)) {
    place_ = hasPast || alwaysCopies_ ? Place::Scratch : Place::Input;
    if (place_ == Place::Scratch) scratch_ = call.scratch<float>(count);
  } else if (hasPast && mayExtend && call.input(past_).strides.back() == 1 &&
             call.extend(present_, past_, shape_)) {
    place_ = Place::Extension;
  } else {
    place_ = Place::Output;
    call.output(present_, shape_);
  }
}

Tensor KeyValueCache::open(const Compute& call) const {
  const Tensor room = place_ == Place::Scratch
                          ? Tensor::contiguous(DataType::Float32, shape_, call.scratch(scratch_))
                          : call.output(present_);
  if (place_ != Place::Extension && call.hasInput(past_)) {
    const Tensor& past = call.input(past_);
    const int axis = past.rank() - 2;
    kernels::copy(past, narrowed(room, axis, 0, past.shape[axis]));
  }
  return room;
}

Tensor KeyValueCache::append(const Compute& call, const Tensor& added) const {
  if (place_ == Place::Input) return added;
  const Tensor room = open(call);
  const int axis = added.rank() - 2;
  kernels::copy(added, narrowed(room, axis, shape_[axis] - added.shape[axis], added.shape[axis]));
  return room;
}

void AttentionOperator::describe(Prepare& call, const Shape& query, const Shape& key, const Shape& value,
                                 int64_t keys, float scale) {
  require(key[0] == query[0] && key[3] == query[3] && key[1] > 0 && query[1] % key[1] == 0,
          "keys of the shape {} do not suit queries of the shape {}", key, query);
  require(value.slice(0, 3) == key.slice(0, 3), "values of the shape {} do not suit keys of the shape {}",
          value, key);
  require(keys <= limits::kElements, "{} keys are too many", keys);
  attention_.batch = query.slice(0, 2);
  attention_.group = static_cast<int>(query[1] / key[1]);
  attention_.queries = static_cast<int>(query[2]);
  attention_.keys = static_cast<int>(keys);
  attention_.depth = static_cast<int>(query[3]);
  attention_.valueDepth = static_cast<int>(value[3]);
  attention_.scale = scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(query[3]));
  attention_.span = {attention_.keys, static_cast<int>(keys - key[2])};
  attention_.spans = nullptr;
  attention_.maskCount = 0;
  scratch_ = call.scratch<float>(kernels::attentionScratchCount(attention_));
}

Shape AttentionOperator::scoreShape() const {
  return {attention_.batch[0], attention_.batch[1], attention_.queries, attention_.keys};
}

void AttentionOperator::outputMerged(Prepare& call) const {
  call.output(0, {attention_.batch[0], attention_.queries, attention_.batch[1] * attention_.valueDepth});
}

void AttentionOperator::addMask(const Tensor& mask, const Shape& shape) {
  using Kind = kernels::ScoreMask::Kind;
  kernels::ScoreMask& added = attention_.masks[attention_.maskCount++];
  added.kind = mask.type == DataType::Bool ? Kind::FillIfFalse : Kind::Add;
  added.fill = -INFINITY;
  added.values.data = mask.data;
  added.values.strides = mask.broadcastStrides(shape);
}

void AttentionOperator::attend(const Compute& call, const Tensor& query, const Tensor& key,
                               const Tensor& value) {
  attention_.query = query;
  attention_.key = key;
  attention_.value = value;
  attention_.output = asHeads(call.output(0), static_cast<int>(attention_.batch[1]));
  kernels::attend(attention_, call.scratch(scratch_));
}

}  // namespace plateau
