#pragma once

#include <span>

#include "core/error.h"
#include "graph/graph.h"
#include "runtime/request.h"

// Checks what a caller gives against what the model declares, in the caller's terms.
namespace plateau {

// Takes a list of one for a declared scalar, as onnxruntime does and as apps have come to expect.
Feed asDeclared(const ValueInfo& info, Feed feed);
// Without `needsElements`, a shape alone will do.
void checkFeed(const ValueInfo& info, const Feed& feed, bool needsElements);
// Fails unless a stream can store `next` as the state of that input.
void checkStateShape(const ValueInfo& info, const Tensor& next, const Shape& capacity);
// The declared shape with every open dimension as 1.
Shape smallestShape(const ValueInfo& info);
// Models often give one name to dimensions that may differ, so a disagreement is only mentioned once
// a step has failed.
void mentionDisagreement(Message& message, std::span<const ValueInfo> declared, const Request& request);

}  // namespace plateau
