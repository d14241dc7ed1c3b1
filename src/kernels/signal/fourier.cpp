#include "kernels/signal/fourier.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "kernels/simd/double_simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// A stage of radix r takes r multiplications for each number. For a larger prime factor than this,
// Bluestein's convolution is cheaper.
constexpr size_t kLargestRadix = 47;

Complex multiply(Complex a, Complex b) { return a[0] * b + a[1] * Complex{-b[1], b[0]}; }
Complex conjugate(Complex a) { return a * Complex{1, -1}; }

// exp(-2 pi i k / n), exact at the quarter turns.
[[gnu::noinline]] Complex rootOfUnity(uint64_t k, uint64_t n) {
  const double angle = std::numbers::pi / 2 * static_cast<double>(4 * k % n) / static_cast<double>(n);
  Complex root{std::cos(angle), -std::sin(angle)};
  for (uint64_t turn = 0; turn < 4 * k / n; ++turn) root = Complex{root[1], -root[0]};
  return root;
}

// 0 if the smallest factor is too large.
size_t nextRadix(size_t length) {
  if (length % 4 == 0) return 4;
  for (size_t radix = 2; radix <= kLargestRadix; ++radix) {
    if (length % radix == 0) return radix;
  }
  return 0;
}

bool hasSmallFactors(size_t length) {
  while (length > 1 && nextRadix(length) != 0) length /= nextRadix(length);
  return length == 1;
}

// The least of 2^k, 3 * 2^k and 5 * 2^k that holds the convolution.
int64_t convolutionSize(int64_t length) {
  int64_t best = INT64_MAX;
  for (int64_t size : {1, 3, 5}) {
    while (size < 2 * length - 1) size *= 2;
    best = std::min(best, size);
  }
  return best;
}

}  // namespace

void widenSamples(const float* from, size_t stride, bool isComplex, size_t count, Complex* to) {
  PLATEAU_PLAIN_LOOP
  for (const Complex* end = to + count; to != end; ++to, from += stride)
    *to = simd::widen<0>(simd::F32x4{from[0], isComplex ? from[1] : 0});
}

void narrowSamples(const Complex* from, Complex factors, size_t count, bool isComplex, size_t stride,
                   float* to) {
  PLATEAU_PLAIN_LOOP
  for (const Complex* end = from + count; from != end; ++from, to += stride) {
    const Complex value = *from * factors;
    const simd::F32x4 parts = simd::narrow(value, value);
    to[0] = parts[0];
    if (isComplex) to[1] = parts[1];
  }
}

int64_t Fourier::memoryNeeded(int64_t length) { return 4 * convolutionSize(length) + length; }

Fourier::Fourier(size_t length, Complex* memory)
    : length_(length),
      size_(hasSmallFactors(length) ? length : static_cast<size_t>(convolutionSize(length))),
      signal_(memory),
      spare_(signal_ + size_),
      roots_(spare_ + size_),
      chirpSpectrum_(roots_ + size_),
      chirp_(chirpSpectrum_ + size_) {
  for (size_t k = 0; k < size_; ++k) roots_[k] = rootOfUnity(k, size_);
  if (size_ == length_) return;
  std::fill_n(signal_, size_, Complex{});
  for (size_t k = 0; k < length_; ++k) {
    chirp_[k] = rootOfUnity(uint64_t{k} * k % (2 * length_), 2 * length_);
    signal_[k] = signal_[(size_ - k) % size_] = conjugate(chirp_[k]) / static_cast<double>(size_);
  }
  std::copy_n(runStages(signal_, spare_), size_, chirpSpectrum_);
}

// Stockham's arrangement, which needs no reordering. Returns the buffer that holds the result.
Complex* Fourier::runStages(Complex* from, Complex* to) const {
  for (size_t stride = 1; stride < size_; std::swap(from, to)) {
    const size_t radix = nextRadix(size_ / stride);
    const size_t span = size_ / radix;
    for (size_t first = 0; first < span; first += stride) {
      for (size_t lane = 0; lane < stride; ++lane) {
        const Complex* in = from + first + lane;
        Complex* out = to + first * radix + lane;
        if (radix == 4) {
          const Complex evenSum = in[0] + in[2 * span];
          const Complex evenDifference = in[0] - in[2 * span];
          const Complex oddSum = in[span] + in[3 * span];
          const Complex oddDifference = in[span] - in[3 * span];
          const Complex turned{oddDifference[1], -oddDifference[0]};
          out[0] = evenSum + oddSum;
          out[stride] = multiply(evenDifference + turned, roots_[first]);
          out[2 * stride] = multiply(evenSum - oddSum, roots_[2 * first]);
          out[3 * stride] = multiply(evenDifference - turned, roots_[3 * first]);
          continue;
        }
        for (size_t k = 0; k < radix; ++k) {
          Complex sum = in[0];
          for (size_t term = 1, phase = 0; term < radix; ++term) {
            phase = phase + k < radix ? phase + k : phase + k - radix;
            sum += multiply(in[term * span], roots_[phase * span]);
          }
          out[k * stride] = multiply(sum, roots_[k * first]);
        }
      }
    }
    stride *= radix;
  }
  return from;
}

const Complex* Fourier::transform(bool isReal) const {
  Complex* spectrum = size_ == length_ ? runStages(signal_, spare_) : convolveWithChirp();
  // These bins are real. Rounding left in them would turn a phase of pi into -pi.
  if (isReal) spectrum[0][1] = spectrum[length_ % 2 == 0 ? length_ / 2 : 0][1] = 0;
  return spectrum;
}

Complex* Fourier::convolveWithChirp() const {
  for (size_t k = 0; k < length_; ++k) signal_[k] = multiply(signal_[k], chirp_[k]);
  std::fill(signal_ + length_, signal_ + size_, Complex{});
  const Complex* spectrum = runStages(signal_, spare_);
  // The inverse is the forward transform between two conjugations.
  for (size_t k = 0; k < size_; ++k) signal_[k] = conjugate(multiply(spectrum[k], chirpSpectrum_[k]));
  Complex* result = runStages(signal_, spare_);
  for (size_t k = 0; k < length_; ++k) result[k] = multiply(conjugate(result[k]), chirp_[k]);
  return result;
}

}  // namespace plateau::kernels
