// Makes the Heap the only allocator of the wasm build, so that its accounts cover everything.
#include <cstdlib>
#include <cstring>
#include <new>

#include "core/error.h"
#include "memory/heap.h"

extern "C" std::byte __heap_base;

namespace plateau {

Heap& wasmHeap() {
  const auto below = reinterpret_cast<uintptr_t>(&__heap_base);
  static Heap heap(&__heap_base, uint64_t{__builtin_wasm_memory_size(0)} * 65536 - below, below);
  return heap;
}

}  // namespace plateau

extern "C" {

void* malloc(size_t bytes) { return plateau::wasmHeap().allocate(bytes); }

void free(void* pointer) { plateau::wasmHeap().release(pointer); }

void* calloc(size_t count, size_t size) {
  void* pointer = plateau::wasmHeap().allocate(uint64_t{count} * size);
  return pointer != nullptr ? std::memset(pointer, 0, count * size) : nullptr;
}

void* realloc(void* old, size_t bytes) {
  const size_t oldBytes = old != nullptr ? plateau::Heap::usableBytes(old) : 0;
  if (old != nullptr && bytes <= oldBytes) return old;
  void* pointer = plateau::wasmHeap().allocate(bytes);
  if (pointer != nullptr && old != nullptr) {
    std::memcpy(pointer, old, oldBytes);
    plateau::wasmHeap().release(old);
  }
  return pointer;
}

void* aligned_alloc(size_t alignment, size_t bytes) {
  return alignment <= plateau::Heap::kAlignment ? plateau::wasmHeap().allocate(bytes) : nullptr;
}

// The C library's own names for its allocator.
void* emscripten_builtin_malloc(size_t bytes) __attribute__((alias("malloc")));
void emscripten_builtin_free(void* pointer) __attribute__((alias("free")));
void* __libc_malloc(size_t bytes) __attribute__((alias("malloc")));
void* __libc_calloc(size_t count, size_t size) __attribute__((alias("calloc")));
void __libc_free(void* pointer) __attribute__((alias("free")));

}  // extern "C"

void* operator new(size_t bytes) {
  void* pointer = plateau::wasmHeap().allocate(bytes);
  if (pointer == nullptr) plateau::wasmHeap().failToFit(bytes, false);
  return pointer;
}

// libc++abi allocates thrown objects through the functions below. They use static memory, so that a full heap
// can still throw, and a failing run makes no call to the allocator.
namespace __cxxabiv1 {
namespace {

// One exception is in flight, and the others are held by the handlers that it was thrown from.
constexpr int kPlaces = 4;
struct alignas(plateau::Heap::kAlignment) Place {
  std::byte bytes[sizeof(plateau::Error) + 256];
  bool taken;
};
Place places[kPlaces];

}  // namespace

void* __aligned_malloc_with_fallback(size_t bytes) {
  for (Place& place : places) {
    if (bytes <= sizeof place.bytes && !std::exchange(place.taken, true)) return &place;
  }
  return plateau::wasmHeap().allocate(bytes);
}

void __aligned_free_with_fallback(void* pointer) {
  for (Place& place : places) {
    if (pointer != &place) continue;
    place.taken = false;
    return;
  }
  plateau::wasmHeap().release(pointer);
}

void* __calloc_with_fallback(size_t count, size_t size) { return calloc(count, size); }

void __free_with_fallback(void* pointer) { free(pointer); }

}  // namespace __cxxabiv1
