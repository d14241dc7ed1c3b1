#pragma once

#include <cstddef>
#include <cstdint>

namespace plateau::kernels {

// The real part, then the imaginary.
using Complex = double __attribute__((vector_size(16)));

// Between these numbers and float32 ones that are `stride` floats apart. A complex one's imaginary part
// follows its real part. `factors` multiply the two parts.
void widenSamples(const float* from, size_t stride, bool isComplex, size_t count, Complex* to);
void narrowSamples(const Complex* from, Complex factors, size_t count, bool isComplex, size_t stride,
                   float* to);

// The forward discrete Fourier transform of any length, in O(n log n).
class Fourier {
 public:
  // How many numbers `memory` must hold. It never falls as the length grows.
  static int64_t memoryNeeded(int64_t length);

  Fourier(size_t length, Complex* memory);

  // Where to put the `length` numbers before each transform.
  Complex* signal() const { return signal_; }
  // The result lasts until the signal is next written.
  const Complex* transform(bool isReal) const;

 private:
  Complex* convolveWithChirp() const;
  Complex* runStages(Complex* from, Complex* to) const;

  size_t length_;
  // The length that the stages run at. If it is not `length_`, that has a large prime factor and is
  // computed as a convolution with a chirp (Bluestein's method).
  size_t size_;
  Complex* signal_;
  Complex* spare_;
  Complex* roots_;
  Complex* chirpSpectrum_;
  Complex* chirp_;
};

}  // namespace plateau::kernels
