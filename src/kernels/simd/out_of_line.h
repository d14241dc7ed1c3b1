#pragma once

#include "kernels/simd/simd.h"

namespace plateau::simd {

// Keeps the engine from inlining the function that this is in, as `noinline` keeps Clang. V8 inlines one of
// up to 500 bytes, and a tile then shares the registers with its caller and spills. So this adds as many
// bytes, which never run.
[[gnu::always_inline]] inline void stayOutOfLine() {
#ifdef __wasm_simd128__
  static volatile bool isReached = false;
  [[maybe_unused]] static volatile U32x4 target;
  if (!isReached) return;
#pragma unroll
  for (uint32_t i = 0; i < 20; ++i) target = U32x4{i, 0, 0, 1};
#endif
}

}  // namespace plateau::simd
