#pragma once

#include <cstdint>
#include <span>
#include <string>

// A case is an ONNX model followed by TensorProtos in fields that ModelProto does not have: the inputs, and
// optionally the outputs to expect and their rtol. tests/robustness/case-file.js writes them.
namespace plateau::testing {

enum class Outcome : uint8_t { Ran, Refused, Wrong };

// Loads, estimates and runs a case, in a roomy heap and then in the least one. Aborts if a promise
// about memory is broken.
Outcome runCase(std::span<const uint8_t> bytes, uint64_t heapBytes, std::string& message);

}  // namespace plateau::testing
