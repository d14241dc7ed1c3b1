#pragma once

#include <cstdint>

// What a model may ask for. Past one of these, a call fails quickly with ErrorCode::Limit.
namespace plateau::limits {

inline constexpr int kRank = 10;
// Any element index fits an int, so kernels can count in 32 bits.
inline constexpr int64_t kElements = INT32_MAX;
// How deep subgraphs and function calls may nest, counted together. Reading them is recursive, and the
// stack is small.
inline constexpr int kNesting = 32;
// Nodes in a model, once every call to a function has been replaced by its body.
inline constexpr int kNodes = 1'000'000;
// Trips of every Loop in one run together, unless the caller sets another figure.
inline constexpr int64_t kDefaultLoopTrips = 1'000'000;
inline constexpr int kOldestOpset = 7;
inline constexpr int kNewestOpset = 29;
// Of the domain ai.onnx.ml.
inline constexpr int kNewestMlOpset = 5;

}  // namespace plateau::limits
