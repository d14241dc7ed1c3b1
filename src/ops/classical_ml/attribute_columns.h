#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ops/framework/operator.h"

// Attributes that are the columns of one long table. Each is read straight into its place, so a load holds
// little else.
namespace plateau {

// Calls `visit` with each position and value of a column of `size` integers.
void readColumn(const Attributes& attributes, std::string_view name, size_t size,
                const std::function<void(uint32_t, int64_t)>& visit);

// A column of reals: a list of floats, a tensor, or else the tensor `name`_as_tensor.
class RealColumn {
 public:
  RealColumn(const Attributes& attributes, std::string name);

  size_t size() const;
  void read(const std::function<void(uint32_t, double)>& visit) const;

 private:
  const Attributes& attributes_;
  std::string name_;
  const Tensor* tensor_ = nullptr;
};

// Fails unless the index is below `size`.
uint32_t checkedIndex(int64_t index, int64_t size, const char* what);

}  // namespace plateau
