#include "ops/classical_ml/attribute_columns.h"

#include "graph/long_list.h"

namespace plateau {

void readColumn(const Attributes& attributes, std::string_view name, size_t size,
                const std::function<void(uint32_t, int64_t)>& visit) {
  const size_t found = listSize(attributes, name);
  require(found == size, "the attribute '{}' has {} values where {} are needed", name, found, size);
  uint32_t position = 0;
  forEachInteger(attributes, name, [&](int64_t value) { visit(position++, value); });
}

RealColumn::RealColumn(const Attributes& attributes, std::string name)
    : attributes_(attributes), name_(std::move(name)) {
  const Attribute* plain = attributes.find(name_);
  if (plain == nullptr || plain->tensor != nullptr)
    tensor_ = attributes.tensor(plain != nullptr ? name_ : name_ + "_as_tensor");
}

size_t RealColumn::size() const {
  return tensor_ != nullptr ? tensor_->count() : listSize(attributes_, name_);
}

void RealColumn::read(const std::function<void(uint32_t, double)>& visit) const {
  uint32_t position = 0;
  if (tensor_ == nullptr)
    return forEachReal(attributes_, name_, [&](float value) { visit(position++, value); });
  for (const size_t count = size(); position < count; ++position) visit(position, tensor_->realAt(position));
}

uint32_t checkedIndex(int64_t index, int64_t size, const char* what) {
  require(index >= 0 && index < size, "the {} {} is out of range", what, index);
  return static_cast<uint32_t>(index);
}

}  // namespace plateau
