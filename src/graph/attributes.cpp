#include "graph/attributes.h"

#include <utility>

#include "core/error.h"
#include "graph/graph.h"
#include "graph/long_list.h"

namespace plateau {
namespace {

template <typename T>
std::span<const T> listOf(const Attribute* attribute, std::vector<T> Attribute::* member, const char* kind) {
  if (attribute == nullptr) return {};
  const Attribute& items = attribute->longList != nullptr ? attribute->longList->whole() : *attribute;
  const size_t values = items.ints.size() + items.floats.size() + items.strings.size();
  require((items.*member).size() == values && items.tensor == nullptr && items.graph == nullptr,
          "the attribute '{}' must hold {}", attribute->name, kind);
  return items.*member;
}

template <typename T>
const T& only(std::span<const T> list, std::string_view name) {
  require(list.size() == 1, "the attribute '{}' must hold one value, not {}", name, list.size());
  return list[0];
}

}  // namespace

// These are out of line because passes make attributes in many places, and each copy is large.
Attribute::Attribute(std::string_view name, std::span<const int64_t> values)
    : name(name), ints(values.begin(), values.end()) {}
Attribute::Attribute(std::string_view name, std::vector<float> values)
    : name(name), floats(std::move(values)) {}
Attribute::Attribute(std::string_view name, std::string_view text) : name(name), strings{std::string(text)} {}
Attribute::Attribute(const Attribute& other) = default;
Attribute::Attribute(Attribute&& other) noexcept = default;
Attribute::~Attribute() = default;

Attribute& Attribute::operator=(Attribute other) noexcept {
  name.swap(other.name);
  ints.swap(other.ints);
  floats.swap(other.floats);
  strings.swap(other.strings);
  longList.swap(other.longList);
  tensor = other.tensor;
  graph = other.graph;
  isUnread = other.isUnread;
  return *this;
}

Attributes::Attributes() = default;
Attributes::Attributes(std::initializer_list<Attribute> list) : list_(list) {}
Attributes::Attributes(const Attributes& other) = default;
Attributes::Attributes(Attributes&& other) noexcept = default;
Attributes::~Attributes() = default;

Attributes& Attributes::operator=(Attributes other) noexcept {
  list_.swap(other.list_);
  return *this;
}

const Attribute* Attributes::find(std::string_view name) const {
  for (const Attribute& attribute : list_) {
    if (attribute.name != name) continue;
    attribute.isUnread = false;
    return &attribute;
  }
  return nullptr;
}

int64_t Attributes::integer(std::string_view name) const {
  require(has(name), "the attribute '{}' is missing", name);
  return only(integers(name), name);
}

int64_t Attributes::integer(std::string_view name, int64_t fallback) const {
  return has(name) ? integer(name) : fallback;
}

float Attributes::real(std::string_view name, float fallback) const {
  return has(name) ? only(reals(name), name) : fallback;
}

std::string_view Attributes::text(std::string_view name, std::string_view fallback) const {
  return has(name) ? only(texts(name), name) : fallback;
}

int Attributes::choice(std::string_view name, std::initializer_list<std::string_view> options) const {
  const std::string_view chosen = text(name, *options.begin());
  int position = 0;
  for (const std::string_view option : options) {
    if (option == chosen) return position;
    ++position;
  }
  fail(ErrorCode::InvalidModel, "the attribute '{}' cannot be '{}'", name, chosen);
}

std::span<const int64_t> Attributes::integers(std::string_view name) const {
  return listOf(find(name), &Attribute::ints, "integers");
}

std::span<const float> Attributes::reals(std::string_view name) const {
  return listOf(find(name), &Attribute::floats, "floats");
}

std::span<const std::string> Attributes::texts(std::string_view name) const {
  return listOf(find(name), &Attribute::strings, "strings");
}

const Tensor* Attributes::tensor(std::string_view name) const {
  const Attribute* attribute = find(name);
  if (attribute == nullptr) return nullptr;
  require(attribute->tensor != nullptr && attribute->tensor->known() != nullptr,
          "the attribute '{}' must hold a tensor", name);
  return attribute->tensor->known();
}

Graph& Attributes::graph(std::string_view name) const {
  const Attribute* attribute = find(name);
  require(attribute != nullptr && attribute->graph != nullptr, "the attribute '{}' must hold a graph", name);
  return *attribute->graph;
}

void Attributes::set(Attribute attribute) {
  for (Attribute& existing : list_) {
    if (existing.name != attribute.name) continue;
    existing = std::move(attribute);
    return;
  }
  list_.push_back(std::move(attribute));
}

}  // namespace plateau
