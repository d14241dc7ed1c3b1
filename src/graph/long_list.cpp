#include "graph/long_list.h"

#include <string>
#include <utility>

namespace plateau {
namespace {

const LongList* longListOf(const Attributes& attributes, std::string_view name, LongList::Kind kind) {
  const Attribute* attribute = attributes.find(name);
  const LongList* list = attribute != nullptr ? attribute->longList.get() : nullptr;
  return list != nullptr && list->kind == kind ? list : nullptr;
}

}  // namespace

const Attribute& LongList::whole() const {
  if (whole_) return *whole_;
  Attribute items;
  forEach({[&](int64_t item) { items.ints.push_back(item); },
           [&](float item) { items.floats.push_back(item); },
           [&](std::string_view item) { items.strings.emplace_back(item); }});
  return whole_.emplace(std::move(items));
}

size_t listSize(const Attributes& attributes, std::string_view name) {
  const Attribute* attribute = attributes.find(name);
  if (attribute == nullptr) return 0;
  if (attribute->longList != nullptr) return attribute->longList->size;
  return attribute->ints.size() + attribute->floats.size() + attribute->strings.size();
}

void forEachInteger(const Attributes& attributes, std::string_view name, std::function<void(int64_t)> visit) {
  if (const LongList* list = longListOf(attributes, name, LongList::Kind::Integers))
    return list->forEach({.integer = std::move(visit)});
  for (const int64_t item : attributes.integers(name)) visit(item);
}

void forEachReal(const Attributes& attributes, std::string_view name, std::function<void(float)> visit) {
  if (const LongList* list = longListOf(attributes, name, LongList::Kind::Reals))
    return list->forEach({.real = std::move(visit)});
  for (const float item : attributes.reals(name)) visit(item);
}

void forEachText(const Attributes& attributes, std::string_view name,
                 std::function<void(std::string_view)> visit) {
  if (const LongList* list = longListOf(attributes, name, LongList::Kind::Texts))
    return list->forEach({.text = std::move(visit)});
  for (const std::string& item : attributes.texts(name)) visit(item);
}

}  // namespace plateau
