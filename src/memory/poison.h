#pragma once

#include <cstddef>
#include <cstdint>

#if __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#endif

// Under AddressSanitizer, the run's region is poisoned between its buffers. Otherwise these do nothing.
namespace plateau {

#if __has_feature(address_sanitizer)
inline constexpr uint64_t kRedZoneBytes = 64;
inline void poison(const std::byte* from, uint64_t bytes) { ASAN_POISON_MEMORY_REGION(from, bytes); }
inline void unpoison(const std::byte* from, uint64_t bytes) { ASAN_UNPOISON_MEMORY_REGION(from, bytes); }
#else
inline constexpr uint64_t kRedZoneBytes = 0;
inline void poison(const std::byte* /*from*/, uint64_t /*bytes*/) {}
inline void unpoison(const std::byte* /*from*/, uint64_t /*bytes*/) {}
#endif

}  // namespace plateau
