#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "host.h"

// How each of protocol.mjs's basic types crosses the boundary. web/engine/wire.ts is the other side.
namespace plateau::wire {

template <typename T>
double toNumber(T value) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<uintptr_t>(value);
  } else {
    return static_cast<double>(value);
  }
}

struct Number {
  using Taken = int64_t;
  static void put(auto value) { host::putNumber(toNumber(value)); }
  static Taken take() { return static_cast<Taken>(host::takeNumber()); }
};

struct Flag {
  using Taken = bool;
  static void put(bool value) { host::putNumber(value ? 1 : 0); }
  static Taken take() { return host::takeNumber() != 0; }
};

struct Text {
  using Taken = std::string;
  static void put(std::string_view text) { host::putText(text); }
  static void put(const Message& message) { host::putText(message.text()); }
  static void put(DataType type) { host::putText(typeName(type)); }
  static Taken take() { return host::takeText(); }
};

struct Shape {
  using Taken = plateau::Shape;
  static void put(const plateau::Shape& shape) {
    Number::put(shape.rank());
    for (const int64_t dim : shape) Number::put(dim);
  }
  static Taken take() {
    Taken shape = Taken::filled(Number::take(), 0);
    for (int64_t& dim : shape) dim = Number::take();
    return shape;
  }
};

struct Tensor {
  static void put(const plateau::Tensor& tensor) { host::putTensor(tensor); }
};

struct Request {
  using Taken = host::HeldRequest;
  static Taken take() { return Taken(static_cast<int>(Number::take())); }
};

template <typename Item>
struct TakenOf {
  using Type = std::nullptr_t;
};
template <typename Item>
  requires requires { typename Item::Taken; }
struct TakenOf<Item> {
  using Type = Item::Taken;
};

template <typename Item>
struct List {
  using Taken = std::vector<typename TakenOf<Item>::Type>;
  static void put(const auto& list) {
    Number::put(std::size(list));
    for (const auto& item : list) Item::put(item);
  }
  static Taken take() {
    const auto count = static_cast<size_t>(Number::take());
    Taken list;
    list.reserve(count);
    while (list.size() < count) list.push_back(Item::take());
    return list;
  }
};

template <typename Item>
struct Optional {
  using Taken = std::optional<typename TakenOf<Item>::Type>;
  static void put(const auto& value) {
    Flag::put(static_cast<bool>(value));
    if (value) Item::put(*value);
  }
  static Taken take() { return Flag::take() ? Taken(Item::take()) : std::nullopt; }
};

// The last parameter of a call that `givesEach`.
template <typename Item>
struct Give {
  void operator()(const auto& item) const { Item::put(item); }
};

}  // namespace plateau::wire
