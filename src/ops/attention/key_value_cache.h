#pragma once

#include "ops/framework/call.h"

namespace plateau {

// The keys, or the values, of all steps so far. An operator gets the earlier ones as its input `past`, which
// may be left out, adds the new ones, and gives them all as its output `present`. The last axis but one
// counts tokens, and a *row* is one head of one token.
//
// In a stream the cache stays where it is and in the form that it has, and only the new rows are written.
class KeyValueCache {
 public:
  // `added` is the input with the new rows.
  KeyValueCache(Setup& setup, int added, int past, int present);

  // Checks the past against the shape of the new rows, and returns its length.
  int64_t pastLength(const Prepare& call, const Shape& added) const;

  // For adding rows at the end. `append` returns the whole cache.
  void prepareToAppend(Prepare& call, const Shape& added);
  Tensor append(const Compute& call, const Tensor& added) const;

  // For putting rows anywhere in a cache of heads with `length` rows, which is at least the past's.
  void prepareToPlace(Prepare& call, const Shape& added, int64_t length);
  // The cache, with the past in it.
  Tensor open(const Compute& call) const;
  // Once for each sample: drops its `dropped` oldest rows, keeps the next `kept`, and writes `rows` after
  // those. Any rows beyond become zeros, except that in a stream the past's stay as they are.
  void place(const Compute& call, const Tensor& cache, int sample, const Tensor& rows, int64_t dropped,
             int64_t kept) const;

  // For an operator that adds nothing, and only reads the past.
  void prepareToBorrow(Prepare& call);

 private:
  // Where the whole cache lies while the operator computes.
  enum class Home : uint8_t { Added, Past, Scratch, Output, Stream };

  void prepareHome(Prepare& call, const Shape& added, int64_t length, int64_t undoBytes);

  int past_;
  int present_;
  Home home_ = Home::Added;
  Shape shape_;
  Scratch<float> scratch_;
};

// For inputs that may be a whole cache, kept outside the operator: lets them come as float16 or encoded.
void acceptCaches(Setup& setup, InputSet inputs);
// Has such an input decoded unless the attention kernel can read it, with a row along `axisFromEnd`.
void requireReadableCache(Prepare& call, int input, int axisFromEnd = 1);
// The same, for an input that goes through asHeads.
void requireReadableHeads(Prepare& call, int input);

}  // namespace plateau
