#include "ops/attention/attention_operator.h"

#include <cmath>

#include "ops/attention/heads.h"
#include "ops/framework/reach.h"

namespace plateau {

std::optional<float> AttentionOperator::scaleUnlessZero(const Setup& setup) {
  const float scale = setup.attributes().real("scale", 0);
  return scale != 0 ? std::optional(scale) : std::nullopt;
}

void AttentionOperator::describe(Prepare& call, const Shape& query, const Shape& key, const Shape& value,
                                 int64_t keys) {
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
  attention_.scale = scale_.value_or(1 / std::sqrt(static_cast<float>(query[3])));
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

bool AttentionOperator::reachItems(Cut& cut, InputSet batched, int mask) {
  if (cut.hasInput(mask) && cut.input(mask).rank() == 4 && cut.input(mask).shape[0] > 1)
    cut.sameRows(mask, 0);
  return cut.wantsOnlyFirst() && cut.takesItems(batched);
}

void AttentionOperator::addMask(const Tensor& mask, const Shape& shape) {
  using Kind = kernels::ScoreMask::Kind;
  kernels::ScoreMask& added = attention_.masks[attention_.maskCount++];
  added.kind = mask.type == DataType::Bool ? Kind::FillIfFalse : Kind::Add;
  added.fill = -INFINITY;
  added.values = mask;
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
