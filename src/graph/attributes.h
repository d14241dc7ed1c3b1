#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/shape.h"
#include "core/tensor.h"

namespace plateau {

class LongList;
struct Graph;
struct Value;

// A single number or string is a list of one.
struct Attribute {
  Attribute() = default;
  template <std::integral T>
  Attribute(std::string_view name, T value) : Attribute(name, Shape{static_cast<int64_t>(value)}) {}
  template <std::floating_point T>
  Attribute(std::string_view name, T value) : Attribute(name, std::vector{static_cast<float>(value)}) {}
  Attribute(std::string_view name, DataType type) : Attribute(name, static_cast<int>(type)) {}
  Attribute(std::string_view name, std::span<const int64_t> values);
  Attribute(std::string_view name, std::vector<float> values);
  Attribute(std::string_view name, std::string_view text);
  Attribute(const Attribute& other);
  Attribute(Attribute&& other) noexcept;
  Attribute& operator=(Attribute other) noexcept;
  ~Attribute();

  std::string name;
  std::vector<int64_t> ints;
  std::vector<float> floats;
  std::vector<std::string> strings;
  // In place of those three, for a tree ensemble. The getters bring it in: see graph/long_list.h.
  std::shared_ptr<const LongList> longList;
  Value* tensor = nullptr;  // A known constant.
  Graph* graph = nullptr;
  // It comes from a file, and no getter has been asked for it yet. See requireAttributesRead.
  mutable bool isUnread = false;
};

// A getter without a fallback fails if the attribute is missing. Every getter fails if the attribute is
// of another kind. Asking for one by name, with `find` and `has` too, counts as reading it.
class Attributes {
 public:
  Attributes();
  Attributes(std::initializer_list<Attribute> list);
  Attributes(const Attributes& other);
  Attributes(Attributes&& other) noexcept;
  Attributes& operator=(Attributes other) noexcept;
  ~Attributes();

  const Attribute* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }
  int64_t integer(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t fallback) const;
  bool flag(std::string_view name, bool fallback = false) const {
    return integer(name, fallback ? 1 : 0) != 0;
  }
  float real(std::string_view name, float fallback) const;
  std::string_view text(std::string_view name, std::string_view fallback) const;
  // The position of the text among `options`, 0 if it is missing. Fails on any other text.
  int choice(std::string_view name, std::initializer_list<std::string_view> options) const;
  // Lists are empty where the attribute is missing.
  std::span<const int64_t> integers(std::string_view name) const;
  std::span<const float> reals(std::string_view name) const;
  std::span<const std::string> texts(std::string_view name) const;
  // Null where missing. Valid while the model is compiled: copy what you keep.
  const Tensor* tensor(std::string_view name) const;
  Graph& graph(std::string_view name) const;

  // Adds the attribute, or replaces the one of its name.
  void set(Attribute attribute);

  auto begin() const { return list_.begin(); }
  auto end() const { return list_.end(); }

 private:
  std::vector<Attribute> list_;
};

}  // namespace plateau
