#pragma once

#include <emscripten/bind.h>

#include <exception>
#include <type_traits>

#include "core/error.h"
#include "generated/protocol.h"

namespace plateau::bindings {

// Memory that JavaScript now owns: where its bytes start, and what to pass to destroyAllocation.
struct HeapPlace {
  const void* address;
  const void* allocation;
};

// These give the failure for JavaScript to throw, and return -1.
double putFailure(const Error& error);
double putFailure(const std::exception& exception);

template <auto kCall>
struct Guarded;

template <typename Result, typename... Args, Result (*kCall)(Args...)>
struct Guarded<kCall> {
  static double call(Args... args) {
    try {
      if constexpr (std::is_void_v<Result>) {
        kCall(args...);
        return 0;
      } else {
        return wire::toNumber(kCall(args...));
      }
    } catch (const Error& error) {
      return putFailure(error);
    } catch (const std::exception& exception) {
      return putFailure(exception);
    }
  }
};

// Makes a function the one behind a call of protocol.mjs. JavaScript gets its result, 0 if it has none, or
// -1 if it failed.
template <typename Call, auto kFunction>
void bind() {
  constexpr auto kCall = &Call::template call<kFunction>;
  emscripten::function(Call::kName, &Guarded<kCall>::call);
}

}  // namespace plateau::bindings
