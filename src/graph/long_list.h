#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "graph/attributes.h"

namespace plateau {

// The items of an attribute that are left in the model's file. A tree ensemble's lists would take several
// times the memory of the trees that are made from them.
class LongList {
 public:
  enum class Kind : uint8_t { Integers, Reals, Texts };
  // Only the one for the list's kind is called.
  struct Visitor {
    std::function<void(int64_t)> integer;
    std::function<void(float)> real;
    std::function<void(std::string_view)> text;
  };

  virtual ~LongList() = default;
  virtual void forEach(const Visitor& visitor) const = 0;
  // An attribute that holds the items, for the getters that give a whole list.
  const Attribute& whole() const;

  Kind kind = Kind::Integers;
  size_t size = 0;
  // In the file, which tells it from every other.
  uint64_t position = 0;

 private:
  mutable std::optional<Attribute> whole_;
};

// These read a list, long or not, without holding it. A missing attribute is an empty list. They fail if the
// attribute is of another kind.
size_t listSize(const Attributes& attributes, std::string_view name);
void forEachInteger(const Attributes& attributes, std::string_view name, std::function<void(int64_t)> visit);
void forEachReal(const Attributes& attributes, std::string_view name, std::function<void(float)> visit);
void forEachText(const Attributes& attributes, std::string_view name,
                 std::function<void(std::string_view)> visit);

}  // namespace plateau
