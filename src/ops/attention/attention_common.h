#pragma once

#include "kernels/attention/attention.h"
#include "kernels/attention/rotary.h"
#include "ops/framework/operator.h"

// The parts of the operators that attend with heads. A tensor *of heads* is [batch, heads, length, depth].
namespace plateau {

// A [batch, length, heads * depth] tensor as a view of heads. Fails if the heads do not divide it.
Tensor splitHeads(const Tensor& tensor, int heads);
// The same, but a tensor of heads passes as it is. `heads` may be 0 for those, and is checked otherwise.
Tensor asHeads(const Tensor& tensor, int heads);
// Rotates a tensor of heads, whose last stride is 1, into another. `positions` is [batch, length].
void rotateHeads(const kernels::Rotation& rotation, const int* positions, const Tensor& from,
                 const Tensor& to);

// The keys or the values of all steps: the past ones, which may be left out, and then the new ones. The
// second last axis is the length. In a stream the past stays where it is.
class KeyValueCache {
 public:
  KeyValueCache(int past, int present) : past_(past), present_(present) {}

  // Checks the past against the shape of the new entries, and returns its length.
  int64_t pastLength(const Prepare& call, const Shape& added) const;
  // Plans room for `length` entries. Only if `mayExtend`, which promises that the past is all kept.
  void prepare(Prepare& call, const Shape& added, int64_t length, bool mayExtend = true);
  // The room, with the past in it.
  Tensor open(const Compute& call) const;
  // The past and then `added`, which is not copied if it is all there is and no output wants it.
  Tensor append(const Compute& call, const Tensor& added) const;

  // For operators that write to the entries: they then never lie in an input.
  void alwaysCopy() { alwaysCopies_ = true; }

 private:
  enum class Place : uint8_t { Input, Scratch, Output, Extension };

  int past_;
  int present_;
  bool alwaysCopies_ = false;
  Place place_ = Place::Input;
  Shape shape_;
  Scratch<float> scratch_;
};

class AttentionOperator : public Operator {
 protected:
  // Checks three shapes of heads against each other, and starts the description of the work anew.
  // `keys` counts the past ones too. A `scale` of 0 stands for 1 / sqrt(depth).
  void describe(Prepare& call, const Shape& query, const Shape& key, const Shape& value, int64_t keys,
                float scale);
  // [batch, heads, queries, keys].
  Shape scoreShape() const;
  // Output 0, with the heads in its last axis.
  void outputMerged(Prepare& call) const;
  // In compute: a mask of bools or floats. Prepare must have checked that it broadcasts to `shape`.
  void addMask(const Tensor& mask, const Shape& shape);
  // Writes output 0.
  void attend(const Compute& call, const Tensor& query, const Tensor& key, const Tensor& value);

  kernels::Attention attention_;

 private:
  Scratch<float> scratch_;
};

}  // namespace plateau
