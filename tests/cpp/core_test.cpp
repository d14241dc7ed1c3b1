#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

#include "core/error.h"
#include "core/tensor.h"
#include "kernels/movement/copy.h"

namespace plateau {
namespace {

template <typename Work>
std::optional<ErrorCode> failureOf(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.code;
  }
  return std::nullopt;
}

TEST_CASE("sizes that would wrap are refused") {
  CHECK(Shape{46340, 46340}.count() == 2'147'395'600);
  CHECK(failureOf([] { Shape{65536, 65536}.count(); }) == ErrorCode::Limit);
  CHECK(failureOf([] { Shape{0, INT64_MAX, INT64_MAX}.count(); }) == ErrorCode::Limit);
  CHECK(failureOf([] { Shape{2, -1}.count(); }) == ErrorCode::InvalidInput);
  CHECK(failureOf([] { Shape::filled(limits::kRank + 1, 1); }) == ErrorCode::Limit);
  CHECK(failureOf([] { checkedMultiply(int64_t{1} << 32, int64_t{1} << 31); }) == ErrorCode::Limit);
}

TEST_CASE("messages show numbers and shapes") {
  Message message;
  message.format("{} {} {} {} {}", {-12, 0.25, 3e12, Shape{1, 2}, DataType::Int64});
  CHECK(message.text() == "-12 0.25 3e12 [1, 2] int64");
}

TEST_CASE("every half survives a round trip, and ties round to even") {
  for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    const float value = halfToFloat(bits);
    if (!std::isnan(value)) REQUIRE(halfFromDouble(value) == bits);
  }
  CHECK(halfToFloat(0x3C00) == 1);
  CHECK(halfToFloat(0x0001) == 0x1p-24F);
  CHECK(halfFromDouble(1 + 0x1p-11) == 0x3C00);
  CHECK(halfFromDouble(1 + 0x3p-11) == 0x3C02);
  CHECK(halfFromDouble(65520) == 0x7C00);
}

TEST_CASE("copy moves every element between any two layouts") {
  std::minstd_rand random(5);
  const auto randomLayout = [&](DataType type, const Shape& shape, std::vector<uint8_t>& bytes) {
    Shape order = Shape::iota(shape.rank());
    std::shuffle(order.begin(), order.end(), random);
    Tensor tensor{type, shape, stridesInOrder(shape, order)};
    bytes.resize(tensor.bytes());
    for (uint8_t& byte : bytes) byte = random();
    tensor.data = reinterpret_cast<std::byte*>(bytes.data());
    return tensor;
  };
  for (int turn = 0; turn < 400; ++turn) {
    const DataType types[] = {DataType::UInt8, DataType::Int16, DataType::Int32, DataType::Int64};
    Shape shape = Shape::filled(turn % 5, 0);
    for (int64_t& dim : shape) dim = 1 + static_cast<int>(random() % (shape.rank() > 2 ? 9 : 37));
    std::vector<uint8_t> fromBytes;
    std::vector<uint8_t> toBytes;
    const Tensor from = randomLayout(types[turn % 4], shape, fromBytes);
    const Tensor to = randomLayout(from.type, shape, toBytes);
    kernels::copy(from, to);
    for (int64_t index = 0; index < shape.count(); ++index) {
      int64_t fromOffset = 0;
      int64_t toOffset = 0;
      int64_t rest = index;
      for (int axis = 0; axis < shape.rank(); rest /= shape[axis++]) {
        fromOffset += rest % shape[axis] * from.strides[axis];
        toOffset += rest % shape[axis] * to.strides[axis];
      }
      REQUIRE(to.integerAt(toOffset) == from.integerAt(fromOffset));
    }
  }
}

}  // namespace
}  // namespace plateau
