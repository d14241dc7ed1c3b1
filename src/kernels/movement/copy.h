#pragma once

#include "core/tensor.h"

namespace plateau::kernels {

// Copies every element between two tensors of one shape and element size, with any strides. They must
// not overlap. Zero strides in `from` broadcast. It shares large copies among the threads, so a task
// must not call it. If either tensor is encoded, it converts the elements.
void copy(const Tensor& from, const Tensor& to);

// memcpy, but cheap for a few bytes too.
void copyBytes(const std::byte* from, std::byte* to, size_t bytes);

void reverseWords(uint32_t* words, size_t count);

// Makes every byte but zero a 1.
void normalizeBools(uint8_t* bytes, int count);

// Repeats an element of 1, 2, 4 or 8 bytes.
void fill(std::byte* to, size_t count, const std::byte* element, int size);

}  // namespace plateau::kernels
