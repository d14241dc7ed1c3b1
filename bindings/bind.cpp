#include "bind.h"

namespace plateau::bindings {

double putFailure(const Error& error) {
  wire::Failure::put(error);
  return -1;
}

// The standard library throws when a container is asked for more than it can address.
double putFailure(const std::exception& exception) {
  Error error;
  error.code = ErrorCode::Limit;
  error.message.format("a size is too large ({})", {exception.what()});
  return putFailure(error);
}

}  // namespace plateau::bindings
