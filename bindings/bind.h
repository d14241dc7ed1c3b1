#pragma once

#include <emscripten/bind.h>

#include <exception>
#include <type_traits>

#include "core/error.h"
#include "host.h"

namespace plateau::bindings {

// The address of an object that JavaScript owns.
using Address = uintptr_t;

template <typename T>
T& at(Address address) {
  return *reinterpret_cast<T*>(address);
}

inline Address addressOf(const void* object) { return reinterpret_cast<Address>(object); }

// These put the failure for JavaScript to throw, and return -1.
double putFailure(const Error& error);
double putFailure(const std::exception& exception);

template <auto kFunction>
struct Guarded;

template <typename Result, typename... Args, Result (*kFunction)(Args...)>
struct Guarded<kFunction> {
  static double call(Args... args) {
    try {
      if constexpr (std::is_void_v<Result>) {
        kFunction(args...);
        return 0;
      } else {
        return kFunction(args...);
      }
    } catch (const Error& error) {
      return putFailure(error);
    } catch (const std::exception& exception) {
      return putFailure(exception);
    }
  }
};

// Binds a function so that it returns its result, 0 if it has none, or -1 if it failed.
template <auto kFunction>
void bind(const char* name) {
  emscripten::function(name, &Guarded<kFunction>::call);
}

}  // namespace plateau::bindings
