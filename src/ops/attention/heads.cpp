#include "ops/attention/heads.h"

#include "core/error.h"
#include "kernels/threads/tasks.h"

namespace plateau {

Tensor splitHeads(const Tensor& tensor, int heads) {
  const Shape& shape = tensor.shape;
  require(shape.rank() == 3 && heads > 0 && shape[2] % heads == 0,
          "the shape {} is not [batch, length, {} heads x depth]", shape, heads);
  const int64_t depth = shape[2] / heads;
  const Strides& strides = tensor.strides;
  const Tensor split{tensor.type,
                     {shape[0], heads, shape[1], depth},
                     {strides[0], depth * strides[2], strides[1], strides[2]},
                     tensor.data};
  split.count();
  return split;
}

Tensor asHeads(const Tensor& tensor, int heads) {
  if (tensor.rank() != 4) return splitHeads(tensor, heads);
  require(heads == 0 || tensor.shape[1] == heads, "the shape {} does not have {} heads", tensor.shape, heads);
  return tensor;
}

void rotateHeads(const kernels::Rotation& rotation, const int* positions, const Tensor& from,
                 const Tensor& to) {
  if (from.count() == 0) return;
  const auto heads = static_cast<int>(from.shape[1]);
  const auto length = static_cast<int>(from.shape[2]);
  const auto depth = static_cast<int>(from.shape[3]);
  kernels::parallelItems(static_cast<int>(from.shape[0]) * length, heads * depth,
                         [&](int token, int /*thread*/) {
                           for (int head = 0; head < heads; ++head) {
                             const auto at = [&](const Tensor& tensor) {
                               const Strides& strides = tensor.strides;
                               return tensor.as<float>() + token / length * strides[0] + head * strides[1] +
                                      token % length * strides[2];
                             };
                             kernels::rotate(rotation, positions[token], at(from), at(to), depth);
                           }
                         });
}

}  // namespace plateau
