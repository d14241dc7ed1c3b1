#pragma once

#include <vector>

#include "kernels/classical_ml/vectors.h"
#include "ops/framework/operator.h"

namespace plateau {

// A list of floats from an attribute, as rows of one length.
class AttributeRows {
 public:
  AttributeRows() = default;
  AttributeRows(const Attributes& attributes, std::string_view name, int64_t rows) {
    const std::span<const float> values = attributes.reals(name);
    require(rows > 0 && !values.empty() && std::ssize(values) % rows == 0,
            "the {} values of the attribute '{}' do not make {} rows", values.size(), name, rows);
    values_.assign(values.begin(), values.end());
    width_ = values.size() / static_cast<size_t>(rows);
  }

  size_t count() const { return values_.size() / width_; }
  size_t width() const { return width_; }
  kernels::FloatRows all() const { return {values_.data(), static_cast<int>(count())}; }
  std::span<const float> operator[](size_t row) const { return {values_.data() + row * width_, width_}; }

 private:
  std::vector<float> values_;
  size_t width_ = 1;
};

}  // namespace plateau
