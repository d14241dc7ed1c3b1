#pragma once

#include <cstdint>
#include <string>

#include "onnx/graph_reader.h"
#include "onnx/protobuf.h"

// The numbers of the fields of a graph's messages, and the names that they hold.
namespace plateau::onnx {

namespace graph_field {
enum : uint8_t { kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12, kSparseInitializer = 15 };
}
namespace node_field {
enum : uint8_t {
  kInput = 1,
  kOutput = 2,
  kName = 3,
  kOpType = 4,
  kAttribute = 5,
  kDomain = 7,
  kOverload = 8
};
}
namespace attribute_field {
enum : uint8_t {
  kName = 1,
  kFloat = 2,
  kInt = 3,
  kString = 4,
  kTensor = 5,
  kGraph = 6,
  kFloats = 7,
  kInts = 8,
  kStrings = 9,
  kTypeProto = 14,
  kType = 20,
  kReference = 21,
  kSparseTensor = 22,
};
}
inline constexpr int kTensorName = 8;
namespace function_field {
enum : uint8_t {
  kName = 1,
  kInput = 4,
  kOutput = 5,
  kNode = 7,
  kOpsetImport = 9,
  kDomain = 10,
  kDefaultAttribute = 11,
  kOverload = 13,
};
}

inline std::string textField(FileWindow& window, FileRange message, int number) {
  std::string text;
  for (Fields field(window, message); field.next();) {
    if (field.number() == number) text = field.text();
  }
  return text;
}

inline std::string domainField(FileWindow& window, FileRange message, int number) {
  return domainOf(textField(window, message, number));
}

inline std::string qualifiedName(const std::string& domain, const std::string& name) {
  return domain.empty() ? name : domain + '.' + name;
}

}  // namespace plateau::onnx
